"""What a round draws from. Points come and go in the cube."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viaspace_plugins.estimators.importance.classifier import Classifier
from viaspace_plugins.estimators.importance.coordinates import Probit
from viaspace_plugins.estimators.importance.features import Features
from viaspace_plugins.estimators.importance.mixture import Mixture
from viaspace_plugins.estimators.importance.thinning import Thinning

CHUNK = 800  # candidates at a time, so that they stay in the processor's cache
ONE_AXIS = 0.3  # the share of moves along a single coordinate, which let a loose parameter cross its range
FURTHEST = 7.0  # coordinate that a move may reach; beyond it they cannot be told apart in the cube


class Candidates(NamedTuple):
    cube: np.ndarray
    log_weights: np.ndarray
    """The uniform density over the mixture's."""
    log_chances: np.ndarray


@dataclass(frozen=True)
class Proposal:
    """For one part of the region: a mixture to draw candidates from, and a classifier to thin them."""

    coordinates: Probit
    mixture: Mixture
    features: Features
    classifier: Classifier
    thinning: Thinning

    def candidates(self, count: int, rng: np.random.Generator) -> Candidates:
        parts = []
        for first in range(0, count, CHUNK):
            points, log_density = self.mixture.draw(min(CHUNK, count - first), rng)
            cube, log_uniform = self.coordinates.to_cube(points)
            parts.append((cube, log_uniform - log_density, self._log_chances(cube)))
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))

    def draw(self, candidates: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """The candidates that are kept, systematically, and the relative variance of how many those are."""
        kept, squares = [], 0.0
        total = offset = rng.random()
        for first in range(0, candidates, CHUNK):
            cube, log_weights, log_chances = self.candidates(min(CHUNK, candidates - first), rng)
            chances = self.thinning.keeping(log_weights, log_chances)
            sums = total + np.cumsum(chances)
            kept.append(cube[np.diff(np.floor(sums), prepend=math.floor(total)) > 0])
            total, squares = sums[-1], squares + chances @ chances
        return np.concatenate(kept), squares / (total - offset) ** 2 - 1 / candidates

    def log_weights(self, cube: np.ndarray) -> np.ndarray:
        """Of candidates."""
        points, log_uniform = self.coordinates.from_cube(cube)
        return log_uniform - self.mixture.log_density(points)

    def log_rate(self, cube: np.ndarray) -> np.ndarray:
        """The log density of kept points for each candidate, over the uniform density."""
        log_weights = self.log_weights(cube)
        return np.log(self.thinning.keeping(log_weights, self._log_chances(cube))) - log_weights

    def moves(self, cube: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Trial points in the shape of a component, and which of them Metropolis's rule takes if viable."""
        (count, dimension), mixture = cube.shape, self.mixture
        points, before = self.coordinates.from_cube(cube)
        root = mixture.roots[rng.choice(len(mixture.shares), p=mixture.shares / mixture.shares.sum())]
        steps = rng.normal(size=cube.shape) @ root.T @ mixture.frame.root * (2 / math.sqrt(dimension))
        single = np.flatnonzero(rng.random(count) < ONE_AXIS)
        axes, alone = (
            rng.integers(dimension, size=len(single)),
            1 / np.linalg.norm(mixture.frame.inverse, axis=0),
        )
        steps[single] = 0
        steps[single, axes] = 3 * alone[axes] * rng.normal(size=len(single))
        moved = points + steps * np.exp(rng.uniform(-1.5, 0.5, (count, 1)))
        trials, after = self.coordinates.to_cube(moved.clip(-FURTHEST, FURTHEST))
        is_near = np.maximum(np.abs(points), np.abs(moved)).max(axis=1) < FURTHEST
        return trials, is_near & (before - after < rng.exponential(size=count))

    def _log_chances(self, cube: np.ndarray) -> np.ndarray:
        features, log_trust = self.features.of(cube)
        return self.classifier.log_chances(features) + log_trust


@dataclass(frozen=True)
class Design:
    """The proposals of one round, how many candidates each drew, and their shares of the volume."""

    proposals: list[Proposal]
    candidates: list[int]
    shares: np.ndarray

    def log_weights(self, cube: np.ndarray) -> np.ndarray:
        """A point is weighed against the draws of all proposals, so overlaps do no harm."""
        pairs = zip(self.proposals, self.candidates, strict=True)
        return -np.logaddexp.reduce([each.log_rate(cube) + math.log(count) for each, count in pairs], axis=0)

    def moves(self, cube: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Those of one proposal, chosen wherever the points are, so that the moves stay reversible."""
        return self.proposals[rng.choice(len(self.shares), p=self.shares)].moves(cube, rng)
