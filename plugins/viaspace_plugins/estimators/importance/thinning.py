"""How far to trust the classifier when choosing which candidates to evaluate."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

LEAST, MOST = 40, 120  # candidates for each point that is evaluated
TRUST = ((0.5, 0.15), (0.35, 0.15), (0.35, 0.6), (0.2, 0.6))  # powers and floors, the boldest first
MEMORY = 0.8  # how much of the record of hits is kept from one round to the next


@dataclass(frozen=True)
class Thinning:
    """A candidate is kept in proportion to its weight and a power of its chance, above a floor.

    For a calibrated classifier the square root gives the least variance. The floor keeps the estimate
    unbiased however wrong the classifier is.
    """

    log_cap: float
    power: float
    level: float = 0.0
    floor: float = 0.0
    kept_share: float = 1.0

    def keeping(self, log_weights: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
        scores = self._scores(log_weights, log_chances) + self.level
        return np.minimum(np.exp(scores.clip(-50, 0)) + self.floor, 1.0)

    def levelled(self, log_weights: np.ndarray, log_chances: np.ndarray, floor: float) -> "Thinning":
        """Within limits, thin until the best of these candidates are just kept for sure."""
        scores = self._scores(log_weights, log_chances)

        def share(level: float) -> float:
            return float(np.exp((scores + level).clip(-50, 0)).mean())

        wanted = float(np.clip(share(-scores.max()), 1 / MOST, 1 / LEAST))
        level = brentq(lambda level: share(level) - wanted, -scores.max() - 9, -scores.min(), xtol=0.05)
        thinning = replace(self, level=level, floor=floor * wanted)
        return replace(thinning, kept_share=float(thinning.keeping(log_weights, log_chances).mean()))

    def _scores(self, log_weights: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
        return np.minimum(log_weights, self.log_cap) + self.power * log_chances


class Record:
    """Recent hits, with what the classifier said of each before it had learnt from it."""

    def __init__(self) -> None:
        self._hits = np.empty((0, 3))

    def add(self, log_weights: np.ndarray, log_chances: np.ndarray, kept: np.ndarray, share: float) -> None:
        """Hits that were kept with these chances, in a round that kept `share` of its candidates."""
        self._hits[:, 2] += math.log(MEMORY)
        log_masses = log_weights + np.log(share / kept)
        self._hits = np.vstack(
            [self._hits[-20_000:], np.column_stack([log_weights, log_chances, log_masses])]
        )

    def best_thinning(self, log_cap: float, log_weights: np.ndarray, log_chances: np.ndarray) -> Thinning:
        """The thinning of such candidates under which the recorded hits would have had the least variance."""
        options = [
            Thinning(log_cap, power).levelled(log_weights, log_chances, floor) for power, floor in TRUST
        ]
        return min(options, key=self._log_second_moment) if len(self._hits) else options[0]

    def _log_second_moment(self, thinning: Thinning) -> float:
        log_weights, log_chances, log_masses = self._hits.T
        thinned = np.log(thinning.kept_share / thinning.keeping(log_weights, log_chances))
        return float(np.logaddexp.reduce(log_masses + log_weights + thinned))
