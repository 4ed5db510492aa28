"""From the weighted hits of many rounds to one estimate, its error, and the reasons to doubt that."""

import math
from dataclasses import dataclass, replace

import numpy as np

from viaspace import Estimate, Search
from viaspace.studies import effective_size, unseen_weight
from viaspace_plugins.estimators.draws import Draws, estimate_from
from viaspace_plugins.estimators.importance.proposal import Design

LEARNING = 0.45  # the first share of all draws, which only taught the proposal
FEWEST_EFFECTIVE = 60
BEYOND_CHANCE = 2.5  # standard errors

RISING = "The estimate is still rising, so it is probably too low."


@dataclass(frozen=True)
class Round:
    """Draws from a design that was fixed beforehand. The weights of the hits sum to an unbiased estimate."""

    design: Design
    size: int
    hits: Draws
    misses: Draws
    """The other draws with a finite cost."""
    log_cap: float
    """The weight above which the design counts as thin."""
    variance: float
    """Of the estimate, relative to its square."""
    log_mapped: float
    """The log volume that the classifiers took to be viable."""
    is_balanced: bool = True
    """False if most draws went to a small part that was still being mapped."""
    unfinished: float = 0.0
    """The share of the estimate that walks which had not come back suggest to be missing."""

    def thinness(self, cube: np.ndarray) -> np.ndarray:
        """The share of each point's weight that is above the cap."""
        return -np.expm1(np.minimum(self.log_cap - self.design.log_weights(cube), 0))


def pooled(search: Search, rounds: list[Round], earliest: int) -> Estimate | None:
    """The later rounds, from number `earliest` at the soonest, each counted by its size."""
    _, used = _later(rounds, earliest)
    hits, misses = _joined(used, "hits"), _joined(used, "misses")
    if not len(hits.rows):
        return None
    scale = hits.log_weights.max()
    shares, values = _shares_and_values(used, scale)
    mean, variance = _moments(used, scale)
    scatter = shares @ (values - mean) ** 2 / max(len(used) - 1, 1)
    weights = np.exp(hits.log_weights - scale)
    sampling = math.hypot(math.sqrt(max(variance, scatter)), unseen_weight(weights)) / mean
    unfinished = max(shares * values @ [each.unfinished for each in used] / mean, 0.0)
    # This sign is noisy, and a run that ended at a single dip would be too low with too small an error.
    lately = [_still_to_come(search, *_later(part, earliest)) for part in (rounds[:-1] or rounds, rounds)]
    missing = math.hypot(unfinished, sum(lately) / len(lately))
    doubts = []
    if (effective := effective_size(weights)) < FEWEST_EFFECTIVE or len(used) < 2:
        doubts.append(f"The estimate rests on only {effective:.0f} effective points, so its error is unsure.")
    elif unfinished > BEYOND_CHANCE * sampling or _is_rising(used, scale):
        doubts.append(RISING)
    log_fraction = min(scale + math.log(mean), 0.0)
    estimate = estimate_from(search, hits, misses, log_fraction, math.hypot(sampling, missing), tuple(doubts))
    return replace(estimate, may_be_larger=missing > sampling)


def _later(rounds: list[Round], earliest: int) -> tuple[list[Round], list[Round]]:
    """The last round of learning, if there is one, and the rounds that count."""
    ends = np.cumsum([each.size for each in rounds])
    first = max(int(np.searchsorted(ends, LEARNING * ends[-1])) + 1, earliest)
    return rounds[first - 1 : first], [each for each in rounds[first:] if each.is_balanced] or rounds[-1:]


def _still_to_come(search: Search, before: list[Round], used: list[Round]) -> float:
    """Hits where a design was thin can be few by chance, so the classifiers' growth is a floor."""
    mapped = [each.log_mapped for each in [*before, *used]]
    growth = math.expm1(min(float(np.mean(mapped[-2:]) - np.mean(mapped[:2])), 1.0))
    return max(_out_of_reach(search, used), growth)


def _out_of_reach(search: Search, rounds: list[Round]) -> float:
    """The share of the volume that is still to come, from rounds that span a doubling of the draws.

    The doubling gained the later hits at which the first design was thin. If what is out of reach falls with
    the root of the draws, as the sampling error does, 1/(√2 − 1) times that is left. The rise of the
    estimate itself would be lost in its noise.
    """
    hits = _joined(rounds[-max(len(rounds) // 2, 1) :], "hits")
    weights = np.exp(hits.log_weights - np.logaddexp.reduce(hits.log_weights))
    gained = float(rounds[0].thinness(search.points[hits.rows]) @ weights)
    return gained / (math.sqrt(2) - 1)


def _is_rising(rounds: list[Round], scale: float) -> bool:
    early, early_variance = _moments(rounds[: len(rounds) // 2], scale)
    late, late_variance = _moments(rounds[len(rounds) // 2 :], scale)
    return late - early > BEYOND_CHANCE * math.sqrt(early_variance + late_variance)


def _joined(rounds: list[Round], which: str) -> Draws:
    total = sum(each.size for each in rounds)
    parts = [(getattr(each, which), math.log(each.size / total)) for each in rounds]
    scaled = [draws._replace(log_weights=draws.log_weights + share) for draws, share in parts]
    return Draws(*map(np.concatenate, zip(*scaled, strict=True)))


def _shares_and_values(rounds: list[Round], scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Each round's share of the draws, and its estimate in units of exp(scale)."""
    sizes = np.array([each.size for each in rounds])
    return sizes / sizes.sum(), np.array([np.exp(each.hits.log_weights - scale).sum() for each in rounds])


def _moments(rounds: list[Round], scale: float) -> tuple[float, float]:
    """The estimate and its variance, in units of exp(scale)."""
    shares, values = _shares_and_values(rounds, scale)
    return float(shares @ values), float((shares * values) ** 2 @ [each.variance for each in rounds])
