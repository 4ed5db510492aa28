"""What a metamodel needs in order to predict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import xarray as xr

from viaspace.metamodelling.contracts import Direction, Metamodeller
from viaspace.metamodelling.curves import own_name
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
    folder: Path | None = None

    @cached_property
    def estimators(self) -> dict[Direction, Any]:
        """The scikit-learn estimators, under "inverse" and "classical"."""
        return self.source()

    @cached_property
    def metamodeller(self) -> Metamodeller:
        return build("metamodeller", self.settings["method"], "metamodel.method")

    @property
    def period_name(self) -> str:
        return own_name("period", self.facts["variables"])
