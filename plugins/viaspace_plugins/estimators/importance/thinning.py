"""Which candidates to evaluate."""

from dataclasses import dataclass, replace

import numpy as np

FLOOR = 0.15  # the chance that every candidate has, as a share of the mean of what the classifier adds
LEEWAY = 3  # how many times the fewest candidates may be screened, where that pays


@dataclass(frozen=True)
class Thinning:
    """A candidate is kept in proportion to its weight and the root of its chance, above a floor.

    For a calibrated classifier that gives the least variance. The floor keeps the estimate unbiased however
    wrong the classifier is.
    """

    log_limit: float
    """Larger weights count as this one."""
    level: float = 0.0
    floor: float = 1.0
    kept_share: float = 1.0

    @classmethod
    def fitted(
        cls, log_limit: float, log_weights: np.ndarray, log_chances: np.ndarray, fewest: int
    ) -> "Thinning":
        """Keep one of at least `fewest` candidates; within limits, so few that the best are just sure."""
        scores = np.sort(np.minimum(log_weights, log_limit) + log_chances / 2)
        log_sums = np.logaddexp.accumulate(scores)
        # How many are kept if each score in turn is the lowest that is sure.
        kept = np.exp(log_sums - scores) + np.arange(len(scores))[::-1]
        wanted = float(np.clip(kept[-1], len(scores) / fewest / LEEWAY, len(scores) / fewest))
        unsure = max(int(np.count_nonzero(kept >= wanted)), 1)
        level = np.log(max(wanted - (len(scores) - unsure), 1e-9)) - log_sums[unsure - 1]
        thinning = cls(log_limit, float(level), FLOOR * wanted / len(scores))
        return replace(thinning, kept_share=float(thinning.keeping(log_weights, log_chances).mean()))

    def keeping(self, log_weights: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
        scores = np.minimum(log_weights, self.log_limit) + log_chances / 2 + self.level
        return np.minimum(np.exp(scores.clip(-50, 0)) + self.floor, 1.0)
