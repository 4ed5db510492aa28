"""What a metamodel needs in order to predict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import xarray as xr

from viaspace.metamodelling.contracts import Direction, Metamodeller
from viaspace.metamodelling.curves import RunSet, own_name
from viaspace.plugins import build
from viaspace.studies.box import Box


@dataclass(frozen=True, repr=False, eq=False)
class Trained:
    name: str
    settings: dict[str, Any]
    box: Box
    facts: dict[str, Any]
    data: xr.Dataset
    """Scores, intervals, clusters, loadings and sensitivities."""
    source: Callable[[], dict[Direction, Any]]
    read_runs: Callable[[], list[RunSet]]
    folder: Path | None = None
    read_predictor: Callable[[Direction], Any] | None = None

    def predictor(self, direction: Direction) -> Any:
        """One direction's estimator, or as much of it as predicts."""
        return (self.read_predictor and self.read_predictor(direction)) or self.estimators[direction]

    @cached_property
    def estimators(self) -> dict[Direction, Any]:
        """The scikit-learn estimators, under "inverse" and "classical"."""
        return self.source()

    @cached_property
    def runs(self) -> list[RunSet]:
        """The sweep's runs to train on, to test on and to calibrate on."""
        return self.read_runs()

    @cached_property
    def other_inverses(self) -> dict[Any, Any]:
        """Those that were lately trained for other measurements."""
        return {}

    @cached_property
    def metamodeller(self) -> Metamodeller:
        return build("metamodeller", self.settings["method"], "metamodel.method")

    @property
    def period_name(self) -> str:
        return own_name("period", self.facts["variables"])
