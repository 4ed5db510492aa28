"""Fuzzy c-means, and the classifiers that assign a new run to its clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from viaspace_plugins.metamodels.arrays import Moments, reciprocal, squared_distances

CLASSIFIERS = ("qda", "lda", "naive-bayes")
LEFT_OUT = -1
SMALLEST_CLUSTER = 10


def fuzzy_c_means(points: np.ndarray, count: int, fuzzifier: float, rng: np.random.Generator) -> np.ndarray:
    """The memberships, points × clusters (Bezdek 1981)."""
    # Random memberships start all centres in the bulk; seeding them far apart would spend some on outliers.
    memberships = rng.dirichlet(np.ones(count), len(points))
    for _ in range(500):
        weights = memberships**fuzzifier
        centres = weights.T @ points * reciprocal(weights.sum(axis=0))[:, None]
        distances = squared_distances(points, centres) + np.finfo(float).tiny
        closeness = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (fuzzifier - 1))
        previous, memberships = memberships, closeness / closeness.sum(axis=1, keepdims=True)
        if np.abs(memberships - previous).max() < 1e-4:
            break
    return memberships


def cluster(scores: np.ndarray, count: int, fuzzifier: float, rng: np.random.Generator) -> np.ndarray:
    """Each run's cluster, the largest first. Runs of a cluster too small to model get `LEFT_OUT`."""
    labels = np.zeros(len(scores), int)
    if count > 1 and scores.size:
        labels = fuzzy_c_means(scores, min(count, len(scores)), fuzzifier, rng).argmax(axis=1)
    sizes = np.bincount(labels)
    kept = np.argsort(-sizes, kind="stable")[: np.sum(sizes >= smallest_cluster(scores.shape[1]))]
    if len(kept) < 2:
        return np.zeros(len(scores), int)
    renamed = np.full(len(sizes), LEFT_OUT)
    renamed[kept] = np.arange(len(kept))
    return renamed[labels]


def smallest_cluster(dimensions: int) -> int:
    """The paper's ten runs, and more than a covariance in these dimensions needs."""
    return max(SMALLEST_CLUSTER, dimensions + 2)


@dataclass(frozen=True)
class Discriminant:
    """One Gaussian for each cluster: with its own covariance (QDA), a shared one (LDA) or a diagonal one.

    Unlike scikit-learn's, it is plain arrays and accepts scores that are exactly collinear, as
    predicted ones are whenever there are few parameters.
    """

    means: np.ndarray
    whiteners: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, kind: str) -> "Discriminant":
        unit = reciprocal(Moments.of(scores).spread)
        groups = [scores[labels == label] for label in range(labels.max() + 1)]
        sizes = np.array([len(group) for group in groups])
        means = np.array([group.mean(axis=0) for group in groups])
        centred = [(group - mean) * unit for group, mean in zip(groups, means, strict=True)]
        covariances = np.array([group.T @ group / len(group) for group in centred])
        if kind == "lda":
            covariances[:] = np.average(covariances, axis=0, weights=sizes)
        elif kind == "naive-bayes":
            covariances *= np.eye(scores.shape[1])
        variances, axes = np.linalg.eigh(covariances)
        variances = np.maximum(variances, 1e-10)
        whiteners = unit[:, None] * axes / np.sqrt(variances)[:, None, :]
        return cls(means, whiteners, np.log(sizes) - np.log(variances).sum(axis=1) / 2)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Runs × clusters."""
        distances = [
            np.square((scores - mean) @ whitener).sum(axis=1)
            for mean, whitener in zip(self.means, self.whiteners, strict=True)
        ]
        return softmax(self.log_weights - np.column_stack(distances) / 2, axis=1)
