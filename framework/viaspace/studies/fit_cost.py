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


class Noise(NamedTuple):
    """The σ of a measurement: the root of the sum of the squares of an absolute and a relative part."""

    absolute: float
    relative: float = 0.0
    is_log: bool = False
    """Whether it is that of the natural logarithm. It then has no relative part."""

    def __str__(self) -> str:
        parts = [f"{self.relative:.0%} of the value"] * (self.relative >= 0.005)
        parts += [f"{self.absolute:.2g}{' in its natural logarithm' * self.is_log}"] * (self.absolute > 0)
        return " and ".join(parts)


class FitCost(BatchCost):
    """Twice the negative log-likelihood of some measurements, above the `reference` of its one best fit."""

    @abstractmethod
    def fitted(self, setup: Setup, calibration: Calibration, height: float | None = None) -> Fitted:
        """Search for the best fit. With a `height`, follow each profile until it is so far above that."""

    @abstractmethod
    def noises(self, setup: Setup) -> dict[str, Noise]:
        """What one more measurement of each observable would have, by its label in the `experiments`."""
