"""From the weighted hits of many rounds to one estimate, its error, and the reasons to doubt that."""

import math
from dataclasses import dataclass

import numpy as np

from viaspace import Estimate, Search
from viaspace.exploration import effective_size
from viaspace_plugins.estimators.draws import Draws, estimate_from

LEARNING = 0.45  # the first share of all draws, which only taught the proposal
FEWEST_EFFECTIVE = 60
HEAVIEST_TAIL = 0.75
MOST_UNSEEN = 0.1  # of the estimate that may be added for draws that have not come up
STILL_TO_MAP = 0.45  # of what the map has lately gained; set against long runs of real models
STILL_TO_MAP_OF_A_SHEET = 1.2  # the same, where narrow wings are annexed more slowly still
UNSEEN_MARGIN = 2.0  # the tail is extrapolated from few weights, which are too small more often than not


@dataclass(frozen=True)
class Round:
    """Draws from one proposal, fixed beforehand. The weights of the hits sum to an unbiased estimate."""

    size: int
    hits: Draws
    misses: Draws
    """The other draws with a finite cost."""
    noise: float
    """The relative variance that thinning adds."""
    log_mapped: float
    """The log volume that the proposal took to be viable."""
    is_balanced: bool = True
    """False if most draws went to a small part that was still being mapped."""
    is_bent: bool = False
    """Whether the largest part is a thin sheet."""


def tally(search: Search, rounds: list[Round], earliest: int) -> Estimate | None:
    """The later rounds, from number `earliest` at the soonest, each counted by its size."""
    ends = np.cumsum([each.size for each in rounds])
    first = max(int(np.searchsorted(ends, LEARNING * ends[-1])) + 1, earliest)
    used = [each for each in rounds[first:] if each.is_balanced] or rounds[-1:]
    hits, misses = _joined(used, "hits"), _joined(used, "misses")
    if not len(hits.rows):
        return None
    scale = hits.log_weights.max()
    weights, (mean, variance) = np.exp(hits.log_weights - scale), _moments(used, scale)
    doubts = []
    if (effective := effective_size(weights)) < FEWEST_EFFECTIVE or len(used) < 2:
        doubts.append(f"The estimate rests on only {effective:.0f} effective points, so its error is unsure.")
    else:
        (early, early_variance), (late, late_variance) = (
            _moments(half, scale) for half in (used[: len(used) // 2], used[len(used) // 2 :])
        )
        if late - early > 2.5 * math.sqrt(early_variance + late_variance):
            doubts.append("The estimate is still climbing, so it is probably too low.")
    still = STILL_TO_MAP_OF_A_SHEET if rounds[-1].is_bent else STILL_TO_MAP
    unseen, unmapped = unseen_weight(weights), still * _gain(rounds, first) * mean
    log_fraction = min(scale + math.log(mean + min(unseen, MOST_UNSEEN * mean)), 0.0)
    rel_error = math.hypot(math.sqrt(variance), UNSEEN_MARGIN * unseen, unmapped) / mean
    return estimate_from(search, hits, misses, log_fraction, rel_error, tuple(doubts))


def unseen_weight(weights: np.ndarray) -> float:
    """What draws too rare to have come up would add, if the largest weights go on as a Pareto tail.

    The sample variance knows nothing of them, and a run tends to stop just when it has met none. So they
    are added to the estimate, as well as to its error.
    """
    count = min(max(round(math.sqrt(len(weights))), 10), len(weights) - 1)
    if count < 2:
        return weights.sum()
    base, *top = np.maximum(np.sort(weights)[-count - 1 :], 1e-12 * weights.max())
    shape = min(np.log(np.array(top) / base).mean(), HEAVIEST_TAIL)  # Hill's estimator
    return base * count**shape * shape / (1 - shape)


def _gain(rounds: list[Round], first: int) -> float:
    """By what share the map has grown since just before round `first`.

    The wings of a curved region are annexed slowly, and no weight tells of one that the draws do not reach.
    """
    logs = np.array([each.log_mapped for each in rounds[max(min(first, len(rounds) - 1) - 2, 0) :]])
    mapped = np.exp(logs - logs.max())
    return max(mapped[-2:].mean() / mapped.mean() - 1, 0.0)


def _joined(rounds: list[Round], which: str) -> Draws:
    total = sum(each.size for each in rounds)
    parts = [(getattr(each, which), math.log(each.size / total)) for each in rounds]
    scaled = [draws._replace(log_weights=draws.log_weights + share) for draws, share in parts]
    return Draws(*map(np.concatenate, zip(*scaled, strict=True)))


def _moments(rounds: list[Round], scale: float) -> tuple[float, float]:
    """The estimate and its variance, in units of exp(scale)."""
    weights, total = np.exp(_joined(rounds, "hits").log_weights - scale), sum(each.size for each in rounds)
    mean, noise = weights.sum(), sum(each.noise * (each.size / total) ** 2 for each in rounds)
    return mean, max(weights @ weights - mean**2 / (total + 1), 0.0) + noise * mean**2
