"""What samplers and estimators know: the unit cube, a random generator, and every evaluation so far."""

import math
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from viaspace.exploration.descending import Descents
from viaspace.exploration.linearising import gradients
from viaspace.exploration.remote_descents import Descend


class Search:
    def __init__(
        self,
        dimension: int,
        threshold: float,
        rng: np.random.Generator,
        batch_size: int = 0,
        has_residuals: bool = False,
        *,
        samplers: Sequence[Callable[["Search"], Generator[Any, Any, None]]] = (),
        is_weighted: bool = False,
    ) -> None:
        self.dimension = dimension
        self.threshold = threshold
        self.rng = rng
        """The only source of randomness that an algorithm may use."""
        self.batch_size = batch_size
        """Batches should hold at least this many points where they can, to fill a cluster."""
        self.has_residuals = has_residuals
        self.is_weighted = is_weighted
        """Whether the cost is minus twice a log-likelihood, whose mean over the cube is wanted."""
        self.evaluations = 0
        """How many points are kept: all that were evaluated, unless `forget` was called."""
        self._is_forgetting = False
        self.viable_count = self.failure_count = 0
        self.best_point, self.best_cost = np.full(dimension, np.nan), math.inf
        self._samplers, self._rows = samplers, np.empty((1024, dimension + 1))

    @property
    def points(self) -> np.ndarray:
        """Every point evaluated so far, in order. Known points, such as the model's own, come first."""
        return self._rows[: self.evaluations, :-1]

    @property
    def costs(self) -> np.ndarray:
        """Their costs; infinity for a failed evaluation."""
        return self._rows[: self.evaluations, -1]

    @property
    def viable_points(self) -> np.ndarray:
        return self.points[self.costs < self.threshold]

    def log_target(self, costs: np.ndarray) -> np.ndarray:
        """The logarithm of what is integrated: the likelihood, or 1 where a point is viable and else 0."""
        return -costs / 2 if self.is_weighted else np.where(costs < self.threshold, 0.0, -np.inf)

    @property
    def log_ceiling(self) -> float:
        """What `log_target` is known never to exceed."""
        return math.inf if self.is_weighted else 0.0

    def sample_again(self) -> Generator[Any, Any, None]:
        """`yield from` it runs the samplers that the user chose once more."""
        for sample in self._samplers:
            yield from sample(self)

    def forget(self) -> None:
        """From now on keep no points, as an estimator that asks for millions must."""
        self._is_forgetting = True

    def ask(self, points: np.ndarray) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        """`costs = yield from search.ask(points)` gives points outside the cube infinity, free of charge."""
        inside = self.contains(points)
        costs = np.full(len(points), np.inf)
        if inside.any():
            costs[inside] = yield points[inside]
        return costs

    def descend(
        self, descents: Descents, which: np.ndarray, steps: np.ndarray, small_share: float
    ) -> Generator[Any, Any, None]:
        """`yield from` it is `descents.advance`, which the workers carry out if the cost has residuals."""
        if not self.has_residuals:
            yield from descents.advance(which, steps, small_share=small_share)
            return
        found = yield Descend(descents.points[which], descents.radii[which], steps, small_share)
        costs = yield from descents.ask(which, found.points)  # so that they are among the known points
        descents.adopt(which, found._replace(costs=costs))

    gradients = staticmethod(gradients)

    @staticmethod
    def contains(points: np.ndarray) -> np.ndarray:
        return np.asarray(((points >= 0) & (points <= 1)).all(axis=-1))

    def record(self, points: np.ndarray, costs: np.ndarray) -> None:
        """Called by whatever answers the requests."""
        self.viable_count += int(np.count_nonzero(costs < self.threshold))
        if len(costs) and (costs[best := costs.argmin()] < self.best_cost or not self.evaluations):
            self.best_point, self.best_cost = points[best].copy(), float(costs[best])
        if self._is_forgetting:
            return
        end = self.evaluations + len(points)
        if end > len(self._rows):
            shape = (end + end // 8, self.dimension + 1)
            try:
                self._rows.resize(shape)  # in place, which spares a second copy in memory
            except ValueError:  # an algorithm still holds a view of the rows
                self._rows = np.pad(self._rows, ((0, shape[0] - len(self._rows)), (0, 0)))
        self._rows[self.evaluations : end, :-1], self._rows[self.evaluations : end, -1] = points, costs
        self.evaluations = end
