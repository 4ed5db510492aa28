"""Anderson acceleration of the map from one return of a cycle to the next."""

import numpy as np

MEMORY = 3  # returns that an extrapolation draws on
LONGEST_JUMP = 0.5  # in amplitudes


class Anderson:
    """Extrapolates each run's map to its fixed point, from its last arguments and values (Anderson 1965)."""

    def __init__(self, count: int, size: int) -> None:
        self._starts = self._ends = np.empty((count, 0, size))

    def add(self, starts: np.ndarray, ends: np.ndarray) -> None:
        self._starts = np.concatenate([self._starts[:, -MEMORY:], starts[:, None]], axis=1)
        self._ends = np.concatenate([self._ends[:, -MEMORY:], ends[:, None]], axis=1)

    def keep(self, which: np.ndarray) -> None:
        self._starts, self._ends = self._starts[which], self._ends[which]

    @np.errstate(all="ignore")
    def extrapolate(self, weights: np.ndarray) -> np.ndarray:
        ends, end = self._ends[:, -MEMORY:], self._ends[:, -1]
        if ends.shape[1] < 2:
            return end
        residuals = (ends - self._starts[:, -MEMORY:]) * weights[:, None]
        mixture = residuals[:, -1:] @ np.linalg.pinv(residuals[:, 1:] - residuals[:, :-1], 1e-8)
        jump = (mixture @ (ends[:, :-1] - ends[:, 1:]))[:, 0]
        # A concentration keeps its sign. Shortening the whole jump keeps conserved totals too.
        falls = (jump * end < 0) & (ends * end[:, None] > 0).all(axis=1) & (np.abs(end) * weights > 1e-4)
        excess = np.maximum(np.where(falls, -jump / end / 0.9, 1.0), np.abs(jump * weights) / LONGEST_JUMP)
        return end + jump / excess.max(axis=1, keepdims=True, initial=1.0)

    def multipliers(self, which: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For some runs, the largest factor by which the map stretches a direction in which starts differ.

        Extrapolation finds a cycle that repels as readily as one that attracts.
        """
        if self._starts.shape[1] < 2:
            return np.zeros(len(weights))
        starts, ends = (each[which] * weights[:, None] for each in (self._starts, self._ends))
        left, lengths, directions = np.linalg.svd(starts[:, :-1] - starts[:, -1:], full_matrices=False)
        lengths[lengths <= 3e-5] = np.inf  # those are the solver's noise
        images = (left / lengths[:, None]).mT @ (ends[:, :-1] - ends[:, -1:])
        return np.abs(np.linalg.eigvals(images @ directions.mT)).max(axis=1)
