"""The contract of a cost that is a likelihood, as `fit` and `posterior` need it."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from viaspace.studies.cost import BatchCost

if TYPE_CHECKING:
    import pandas as pd

    from viaspace.studies.calibration import Calibration
    from viaspace.studies.setup import Setup


class Profiles(NamedTuple):
    """How far each parameter can go, if the others keep the cost below a level."""

    points: np.ndarray
    """All that were reached, on the parameters' scales."""
    costs: np.ndarray
    held: np.ndarray
    """The parameter on whose profile each lies; -1 for a point that was known before."""
    ends: np.ndarray
    """Parameters × the lower and the upper end, on their scales; infinite where the range ends first."""
    is_settled: np.ndarray
    """Likewise, whether the search for it came to an end."""


class Fitted(NamedTuple):
    cost: FitCost
    """The calibrated cost."""
    descents: pd.DataFrame
    """The lowest first: its `negative_log_likelihood`, its kind of `start`, and whether it `converged`."""
    points: np.ndarray
    """Where each ended, on the parameters' scales."""
    recurrences: int
    """How many reached the best value."""
    is_complete: bool
    """Whether the search came to its end, and was not cut short."""
    profiles: Profiles | None
    """With twice the negative log-likelihood as their cost."""


class FitCost(BatchCost):
    """Twice the negative log-likelihood of some measurements, above the `reference` of its one best fit."""

    @abstractmethod
    def fitted(self, setup: Setup, calibration: Calibration, height: float | None = None) -> Fitted:
        """Search for the best fit. With a `height`, follow each profile until it is so far above that."""
