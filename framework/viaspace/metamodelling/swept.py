"""The result of a sweep."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from viaspace.driver import Status
from viaspace.errors import UserError
from viaspace.metamodelling.curves import Curves, own_name
from viaspace.runs import Result, RunFolder
from viaspace.studies.box import Box

if TYPE_CHECKING:
    from viaspace.metamodelling.fitted import Metamodel

OUTCOMES = (*(status.name.lower() for status in Status), "no_cycle")
USES = ("training", "test", "calibration")


class Runs(NamedTuple):
    """The runs that gave a result. `points` is runs × parameters, on the parameters' scales."""

    points: np.ndarray
    curves: Curves


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Result):
    """A simulated design: runs to train on, and others that are held out."""

    name: str
    box: Box
    settings: dict[str, Any]
    independent: bool
    training: Runs
    test: Runs
    calibration: Runs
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

    @property
    def outcomes(self) -> dict[str, int]:
        return dict(zip(OUTCOMES, np.bincount(self.endings, minlength=len(OUTCOMES)).tolist(), strict=True))

    @property
    def kept_share(self) -> float:
        return float(np.mean(self.endings == 0))

    @property
    def metamodel_table(self) -> dict[str, Any]:
        """The study's [metamodel] table."""
        text = self.files.get("study.toml", "")
        try:
            return tomllib.loads(text if isinstance(text, str) else text.decode("utf-8-sig")).get(
                "metamodel", {}
            )
        except ValueError as error:
            raise UserError(
                f"The study.toml of {self.folder} is not valid TOML: {error}. Correct it."
            ) from None

    @property
    def metamodels(self) -> dict[str, Metamodel]:
        """Those stored in the run folder, by name, the latest last."""
        from viaspace.metamodelling.stored import load_metamodels

        return load_metamodels(RunFolder(self.folder)) if self.folder else {}

    def table(self) -> pd.DataFrame:
        """One row for each run: the parameters' plain values, its use, how it ended, and its period."""
        names = self.box.names
        table = pd.DataFrame(self.box.values_of(self.tried), columns=names)
        table[own_name("use", names)] = np.array(USES)[self.uses]
        table[own_name("outcome", names)] = np.array(OUTCOMES)[self.endings]
        if self.training.curves.periods is not None:
            periods = np.full(len(table), np.nan)
            periods[self.endings == 0] = np.concatenate([getattr(self, use).curves.periods for use in USES])
            table[own_name("period", names)] = periods
        return table

    @property
    def warnings(self) -> list[str]:
        if self.kept_share >= 0.9:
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

    def describe(self) -> str:
        runs, variables, times = self.training.curves.values.shape
        lines = [
            self.answer(),
            f"Design {self.settings['design']['use']}: {runs:,} runs × {variables} variables × "
            f"{times} times to train on, and {self.outcomes['ok'] - runs:,} runs held out.",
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
            "warnings": self.warnings,
            "folder": self.folder,
        }
