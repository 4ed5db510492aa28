"""The proposal for one part of the region: a mixture to draw from, and a classifier to thin the draws."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from viaspace import Search
from viaspace.exploration import probit
from viaspace_plugins.importance.classifier import Classifier
from viaspace_plugins.importance.mixture import TUNE as MT
from viaspace_plugins.importance.mixture import Frame, Mixture

TUNE = dict(infl=0.3, ess=0.5, R=150, floor=0.15, gamma=0.5, gfit=0.8, real=0.4, inner=3, cap=3.0, boldcap=6.0, sharp=1.0, s0=200, sdiv=6, smax=1500, reach=3.0, cand=12000)
CHUNK = 4000  # candidates at a time, so that they stay in the processor's cache
MOST_TRAINED = 60_000


def log_uniform(points: np.ndarray) -> np.ndarray:
    """The log density of the cube's uniform distribution in probit coordinates."""
    return -np.einsum("ij,ij->i", points, points) / 2 - points.shape[1] / 2 * math.log(2 * math.pi)


@dataclass(frozen=True)
class Draw:
    points: np.ndarray
    candidates: int
    noise: float
    """The relative variance that comes from having only so many candidates."""


class Patch:
    """The mixture works in probit coordinates, where the cube has no faces; the classifier in the cube."""

    def __init__(self, frame: Frame, rng: np.random.Generator) -> None:
        self.mixture = Mixture.single(frame)
        self._first_rounds: list[int] = []
        self._learnt = self._drawn = 0
        self.hit_rate = 0.3
        self._room = 1.0
        self.log_volumes: list[float] = []
        """The classifier's idea of this patch's share of the cube, after each update."""
        self._rng = rng
        self._classifier = Classifier(len(frame.centre), rng)
        self._view = self._next_view = Frame.of(ndtr(self.mixture.draw(4000, rng)[0]), np.ones(4000))
        self._log_cap, self._level = float(self._log_weights(frame.centre[None])[0]), 0.0
        self._kept_share = self._floor = 1.0

    @property
    def log_volume(self) -> float:
        return self.log_volumes[-1] if self.log_volumes else self._log_cap

    @property
    def is_growing(self) -> bool:
        return len(self.log_volumes) < 4 or self.log_volume > max(self.log_volumes[-4:-2]) + math.log(1.6)

    @property
    def grown_by(self) -> int:
        """The first round in which the patch had most of its present volume."""
        recent = float(np.median(self.log_volumes[-3:]))
        return self._first_rounds[int(np.argmax(np.array(self.log_volumes) > recent + math.log(0.6)))]

    @property
    def is_due(self) -> bool:
        """Whether enough has been drawn since the last update to be worth another."""
        return self.is_growing or self._drawn > 1.1 * self._learnt

    def claim(self, points: np.ndarray) -> np.ndarray:
        """How strongly points belong here: about 0 inside the patch, and falling away outside."""
        return self.log_volume - self._log_weights(points)

    def update(self, search: Search, own: np.ndarray, others: list["Patch"]) -> None:
        """Learn from all evaluations, and fit the mixture to its `own` points and to what is likely viable.

        What `others` claim counts for less, so that a small patch does not drift into a large one.
        """
        self._view, self._learnt = self._next_view, self._drawn
        self._train(search)
        dimension = search.dimension
        components = int(np.clip(MT["K"] / dimension**2, 1, MT["Kmax"]))
        # Many hits mean that there is room to grow; few, that the classifier's doubts take up too much.
        boldness = self.is_growing * max(self.hit_rate - 0.3, 0) / 0.7
        sharpness = TUNE["gfit"] + TUNE["sharp"] * max(1 - self.hit_rate / 0.15, 0)
        for _ in range(TUNE["inner"]):
            self.mixture = self.mixture.widened(1 + TUNE["infl"] * boldness * self._room)
            own_log_weights = self._log_weights(own)
            self._log_cap = self._cap(own) + TUNE["boldcap"] * boldness
            points, log_weights, log_chances = self._candidates(max(TUNE["cand"], 8 * dimension**2))
            imagined = _tempered(self._likely(points, log_weights, sharpness * log_chances, others), dimension * max(3 * components, dimension * TUNE['ess']))
            real = _tempered(own_log_weights, len(own) / 8)
            real_share = TUNE["real"] * min(1.0, 1 / (real @ real) / (dimension**2 / 4))
            self._room = min(np.exp(log_chances).mean() / 0.3, 1.0)
            weights = np.concatenate([(1 - real_share) * imagined, real_share * real])
            points, weights = _thinned(np.concatenate([points, own]), weights, max(3000, 3 * dimension**2), self._rng)
            self.mixture = self.mixture.refitted(points, weights, components, self._rng)
        self._next_view = Frame.of(ndtr(points), weights)
        self._calibrate(own, others)

    def draw(self, count: int, number: int) -> Draw:
        """About `count` points: candidates from the mixture, each kept with its chance, systematically."""
        candidates, kept, total, squares = math.ceil(count / self._kept_share), [], self._rng.random(), 0.0
        offset = total
        self._drawn += count
        self._first_rounds += [number] * (len(self.log_volumes) - len(self._first_rounds))
        for first in range(0, candidates, CHUNK):
            points, log_weights, log_chances = self._candidates(min(CHUNK, candidates - first))
            chances = self._keeping(self._score(log_weights, log_chances))
            sums = total + np.cumsum(chances)
            kept.append(points[np.diff(np.floor(sums), prepend=math.floor(total)) > 0])
            total, squares = sums[-1], squares + chances @ chances
        return Draw(np.concatenate(kept), candidates, squares / (total - offset) ** 2 - 1 / candidates)

    def log_rate(self, points: np.ndarray) -> np.ndarray:
        """The log density of kept points for each candidate, over the uniform density."""
        log_weights = self._log_weights(points)
        return np.log(self._keeping(self._score(log_weights, self._log_chances(points)))) - log_weights

    def _train(self, search: Search) -> None:
        features = self._view.whitened(search.points)
        near = np.flatnonzero(np.einsum("ij,ij->i", features, features) < TUNE["reach"] ** 2 * (search.dimension + 3))
        near = near[-MOST_TRAINED:]
        if not len(near) or not (search.costs[near] < np.inf).any():
            return
        steps = int(min(TUNE["s0"] + np.count_nonzero(search.costs[near] < np.inf) / TUNE["sdiv"], TUNE["smax"]))
        self._classifier.train(features[near], search.costs[near], search.threshold, steps, self._rng)

    def _calibrate(self, own: np.ndarray, others: list["Patch"]) -> None:
        """Set how hard to thin: until the best candidates are just kept for sure, or to one in so many."""
        self._log_cap = self._cap(own)
        points, log_weights, log_chances = self._candidates(3 * CHUNK)
        likely = self._likely(points, log_weights, log_chances, others)
        self.log_volumes.append(float(likely.max() + np.log(np.exp(likely - likely.max()).mean())))
        scores = self._score(log_weights, log_chances)

        def surplus(level: float) -> float:
            return float(np.exp(np.clip(scores + level, -50, 0)).mean()) - 1 / TUNE["R"]

        self._level = -scores.max()
        if surplus(self._level) < 0:
            self._level = brentq(surplus, self._level, -scores.min(), xtol=0.01)
        self._floor = TUNE["floor"] * (surplus(self._level) + 1 / TUNE["R"])
        self._kept_share = float(self._keeping(scores).mean())

    def _cap(self, own: np.ndarray) -> float:
        """Weights far above those of any viable point belong to places that the classifier only guesses at."""
        heaviest = self._log_weights(np.vstack([own, self.mixture.frame.centre])).max()
        return heaviest + math.log(TUNE["cap"])

    def _likely(
        self, points: np.ndarray, log_weights: np.ndarray, log_chances: np.ndarray, others: list["Patch"]
    ) -> np.ndarray:
        """The log weights that make candidates stand for this patch's part of the region."""
        likely = np.minimum(log_weights, self._log_cap) + log_chances
        if others:
            rows = np.flatnonzero(likely > likely.max() - 15)
            mine = self.log_volume - log_weights[rows]
            likely[rows] += mine - np.logaddexp.reduce([mine, *(other.claim(points[rows]) for other in others)])
        return likely

    def _candidates(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parts = []
        for first in range(0, count, CHUNK):
            points, log_density = self.mixture.draw(min(CHUNK, count - first), self._rng)
            parts.append((points, log_uniform(points) - log_density, self._log_chances(points)))
        points, log_weights, log_chances = map(np.concatenate, zip(*parts, strict=True))
        return points, log_weights, log_chances

    def _log_weights(self, points: np.ndarray) -> np.ndarray:
        return log_uniform(points) - self.mixture.log_density(points)

    def _log_chances(self, points: np.ndarray) -> np.ndarray:
        features = self._view.whitened(ndtr(points))
        # The classifier has seen nothing beyond its reach, so its word counts for less and less there.
        beyond = np.einsum("ij,ij->i", features, features) / (TUNE["reach"] ** 2 * (points.shape[1] + 3)) - 1
        return self._classifier.log_chances(features) - 10 * np.log1p(np.maximum(beyond, 0))

    def _score(self, log_weights: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
        """The variance is least when a point is kept in proportion to its weight and the root of its chance."""
        return np.minimum(log_weights, self._log_cap) + TUNE["gamma"] * log_chances

    def _keeping(self, scores: np.ndarray) -> np.ndarray:
        """The floor keeps the estimate unbiased, however wrong the classifier is."""
        return np.minimum(np.exp(np.clip(scores + self._level, -50, 0)) + self._floor, 1.0)


def _tempered(log_weights: np.ndarray, least: float) -> np.ndarray:
    """Normalised weights, with the largest cut down until they are worth `least` equal ones."""
    descending = np.sort(log_weights)[::-1]
    for rank in np.unique(np.geomspace(1, min(max(least, 1), len(descending)), 12).astype(int)):
        weights = np.exp(np.clip(log_weights - descending[rank - 1], -60, 0))
        if weights.sum() ** 2 >= least * (weights @ weights):
            break
    return weights / weights.sum()


def _thinned(points: np.ndarray, weights: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    chances = np.minimum(most * weights, 1.0)
    kept = rng.random(len(weights)) < chances
    return points[kept], weights[kept] / chances[kept]
