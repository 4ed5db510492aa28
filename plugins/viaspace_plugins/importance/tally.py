"""From the weighted hits of many rounds to one estimate, its error, and the reasons to doubt that."""

import math
from dataclasses import dataclass

import numpy as np

from viaspace import Estimate

TUNE = dict(burn=0.45, kmax=0.75)
FEWEST_EFFECTIVE = 60


@dataclass(frozen=True)
class Round:
    """Draws from one fixed proposal. The weights of the hits sum to an unbiased estimate."""

    draws: int
    hits: np.ndarray
    log_weights: np.ndarray
    noise: float
    misses: np.ndarray
    """The other draws with a finite cost."""
    miss_costs: np.ndarray
    miss_log_weights: np.ndarray


def tally(rounds: list[Round], earliest: int, doubts: list[str]) -> Estimate | None:
    """The later rounds, each counted by its draws; the earlier ones only taught the proposal."""
    ends = np.cumsum([each.draws for each in rounds])
    first = max(int(np.searchsorted(ends, TUNE["burn"] * ends[-1])) + 1, earliest)
    used = rounds[min(first, len(rounds) - 1) :]
    if not any(len(each.hits) for each in used):
        return None
    scale = max(each.log_weights.max(initial=-np.inf) for each in used)
    mean, variance, weights = _pooled(used, scale)
    effective, doubts = mean**2 / (weights @ weights), list(doubts)
    if effective < FEWEST_EFFECTIVE or len(used) < 2:
        doubts.append(f"The estimate rests on only {effective:.0f} effective points, so its error is unsure.")
    else:
        (early, early_variance, _), (late, late_variance, _) = (
            _pooled(half, scale) for half in (used[: len(used) // 2], used[len(used) // 2 :])
        )
        if late - early > 2.5 * math.sqrt(early_variance + late_variance):
            doubts.append("The estimate is still climbing, so it is probably too low.")
    hits, misses, miss_costs = (np.concatenate(each) for each in zip(*[(r.hits, r.misses, r.miss_costs) for r in used], strict=True))
    draws = sum(each.draws for each in used)
    miss_weights = np.concatenate([np.exp(np.minimum(each.miss_log_weights - scale, 200)) * each.draws / draws for each in used])
    return Estimate(scale + math.log(mean), math.hypot(math.sqrt(variance), _unseen(weights)) / mean, hits, weights, tuple(doubts), misses, miss_costs, miss_weights)


def _pooled(rounds: list[Round], scale: float) -> tuple[float, float, np.ndarray]:
    draws = sum(each.draws for each in rounds)
    weights = np.concatenate([np.exp(each.log_weights - scale) * each.draws / draws for each in rounds])
    mean = weights.sum()
    noise = sum(each.noise * (each.draws / draws) ** 2 for each in rounds)
    return mean, max(weights @ weights - mean**2 / (draws + 1), 0.0) + noise * mean**2, weights


def _unseen(weights: np.ndarray) -> float:
    """What draws too rare to have come up would add, if the largest weights go on as a Pareto tail.

    The sample variance knows nothing of them, and a run tends to stop just when it has met none.
    """
    count = min(max(round(math.sqrt(len(weights))), 10), len(weights) - 1)
    if count < 2:
        return weights.sum()
    base, *top = np.sort(weights)[-count - 1 :]
    shape = min(np.log(np.array(top) / base).mean(), TUNE["kmax"])  # Hill's estimator
    return base * count**shape * shape / (1 - shape)
