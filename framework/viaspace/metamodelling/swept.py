"""The result of a sweep."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from viaspace.driver import Status
from viaspace.errors import UserError
from viaspace.metamodelling.archives import load_metamodels, study_files
from viaspace.metamodelling.curves import Curves, RunSet, own_name
from viaspace.metamodelling.fitted import Metamodel
from viaspace.metamodelling.solver_noise import without_solver_noise
from viaspace.runs import RunFolder, RunResult
from viaspace.studies import points_table
from viaspace.studies.box import Box

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OUTCOMES = (*(status.name.lower() for status in Status), "no_cycle")
USES = ("training", "test", "calibration")
PREFIXES = dict(zip(USES, ("", "test_", "calibration_"), strict=True))


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(RunResult):
    """A simulated design: runs to train on, and others that are held out."""

    name: str
    box: Box
    settings: dict[str, Any]
    independent: bool
    training: RunSet
    test: RunSet
    calibration: RunSet
    """Random runs in the box, if the test runs have a design of their own; otherwise none."""
    tried: np.ndarray
    """Every point that was simulated."""
    uses: np.ndarray
    """For each of them, an index into `USES`, ascending."""
    endings: np.ndarray
    """For each of them, an index into `OUTCOMES`."""
    files: Mapping[str, str | bytes]
    """The resolved study and its model."""
    folder: Path | None = None
    solver_error: np.ndarray | None = None
    """For each variable, and last for any period: how far tighter tolerances moved some of the runs."""
    simulator: str = "roadrunner"
    agreement: dict[str, int] | None = None
    """How many runs libRoadRunner `checked` on another simulator, and how many were `differing`."""

    @property
    def facts(self) -> dict[str, Any]:
        """What its folder's manifest holds."""
        return {
            key: getattr(self, key) for key in ("name", "settings", "independent", "simulator", "agreement")
        }

    def to_dataset(self) -> xr.Dataset:
        arrays: dict[str, Any] = {
            "tried": (("attempt", "parameter"), self.tried),
            "use": ("attempt", self.uses),
            "ending": ("attempt", self.endings),
        }
        for use, prefix in PREFIXES.items():
            points, curves = getattr(self, use)
            arrays[f"{prefix}points"] = ((f"{prefix}run", "parameter"), points)
            arrays[f"{prefix}trajectories"] = ((f"{prefix}run", "variable", "time"), curves.values)
            if curves.periods is not None:
                arrays[f"{prefix}period"] = (f"{prefix}run", curves.periods)
        if self.solver_error is not None:
            arrays["solver_error"] = ("recorded", self.solver_error)
        coordinates = {"parameter": self.box.names, "variable": curves.names, "time": curves.times}
        return xr.Dataset(arrays, coordinates, {"box": json.dumps(self.box.table())})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, folder: RunFolder) -> Sweep:
        data = {str(name): array.values for name, array in dataset.variables.items()}

        def runs(prefix: str) -> RunSet:
            values, periods = data[f"{prefix}trajectories"], data.get(f"{prefix}period")
            curves = Curves(values, data["variable"].tolist(), data["time"], periods)
            return RunSet(data[f"{prefix}points"], curves)

        sets: dict[str, Any] = {use: runs(prefix) for use, prefix in PREFIXES.items()}
        return cls(
            **folder.manifest["facts"],
            **sets,
            box=Box.of_table(json.loads(dataset.attrs["box"])),
            tried=data["tried"],
            uses=data["use"],
            endings=data["ending"],
            files=study_files(folder),
            folder=folder.path,
            solver_error=data.get("solver_error"),
        )

    def without_solver_noise(self) -> list[RunSet]:
        """The three sets of runs, with what varies only by the solver's error made the same in all."""
        return without_solver_noise([self.training, self.test, self.calibration], self.solver_error)

    @property
    def outcomes(self) -> dict[str, int]:
        return dict(zip(OUTCOMES, np.bincount(self.endings, minlength=len(OUTCOMES)).tolist(), strict=True))

    @property
    def kept_share(self) -> float:
        return float(np.mean(self.endings == 0))

    @property
    def metamodel_table(self) -> dict[str, Any]:
        """The study's [metamodel] table."""
        return self._study_keys().get("metamodel", {})

    def _study_keys(self) -> dict[str, Any]:
        text = self.files.get("study.toml", "")
        try:
            return tomllib.loads(text if isinstance(text, str) else text.decode("utf-8-sig"))
        except ValueError as error:
            raise UserError(
                f"The study.toml of {self.folder} is not valid TOML: {error}. Correct it."
            ) from None

    @property
    def metamodels(self) -> dict[str, Metamodel]:
        """Those stored in the run folder, by name, the latest last."""
        return load_metamodels(RunFolder(self.folder)) if self.folder else {}

    def table(self) -> pd.DataFrame:
        """One row for each run: the parameters' plain values, its use, how it ended, and its period."""
        names = self.box.names
        table = points_table(self.box, self.tried, plain=True, fixed=self._study_keys().get("fixed"))
        table[own_name("use", names)] = np.array(USES)[self.uses]
        table[own_name("outcome", names)] = np.array(OUTCOMES)[self.endings]
        if self.training.curves.periods is not None:
            periods = np.full(len(table), np.nan)
            periods[self.endings == 0] = np.concatenate([getattr(self, use).curves.periods for use in USES])
            table[own_name("period", names)] = periods
        return table

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"runs": self.table()}

    def figure(self, ax: Axes | None = None) -> Figure:
        """Some of the runs, with a panel for each variable."""
        from viaspace.metamodelling.figures import trajectories

        if not len(self.training.curves):
            return super().figure(ax)
        return trajectories(self.training.curves, None, ax)

    @property
    def warnings(self) -> list[str]:
        if self.kept_share >= 0.5:
            return []
        return [
            f"Only {self.kept_share:.0%} of the runs gave a result, and a metamodel knows only those. Narrow "
            "the ranges, sweep the viable points of an exploration, or record time courses."
        ]

    def answer(self) -> str:
        curves, left_out = (
            self.training.curves,
            {way: n for way, n in self.outcomes.items() if n and way != "ok"},
        )
        what = f"time courses to time {curves.times[-1]:g}"
        if curves.periods is not None:
            what = f"limit cycles from the minimum of {self.settings['align']}"
            if len(curves):
                what += f", with periods from {curves.periods.min():.4g} to {curves.periods.max():.4g}"
        reasons = ", ".join(f"{n:,} {way.replace('_', ' ')}" for way, n in left_out.items())
        return (
            f"{self.outcomes['ok']:,} of {len(self.tried):,} runs of {self.name} ({self.kept_share:.1%}) "
            f"gave {what}.{f' Left out: {reasons}.' if reasons else ''}"
        )

    def simulation(self) -> str:
        """Which simulator made the runs, and what libRoadRunner says of them."""
        if self.agreement is None:
            return "Simulated by libRoadRunner."
        checked, differing = self.agreement["checked"], self.agreement["differing"]
        if self.simulator == "roadrunner":
            return f"Simulated by libRoadRunner, as another differed on {differing} of {checked} runs."
        return (
            f"Simulated by the {self.simulator} simulator; libRoadRunner agrees on {checked - differing} of "
            f"{checked} runs that it checked."
        )

    def describe(self) -> str:
        runs, variables, times = self.training.curves.values.shape
        lines = [
            self.answer(),
            f"Design {self.settings['design']['use']}: {runs:,} runs × {variables} variables × "
            f"{times} times to train on, and {self.outcomes['ok'] - runs:,} runs held out.",
            self.simulation(),
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return "\n".join(lines + [f"Run folder: {self.folder}"] * (self.folder is not None))

    def summary(self) -> dict[str, Any]:
        outcomes, curves = self.outcomes, self.training.curves
        return {
            "name": self.name,
            "evaluations": len(self.tried),
            "training_runs": len(curves),
            "test_runs": len(self.test.points),
            "kept_share": self.kept_share,
            "failures": len(self.tried) - outcomes["ok"] - outcomes["no_cycle"],
            "outcomes": outcomes,
            "shape": curves.values.shape,
            "parameters": self.box.names,
            "variables": curves.names,
            "settings": self.settings,
            "simulator": self.simulator,
            "agreement": self.agreement,
            "warnings": self.warnings,
            "folder": self.folder,
        }
