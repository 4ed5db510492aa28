"""How the proposal for one part of the region is fitted anew between rounds."""

import copy
import math
from dataclasses import replace

import numpy as np

from viaspace import Search
from viaspace_plugins.estimators.importance.classifier import Classifier
from viaspace_plugins.estimators.importance.coordinates import Conditional, Probit
from viaspace_plugins.estimators.importance.features import EXTRA_FEATURES, Features
from viaspace_plugins.estimators.importance.mixture import Frame, Mixture
from viaspace_plugins.estimators.importance.polytope import Polytope
from viaspace_plugins.estimators.importance.proposal import Candidates, Proposal
from viaspace_plugins.estimators.importance.sheets import sheet_coordinates
from viaspace_plugins.estimators.importance.thinning import Thinning

REAL_SHARE = 0.4  # of the fit, at most, for viable points; the rest is for candidates that are likely viable
LARGE = 1e-3  # the share of the cube above which plain uniform draws cover every outlying part well enough
WIDENING, GOOD_HIT_RATE = (
    0.25,
    0.3,
)  # the mixture is widened this much before a fit, or less if hits are rarer
TRIAL_CANDIDATES, FITTED_POINTS = 6000, 2000
MOST_TRAINED, BLOCK = 60_000, 2000  # evaluations


class Learner:
    """Its `proposal` is replaced and never changed, so an earlier round can keep its own."""

    def __init__(self, frame: Frame, rng: np.random.Generator, polytope: Polytope | None = None) -> None:
        dimension, mixture = len(frame.centre), Mixture.single(frame)
        coordinates = polytope.coordinates() if polytope else Probit()
        points, log_density = mixture.draw(FITTED_POINTS + dimension**2, rng)
        cube, log_uniform = coordinates.to_cube(points)
        self._next_features = Features(Frame.of(cube, np.ones(len(cube))), coordinates, polytope)
        classifier = Classifier.untrained(dimension + EXTRA_FEATURES, dimension, rng)
        self.log_volume = float(np.median(log_uniform - log_density))
        """The classifier's idea of this part's share of the cube."""
        self.proposal = Proposal(
            coordinates, mixture, self._next_features, classifier, Thinning(self.log_volume)
        )
        self.polytope, self.hit_rate = polytope, GOOD_HIT_RATE if polytope is None else 0.0
        self.log_volumes: list[float] = []
        """After each update."""
        self._first_rounds: list[int] = []
        self._rng, self._learnt, self._drawn, self._trained_on = rng, 0, 0, 0

    @property
    def is_growing(self) -> bool:
        return len(self.log_volumes) < 4 or self.log_volume > max(self.log_volumes[-4:-2]) + math.log(1.6)

    @property
    def is_expanding(self) -> bool:
        """Whether it is still far from its full size. On a sheet it pauses, to learn the curvature."""
        earlier = self.log_volumes[-7:-1][:2] if self._is_on_a_sheet else self.log_volumes[-3:-1]
        return bool(earlier) and self.log_volume > max(earlier) + 1

    @property
    def needs_polytope(self) -> bool:
        """Whether it still grows fast although most of its draws miss."""
        is_fast = len(self.log_volumes) > 1 and self.log_volume > self.log_volumes[-2] + 2
        return self.polytope is None and is_fast and self.hit_rate < 0.35

    @property
    def grown_by(self) -> int:
        """The first round in which it had most of its present volume."""
        recent = float(np.median(self.log_volumes[-3:]))
        return self._first_rounds[int(np.argmax(np.array(self.log_volumes) > recent + math.log(0.6)))]

    @property
    def is_due(self) -> bool:
        """Whether enough has been drawn since the last update to be worth another."""
        return self._drawn > 1.1 * self._learnt

    @property
    def _is_on_a_sheet(self) -> bool:
        return isinstance(self.proposal.coordinates, Conditional)

    def log_membership(self, cube: np.ndarray) -> np.ndarray:
        """How strongly points belong here: about 0 inside the part, and falling away outside."""
        return self.log_volume - self.proposal.log_weights(cube)

    def record_hits(self, viable: np.ndarray, number: int) -> None:
        """Which of its draws in round `number` were viable."""
        self._drawn += len(viable)
        self._first_rounds += [number] * (len(self.log_volumes) - len(self._first_rounds))
        self.hit_rate = (viable.sum() + 10 * self.hit_rate) / (len(viable) + 10)

    def update(self, search: Search, own: np.ndarray, candidates: int) -> None:
        """Learn from all evaluations, and fit the mixture to its `own` points and to likely candidates."""
        self._learnt = self._drawn
        if self.polytope is not None:
            self.polytope = copy.copy(self.polytope)
            self.polytope.admit(own)
        self._train(search, replace(self._next_features, polytope=self.polytope))
        for turn in range(3 if self.is_growing else 2):
            self._fit_mixture(own, may_change_coordinates=turn == 0)
        if self.log_volume > math.log(LARGE) and not self._is_on_a_sheet:
            self.proposal = replace(self.proposal, mixture=self.proposal.mixture.with_whole_cube())
        drawn = self.proposal.candidates(TRIAL_CANDIDATES, self._rng)
        log_limit = _log_limit(self.proposal.log_weights(own), drawn)
        likely = np.minimum(drawn.log_weights, log_limit) + drawn.log_chances
        self.log_volume = float(np.logaddexp.reduce(likely) - math.log(len(likely)))
        self.log_volumes.append(self.log_volume)
        thinning = Thinning.fitted(log_limit, drawn.log_weights, drawn.log_chances, candidates)
        self.proposal = replace(self.proposal, thinning=thinning)

    def _train(self, search: Search, features: Features) -> None:
        seen: list[tuple[np.ndarray, np.ndarray]] = []
        for end in range(search.evaluations, max(search.evaluations - 4 * MOST_TRAINED, 0), -BLOCK):
            rows = slice(max(end - BLOCK, 0), end)
            values, log_trust = features.of(search.points[rows])
            seen.append((values[log_trust == 0], search.costs[rows][log_trust == 0]))
            if sum(len(costs) for _, costs in seen) >= MOST_TRAINED:
                break
        values, costs = map(np.concatenate, zip(*reversed(seen), strict=True))
        classifier = self.proposal.classifier
        if finite := int(np.count_nonzero(costs < np.inf)):
            # The classifier keeps what it knows, so little news needs few and gentle steps.
            thorough = min(160 + finite // 8, 1000)
            steps = min(thorough, 160 + abs(finite - self._trained_on) // 2 + finite // 75)
            pace, self._trained_on = math.sqrt(steps / thorough), finite
            classifier = classifier.trained(values, costs, search.threshold, steps, self._rng, pace)
        self.proposal = replace(self.proposal, features=features, classifier=classifier)

    def _fit_mixture(self, own: np.ndarray, may_change_coordinates: bool) -> None:
        """Candidates come from a wider mixture, so that it spreads wherever the classifier sees room."""
        dimension, old = own.shape[1], self.proposal.coordinates
        components = int(np.clip(1500 / dimension**2, 1, 12))
        mixture = self.proposal.mixture.widened(1 + WIDENING * min(self.hit_rate / GOOD_HIT_RATE, 1))
        wider = replace(self.proposal, mixture=mixture)
        drawn, log_weights = (
            wider.candidates(max(TRIAL_CANDIDATES, 8 * dimension**2), self._rng),
            wider.log_weights(own),
        )
        # Few hits mean that the places of which the classifier is unsure take up too much.
        sharpness = 0.8 + (self.polytope is None) * max(1 - 2 * self.hit_rate / GOOD_HIT_RATE, 0)
        likely = np.minimum(drawn.log_weights, _log_limit(log_weights, drawn)) + sharpness * drawn.log_chances
        real_share = REAL_SHARE * min(1.0, len(own) / (2 * dimension**2))
        weights = np.append(
            (1 - real_share) * _truncated(likely, dimension * max(3 * components, 6)),
            real_share * _truncated(log_weights, len(own) / 8),
        )
        chances = np.minimum(max(FITTED_POINTS, 3 * dimension**2) * weights, 1.0)
        kept = self._rng.random(len(weights)) < chances
        cube, weights = np.concatenate([drawn.cube, own])[kept], weights[kept] / chances[kept]
        new = self._coordinates_of(own, log_weights) if may_change_coordinates else old
        moved = None if new is old else new.from_cube(cube)[0]
        mixture = mixture.refitted(old.from_cube(cube)[0], weights, components, self._rng, moved)
        self.proposal = replace(self.proposal, coordinates=new, mixture=mixture)
        frame = self._next_features.frame.updated(new.straightened(cube), weights)
        self._next_features = Features(frame, new, self.polytope)

    def _coordinates_of(self, own: np.ndarray, log_weights: np.ndarray) -> Probit:
        """Candidates would not do: they lie as the coordinates curve, and so would confirm any curvature."""
        old = self.proposal.coordinates
        if self.polytope is not None or len(own) < 10 * own.shape[1]:
            return old
        is_small = self.log_volume < math.log(LARGE)
        sheet = sheet_coordinates(own, _truncated(log_weights, len(own) / 3)) if is_small else None
        return sheet or (Probit() if self._is_on_a_sheet else old)


def _log_limit(own_log_weights: np.ndarray, drawn: Candidates) -> float:
    """Weights far above any viable point's belong to places that the classifier only guesses at."""
    return max(own_log_weights.max(initial=-np.inf), float(np.quantile(drawn.log_weights, 0.25))) + math.log(
        3
    )


def _truncated(log_weights: np.ndarray, least: float) -> np.ndarray:
    """Normalised weights, with the largest cut down until they are worth `least` equal ones."""
    if not len(log_weights):
        return log_weights
    descending = np.sort(log_weights)[::-1]
    for rank in np.unique(np.geomspace(1, max(min(least, len(descending)), 1), 12).astype(int)):
        weights = np.exp(np.clip(log_weights - descending[rank - 1], -60, 0))
        if weights.sum() ** 2 >= least * (weights @ weights):
            break
    return weights / weights.sum()
