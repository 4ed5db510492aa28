"""What samplers and estimators know: the unit cube, a random generator, and every evaluation so far."""

from collections.abc import Generator
from typing import Any

import numpy as np

from viaspace.exploration.linearising import Linearise, Slopes, probes, quotients


class Search:
    def __init__(
        self,
        dimension: int,
        threshold: float,
        rng: np.random.Generator,
        batch_size: int = 0,
        has_residuals: bool = False,
    ) -> None:
        self.dimension = dimension
        self.threshold = threshold
        self.rng = rng
        """The only source of randomness that an algorithm may use."""
        self.batch_size = batch_size
        """Batches should hold at least this many points where they can, to fill a cluster."""
        self.has_residuals = has_residuals
        self._rows = np.empty((1024, dimension + 1))
        self.evaluations = 0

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

    def ask(self, points: np.ndarray) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        """`costs = yield from search.ask(points)` gives points outside the cube infinity, free of charge."""
        inside = self.contains(points)
        costs = np.full(len(points), np.inf)
        if inside.any():
            costs[inside] = yield points[inside]
        return costs

    def linearise(
        self, points: np.ndarray, costs: np.ndarray, moves: np.ndarray
    ) -> Generator[Any, Any, Slopes]:
        """`yield from` it gives the slopes at points whose costs are known, for one evaluation a parameter.

        They come from the cost's residuals if it has any, and otherwise from `gradients`.
        """
        if self.has_residuals:
            return (yield Linearise(points))
        return Slopes((yield from self.gradients(points, costs, moves)))

    def gradients(
        self, points: np.ndarray, costs: np.ndarray, moves: np.ndarray
    ) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        """Of the cost itself, from a probe along each row of each point's square matrix of `moves`."""
        nearby = probes(points, moves)
        found = yield nearby.reshape(-1, self.dimension)
        with np.errstate(invalid="ignore"):
            changes = found.reshape(points.shape) - costs[:, None]
        return quotients(nearby - points[:, None], changes[..., None])[..., 0]

    @staticmethod
    def contains(points: np.ndarray) -> np.ndarray:
        return np.asarray(((points >= 0) & (points <= 1)).all(axis=-1))

    def record(self, points: np.ndarray, costs: np.ndarray) -> None:
        """Called by whatever answers the requests."""
        end = self.evaluations + len(points)
        if end > len(self._rows):
            shape = (end + end // 8, self.dimension + 1)
            try:
                self._rows.resize(shape)  # in place, which spares a second copy in memory
            except ValueError:  # an algorithm still holds a view of the rows
                self._rows = np.pad(self._rows, ((0, shape[0] - len(self._rows)), (0, 0)))
        self._rows[self.evaluations : end, :-1], self._rows[self.evaluations : end, -1] = points, costs
        self.evaluations = end
