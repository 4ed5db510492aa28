"""The viable points of an exploration as a design."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import viaspace
from viaspace import UserError
from viaspace.metamodelling import Design

if TYPE_CHECKING:
    from viaspace.studies import Setup


class ViablePoints(Design):
    """Uniform viable points of an `explore` run; more are drawn if it holds too few."""

    name = "viable"
    independent = False
    run: str = Field(description="The run folder, relative to the study or to the working directory.")

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        folder = setup.base / self.run if (setup.base / self.run).is_dir() else self.run
        exploration = viaspace.open_run(folder)
        if not isinstance(exploration, viaspace.Exploration) or exploration.points.empty:
            raise UserError(f"'{self.run}' holds no viable points. Give a run of `explore` that found some.")
        if set(exploration.box.names) != set(setup.box.names):
            raise UserError(
                f"'{self.run}' varies {', '.join(exploration.box.names)}, but this study varies "
                f"{', '.join(setup.box.names)}. Sweep the study that was explored."
            )
        points = exploration.points
        if len(points) < runs:
            logging.getLogger("viaspace").info(
                "'%s' holds %d points; drawing %d.", self.run, len(points), runs
            )
            points = viaspace.uniform_points(exploration, runs, seed=int(rng.integers(2**31)))
        order = [exploration.box.names.index(name) for name in setup.box.names]
        values = exploration.box.values_of(rng.permutation(points.to_numpy())[:runs])[:, order]
        cube = setup.box.to_cube(setup.box.points_of(values))
        if not ((cube > -1e-9) & (cube < 1 + 1e-9)).all():
            raise UserError(
                f"Points of '{self.run}' lie outside this study's ranges. Use the explored ranges."
            )
        return np.clip(cube, 0, 1)
