"""The contracts of samplers and volume estimators.

Neither calls a cost. Each is a generator that yields a batch of points in the unit cube and is sent their
costs. Neither knows the budget or the wanted error, so a run can be replayed and then continued.
"""

from abc import abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from viaspace.exploration.search import Search
from viaspace.plugins import Component


@dataclass(frozen=True)
class Estimate:
    log_fraction: float
    """The natural logarithm of the viable share of the cube."""
    rel_error: float
    """One standard error, as a share of the estimate."""
    points: np.ndarray
    """Viable points which, with their `weights`, stand for the uniform distribution on the region."""
    weights: np.ndarray
    doubts: tuple[str, ...] = ()
    """Reasons not to trust the error yet, as sentences. A run goes on while there are any."""
    misses: np.ndarray | None = None
    """The same draws' points with a finite cost that is too high; they show what a looser rule would gain."""
    miss_costs: np.ndarray | None = None
    miss_weights: np.ndarray | None = None
    """On the scale of `weights`."""
    caveats: tuple[str, ...] = ()
    """Like `doubts`, but more draws would not clear them, so a run may end."""
    costs: np.ndarray | None = None
    """Those of `points`, if the search has forgotten them."""
    log_lower_bound: float | None = None
    """A bound on `log_fraction` that holds in spite of the doubts; by default two errors below it."""
    may_be_larger: bool = False
    """Whether a run that is cut short here has no upper bound, although there is no doubt."""


Requests = Generator[np.ndarray, np.ndarray, None]
Estimates = Generator[np.ndarray | Estimate, np.ndarray, None]


class Sampler(Component):
    """Finds viable points."""

    kind: ClassVar[str] = "sampler"

    @abstractmethod
    def sample(self, search: Search) -> Requests:
        """Yield batches of points, and end when the region is explored. `search` keeps every answer."""


class VolumeEstimator(Component):
    """Measures the region in which samplers have found at least one viable point."""

    kind: ClassVar[str] = "estimator"
    asks_for_millions: ClassVar[bool] = False
    """Such a one gets a larger default budget where the cost is cheap, and a journal that keeps no points."""
    takes_weights: ClassVar[bool] = False
    """Whether it integrates `Search.log_target`, and so can give a posterior and its evidence."""

    def chosen(self, dimension: int, work: float, budget: float, is_weighted: bool) -> "VolumeEstimator":
        """The estimator that does the job, if this one only chooses. `work` is as in `Problem`."""
        return self

    def expected_evaluations(self, dimension: int, rel_error: float) -> np.ndarray:
        """For a dry run: what it needs on an easy region, and on a hard one."""
        return dimension * np.array([150, 5000]) * (0.05 / rel_error) ** 2

    @abstractmethod
    def estimate(self, search: Search) -> Estimates:
        """Yield batches of points, and an `Estimate` whenever there is a new one, until stopped."""
