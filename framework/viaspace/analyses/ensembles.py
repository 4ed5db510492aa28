"""Which points an analysis is given: those of a viable region or, to predict from a fit, its posterior."""

import os
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, cast

from viaspace.driver import Cluster
from viaspace.errors import UserError
from viaspace.exploration import Exploration
from viaspace.runs import RunFolder, load, run_kind


class PosteriorSource(ABC):
    """What the kind of run `posterior` offers to analyses."""

    @abstractmethod
    def draws_of(self, run: Any, workers: int | None, executor: Cluster | None) -> Exploration | None:
        """The posterior of a result that fits data, with that result's folder; None for another."""


def ensemble(
    run: Any, predicts: bool, workers: int | None = None, executor: Cluster | None = None
) -> Exploration:
    """The points of a result or a run folder. Of a comparison they are those of its first structure, and
    the others are its `rivals` among the settings."""
    if isinstance(run, str | os.PathLike):
        run = load(RunFolder.open(run, "explore", *["fit", "posterior", "compare"] * predicts))
    if predicts and hasattr(run, "structure_runs"):
        first, *rivals = run.structure_runs()
        found = ensemble(first, predicts, workers, executor)
        return replace(found, settings=found.settings | {"rivals": rivals})
    if predicts and (draws := cast(PosteriorSource, run_kind("posterior")).draws_of(run, workers, executor)):
        return draws
    if not isinstance(run, Exploration):
        raise UserError(f"An analysis needs an exploration or its run folder, not a {type(run).__name__}.")
    return run
