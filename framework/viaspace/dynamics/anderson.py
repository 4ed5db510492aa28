"""Anderson acceleration of the map from one return of a cycle to the next."""

import numpy as np

MEMORY = 3  # returns that an extrapolation draws on
LONGEST_JUMP = 0.5  # in amplitudes


class Anderson:
    """Extrapolates a map to its fixed point from its last few arguments and values (Anderson 1965)."""

    def __init__(self) -> None:
        self._starts: list[np.ndarray] = []
        self._ends: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self._starts)

    def add(self, start: np.ndarray, end: np.ndarray) -> None:
        self._starts.append(start)
        self._ends.append(end)

    def extrapolate(self, weights: np.ndarray) -> np.ndarray:
        ends, end = np.array(self._ends[-MEMORY:]), self._ends[-1]
        residuals = (ends - self._starts[-MEMORY:]) * weights
        mixture = np.linalg.lstsq((residuals[1:] - residuals[:-1]).T, residuals[-1], rcond=1e-8)[0]
        jump = mixture @ (ends[:-1] - ends[1:])
        # A concentration keeps its sign. Shortening the whole jump keeps conserved totals too.
        towards_zero = (jump * end < 0) & (ends * end > 0).all(axis=0) & (np.abs(end) * weights > 1e-4)
        excess = np.append(np.abs(jump[towards_zero] / end[towards_zero]) / 0.9, 1.0).max()
        return end + jump / max(excess, np.abs(jump * weights).max() / LONGEST_JUMP)

    def multiplier(self, weights: np.ndarray) -> float:
        """The largest factor by which the map stretches a direction in which the last starts differ.

        Extrapolation finds a cycle that repels as readily as one that attracts.
        """
        if len(self._starts) < 2:
            return 0.0
        starts, ends = (np.array(each[-MEMORY - 1 :]) * weights for each in (self._starts, self._ends))
        left, lengths, directions = np.linalg.svd(starts[:-1] - starts[-1], full_matrices=False)
        clear = lengths > 3e-5  # the rest is the solver's noise
        images = (left[:, clear] / lengths[clear]).T @ (ends[:-1] - ends[-1])
        return float(np.abs(np.linalg.eigvals(images @ directions[clear].T)).max(initial=0.0))
