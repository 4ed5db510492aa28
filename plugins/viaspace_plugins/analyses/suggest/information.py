"""The information that noisy measurements are expected to give, by nested Monte Carlo (Ryan 2003).

Some of the points play the truth in turn, and give simulated data. All of them are weighed by those data.
Arrays of `means` and `sigmas` are points × candidates.
"""

from typing import NamedTuple

import numpy as np

TRUTHS = 400
SHORTLIST, SCREENING_POINTS = 150, 200
FEWEST_ALIKE = 10  # points that must still fit the chosen data, for their weights to say what is left
MOST_NUMBERS = 4_000_000


class Choice(NamedTuple):
    candidates: list[int]
    gains: list[float]
    """In nats, each given the earlier ones."""
    alone: np.ndarray
    """That of every candidate by itself; rough for one that missed the shortlist."""


def chosen(
    means: np.ndarray,
    sigmas: np.ndarray,
    count: int,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Choice:
    """Choose greedily: to tell the points apart, or only their `groups`."""
    weights = np.ones(len(means)) if weights is None else weights
    alone, listed = np.zeros(means.shape[1]), np.arange(means.shape[1])
    if len(listed) > SHORTLIST + count:
        few = rng.permutation(len(means))[:SCREENING_POINTS]
        own = None if groups is None else groups[few]
        alone = _Trials(means[few], sigmas[few], own, weights[few], SCREENING_POINTS // 2, rng).gains()
        listed = _varied_best(means, alone, SHORTLIST + count)
    trials = _Trials(means[:, listed], sigmas[:, listed], groups, weights, TRUTHS, rng)
    alone[listed] = gains = trials.gains()
    picks, gained = list[int](), list[float]()
    for _ in range(min(count, len(listed))):
        if picks:
            trials.observe(picks[-1])
            gains = trials.gains()
            if groups is None:  # then a measurement never teaches more for another having been made
                gains = np.minimum(gains, np.minimum(alone[listed], gained[-1]))
        picks.append(int(np.where(np.isin(np.arange(len(listed)), picks), -np.inf, gains).argmax()))
        gained.append(float(gains[picks[-1]]))
    return Choice(listed[picks].tolist(), gained, alone)


def _varied_best(means: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """High scores, without letting the near copies of the best crowd out all else."""
    centred = means - means.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-300
    merits, kept = scores + 1e-9, []
    for _ in range(count):
        kept.append(best := int(merits.argmax()))
        merits *= 1 - 0.2 * (centred[:, best] @ centred) ** 8
        merits[best] = -np.inf
    return np.sort(kept)


class _Trials:
    def __init__(
        self,
        means: np.ndarray,
        sigmas: np.ndarray,
        groups: np.ndarray | None,
        weights: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        weights, (points, candidates) = weights / weights.sum(), means.shape
        if groups is not None:
            # A precise measurement singles out any one point of a sample, and so would seem to tell its
            # group. So a truth is left out of its own jury, and the noise is at least the sample's grain.
            quartiles = np.quantile(means, [0.25, 0.75], axis=0)
            sigmas = np.hypot(sigmas, (quartiles[1] - quartiles[0]) / np.sqrt(points))
        marks = (rng.random() + np.arange(count)) / count
        self._truths = np.cumsum(weights).searchsorted(marks).clip(max=points - 1)
        # All candidates get the same noise, so that their differences are not drowned in it.
        self._rng, self._noise = rng, _noise(count, rng)
        centre, unit = np.median(means, axis=0), np.median(sigmas, axis=0)
        self._means = ((means - centre) / unit).clip(-1e12, 1e12).T.astype(np.float32)
        self._sigmas = (sigmas / unit).clip(1e-4, 1e12).T.astype(np.float32)
        self._odds, self._made = np.tile(weights, (count, 1)), list[int]()
        self._candidates, self._is_kin = np.arange(candidates), None
        if groups is not None:
            self._odds[np.arange(count), self._truths] = 0
            self._is_kin = groups[self._truths, None] == groups
            self._share = self._is_kin @ weights
            self._grain = np.ones(count) / points  # of the jury, which keeps to the prior where no point fits

    def observe(self, candidate: int) -> None:
        odds = self._odds * self._densities(np.array([candidate]))[0]
        total = odds.sum(axis=1) + 1e-300
        self._odds, self._noise = odds / total[:, None], _noise(len(odds), self._rng)
        if self._is_kin is not None:
            self._grain = np.minimum(self._grain * self._typical(np.array([candidate]))[0] / total, 1e30)
        self._made.append(candidate)

    def gains(self) -> np.ndarray:
        if self._is_kin is None and np.median(1 / (self._odds**2).sum(axis=1)) < FEWEST_ALIKE:
            return self._linear_gains()
        pieces = np.array_split(self._candidates, 1 + len(self._candidates) * self._odds.size // MOST_NUMBERS)
        return np.concatenate([self._gains_of(piece) for piece in pieces if len(piece)]).clip(0)

    def _gains_of(self, candidates: np.ndarray) -> np.ndarray:
        densities, odds = self._densities(candidates), self._odds.astype(np.float32)
        overall = np.einsum("ctp,tp->ct", densities, odds).astype(float)
        if self._is_kin is None:
            return np.log(densities[:, np.arange(len(odds)), self._truths] / (overall + 1e-300)).mean(axis=1)
        kin, grain = odds * self._is_kin, self._grain * self._typical(candidates)
        after = (np.einsum("ctp,tp->ct", densities, kin) + grain * self._share) / (overall + grain)
        before = (kin.sum(axis=1) + self._grain * self._share) / (odds.sum(axis=1) + self._grain)
        return np.log(after / before).mean(axis=1)

    def _typical(self, candidates: np.ndarray) -> np.ndarray:
        """The density that a point two σ from the data would give them."""
        return np.exp(-2.0) / self._sigmas[candidates][:, self._truths].astype(float)

    def _densities(self, candidates: np.ndarray) -> np.ndarray:
        """Candidates × truths × points: how likely each truth's data are at each point."""
        means, sigmas = self._means[candidates], self._sigmas[candidates]
        misses = means[:, self._truths, None] - means[:, None]
        misses += (sigmas[:, self._truths] * self._noise)[..., None]
        misses *= (precisions := 1 / sigmas[:, None])
        misses *= misses
        misses *= -0.5
        np.exp(np.maximum(misses, -60, out=misses), out=misses)  # smaller ones are slow, and add nothing
        misses *= precisions
        return misses

    def _linear_gains(self) -> np.ndarray:
        """When the sample is used up: by what a regression on the chosen data leaves of each candidate."""
        centred = self._means.astype(float) - self._means.mean(axis=1, keepdims=True)
        noises, made = (self._sigmas.astype(float) ** 2).mean(axis=1), self._made
        shared = centred @ centred[made].T / centred.shape[1]
        explained = (shared * np.linalg.solve(shared[made] + np.diag(noises[made]), shared.T).T).sum(axis=1)
        return np.log1p((centred.var(axis=1) - explained).clip(0) / noises) / 2


def _noise(count: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly spread normal numbers, in random order."""
    from scipy.special import ndtri

    return rng.permutation(ndtri((np.arange(count) + 0.5) / count)).astype(np.float32)
