"""The proposal for one part of the region: a mixture to draw from, and a classifier to thin the draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viaspace import Search
from viaspace_plugins.estimators.importance.bending import bent_chart
from viaspace_plugins.estimators.importance.chart import Chart, Probit
from viaspace_plugins.estimators.importance.classifier import Classifier
from viaspace_plugins.estimators.importance.mixture import Frame, Mixture
from viaspace_plugins.estimators.importance.polytope import Polytope
from viaspace_plugins.estimators.importance.thinning import Record, Thinning
from viaspace_plugins.estimators.importance.view import EXTRA_FEATURES, View

REAL_SHARE = 0.4  # of the fit, at most, for viable points; the rest is for candidates that are likely viable
LARGE = 1e-3  # the share of the cube above which plain uniform draws cover every outlying part well enough
TRIAL_CANDIDATES = 10_000
CHUNK = 2000  # candidates at a time, so that they stay in the processor's cache
MOST_TRAINED = 60_000


class Candidates(NamedTuple):
    cube: np.ndarray
    log_weights: np.ndarray
    """The uniform density over the mixture's."""
    log_chances: np.ndarray


@dataclass(frozen=True)
class Draw:
    points: np.ndarray
    candidates: int
    noise: float
    """The relative variance that comes from having only so many candidates."""


class Patch:
    """The mixture lives in a chart, where the cube has no faces. Points come and go in the cube."""

    def __init__(self, frame: Frame, rng: np.random.Generator, polytope: Polytope | None = None) -> None:
        dimension = len(frame.centre)
        self.mixture, self.polytope = Mixture.single(frame), polytope
        self.hit_rate = 0.3 if polytope is None else 0.0
        self._caution = 0.0  # rises to 1 as the hits dry up
        self.log_volumes: list[float] = []
        """The classifier's idea of this patch's share of the cube, after each update."""
        self._first_rounds: list[int] = []
        self._learnt = self._drawn = self._trained_on = 0
        self._rng = rng
        self._chart = polytope.chart() if polytope else Probit()
        self._classifier = Classifier(dimension + EXTRA_FEATURES, dimension, rng)
        points, log_density = self.mixture.draw(CHUNK + dimension**2, rng)
        cube, log_uniform = self._chart.to_cube(points)
        self._view = self._next_view = View(Frame.of(cube, np.ones(len(cube))), self._chart, polytope)
        self._log_cap = float(np.median(log_uniform - log_density))
        self._thinning, self._record = Thinning(self._log_cap, 0.0), Record()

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
        return self._drawn > 1.1 * self._learnt

    @property
    def is_bent(self) -> bool:
        return self.polytope is None and isinstance(self._chart, Chart)

    @property
    def is_racing(self) -> bool:
        """Whether it is still far from its full size. On a sheet it pauses, to learn the curvature."""
        earlier = self.log_volumes[-7:-1][:2] if isinstance(self._chart, Chart) else self.log_volumes[-3:-1]
        return bool(earlier) and self.log_volume > max(earlier) + 1

    @property
    def is_cramped(self) -> bool:
        """Whether it still grows fast although most of its draws miss."""
        return (
            len(self.log_volumes) > 1 and self.log_volume > self.log_volumes[-2] + 2 and self.hit_rate < 0.35
        )

    def claim(self, cube: np.ndarray) -> np.ndarray:
        """How strongly points belong here: about 0 inside the patch, and falling away outside."""
        return self.log_volume - self._log_weights(cube)

    def log_rate(self, cube: np.ndarray) -> np.ndarray:
        """The log density of kept points for each candidate, over the uniform density."""
        log_weights = self._log_weights(cube)
        return np.log(self._thinning.keeping(log_weights, self._log_chances(cube))) - log_weights

    def draw(self, count: int, number: int) -> Draw:
        """About `count` points for round `number`: candidates, each kept with its chance, systematically."""
        self._drawn += count
        self._first_rounds += [number] * (len(self.log_volumes) - len(self._first_rounds))
        candidates, kept, squares = math.ceil(count / self._thinning.kept_share), [], 0.0
        total = offset = self._rng.random()
        for first in range(0, candidates, CHUNK):
            cube, log_weights, log_chances = self._candidates(min(CHUNK, candidates - first))
            chances = self._thinning.keeping(log_weights, log_chances)
            sums = total + np.cumsum(chances)
            kept.append(cube[np.diff(np.floor(sums), prepend=math.floor(total)) > 0])
            total, squares = sums[-1], squares + chances @ chances
        return Draw(np.concatenate(kept), candidates, squares / (total - offset) ** 2 - 1 / candidates)

    def hear(self, draw: Draw, viable: np.ndarray) -> None:
        """Take note of which points of the last draw were viable."""
        self.hit_rate = (viable.sum() + 10 * self.hit_rate) / (len(viable) + 10)
        said = self._log_weights(draw.points[viable]), self._log_chances(draw.points[viable])
        self._record.add(*said, self._thinning.keeping(*said), self._thinning.kept_share)

    def update(self, search: Search, own: np.ndarray, others: Sequence["Patch"]) -> None:
        """Learn from all evaluations, and fit the mixture to its `own` points and to what is likely viable.

        What `others` claim counts for less, so that a small patch does not drift into a large one.
        """
        self._view, self._learnt = self._next_view, self._drawn
        if self.polytope is not None:
            self.polytope.admit(own)
        self._train(search)
        dimension = search.dimension
        components = int(np.clip(1500 / dimension**2, 1, 12))
        # Many hits mean that there is room to grow; few, that the classifier's doubts take up too much.
        boldness = self.is_growing * max(self.hit_rate - 0.3, 0) / 0.7
        self._caution = max(1 - self.hit_rate / 0.15, 0)
        sharpness = 0.8 + (self.polytope is None) * self._caution
        room = 1.0
        for turn in range(3 if self.is_growing else 2):
            self.mixture = self.mixture.widened(1 + 0.3 * boldness * room)
            drawn = self._candidates(max(TRIAL_CANDIDATES, 8 * dimension**2))
            own_log_weights = self._log_weights(own)
            self._set_cap(own_log_weights, drawn, 6 * boldness)
            likely = self._likely(drawn, sharpness, others)
            imagined = _tempered(likely, dimension * max(3 * components, 6))
            real = _tempered(own_log_weights, len(own) / 8)
            real_share = REAL_SHARE * min(1.0, len(own) / (2 * dimension**2))
            weights = np.concatenate([(1 - real_share) * imagined, real_share * real])
            chances = np.minimum(max(3000, 3 * dimension**2) * weights, 1.0)
            kept = self._rng.random(len(weights)) < chances
            weights = weights[kept] / chances[kept]
            cube = np.concatenate([drawn.cube, own])[kept]
            points, moved = self._chart.from_cube(cube)[0], None
            if turn == 0 and self._recharted(own, _tempered(own_log_weights, len(own) / 3)):
                moved = self._chart.from_cube(cube)[0]
            self.mixture = self.mixture.refitted(points, weights, components, self._rng, moved)
            room = min(np.exp(drawn.log_chances).mean() / 0.3, 1.0)
            frame = self._next_view.frame.updated(self._chart.straightened(cube), weights)
            self._next_view = View(frame, self._chart, self.polytope)
        if self.log_volume > math.log(LARGE) and not isinstance(self._chart, Chart):
            self.mixture = self.mixture.with_whole_cube()
        self._calibrate(own, others)

    def _recharted(self, cube: np.ndarray, weights: np.ndarray) -> bool:
        """Fit the chart to viable points, and say whether it changed.

        Candidates would not do: they lie as the chart is bent, and so would confirm any bend.
        """
        if self.polytope is not None or len(cube) < 10 * cube.shape[1]:
            return False
        before = self._chart
        self._chart = (self.log_volume < math.log(LARGE) and bent_chart(cube, weights)) or Probit()
        return isinstance(before, Chart) or isinstance(self._chart, Chart)

    def _train(self, search: Search) -> None:
        seen: list[tuple[np.ndarray, np.ndarray]] = []
        for end in range(search.evaluations, max(search.evaluations - 4 * MOST_TRAINED, 0), -CHUNK):
            rows = slice(max(end - CHUNK, 0), end)
            sight = self._view.of(search.points[rows])
            seen.append((sight.features[sight.is_near], search.costs[rows][sight.is_near]))
            if sum(len(costs) for _, costs in seen) >= MOST_TRAINED:
                break
        features, costs = map(np.concatenate, zip(*reversed(seen), strict=True))
        if finite := int(np.count_nonzero(costs < np.inf)):
            # The classifier keeps what it knows, so little news needs few and gentle steps.
            thorough = min(200 + finite // 6, 1300)
            steps = min(thorough, 200 + abs(finite - self._trained_on) * 2 // 3 + finite // 60)
            pace, self._trained_on = math.sqrt(steps / thorough), finite
            self._classifier.train(features, costs, search.threshold, steps, self._rng, pace)

    def _calibrate(self, own: np.ndarray, others: Sequence["Patch"]) -> None:
        """Note the volume, and choose how to thin."""
        drawn = self._candidates(TRIAL_CANDIDATES)
        self._set_cap(self._log_weights(own), drawn)
        likely = self._likely(drawn, 1.0, others)
        self.log_volumes.append(float(likely.max() + np.log(np.exp(likely - likely.max()).mean())))
        self._thinning = self._record.best_thinning(self._log_cap, drawn.log_weights, drawn.log_chances)

    def _set_cap(self, own_log_weights: np.ndarray, drawn: Candidates, leeway: float = 0.0) -> None:
        """Weights far above any viable point's belong to places that the classifier only guesses at."""
        heaviest = max(own_log_weights.max(initial=-np.inf), np.quantile(drawn.log_weights, 0.25))
        self._log_cap = heaviest + math.log(3) + leeway

    def _likely(self, drawn: Candidates, sharpness: float, others: Sequence["Patch"]) -> np.ndarray:
        """The log weights that make candidates stand for this patch's part of the region."""
        likely = np.minimum(drawn.log_weights, self._log_cap) + sharpness * drawn.log_chances
        if others:
            rows = np.flatnonzero(likely > likely.max() - 15)
            mine = self.log_volume - drawn.log_weights[rows]
            likely[rows] += mine - np.logaddexp.reduce(
                [mine, *(each.claim(drawn.cube[rows]) for each in others)]
            )
        return likely

    def _candidates(self, count: int) -> Candidates:
        parts = []
        for first in range(0, count, CHUNK):
            points, log_density = self.mixture.draw(min(CHUNK, count - first), self._rng)
            cube, log_uniform = self._chart.to_cube(points)
            parts.append((cube, log_uniform - log_density, self._log_chances(cube)))
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))

    def _log_weights(self, cube: np.ndarray) -> np.ndarray:
        points, log_uniform = self._chart.from_cube(cube)
        return log_uniform - self.mixture.log_density(points)

    def _log_chances(self, cube: np.ndarray) -> np.ndarray:
        sight = self._view.of(cube, self._caution)
        return self._classifier.log_chances(sight.features) + sight.log_trust


def _tempered(log_weights: np.ndarray, least: float) -> np.ndarray:
    """Normalised weights, with the largest cut down until they are worth `least` equal ones."""
    if not len(log_weights):
        return log_weights
    descending = np.sort(log_weights)[::-1]
    for rank in np.unique(np.geomspace(1, max(min(least, len(descending)), 1), 12).astype(int)):
        weights = np.exp(np.clip(log_weights - descending[rank - 1], -60, 0))
        if weights.sum() ** 2 >= least * (weights @ weights):
            break
    return weights / weights.sum()
