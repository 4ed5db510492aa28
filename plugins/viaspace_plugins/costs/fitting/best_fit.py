"""The search for the best fit: Levenberg–Marquardt descents from many starts in the unit cube."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from viaspace_plugins.costs.fitting.likelihood import deviance

Evaluate = Callable[[np.ndarray], np.ndarray]
"""From points in the cube to their rows of terms, with NaN where an evaluation failed."""

DRAWS_PER_START = 20
ROUNDS_PER_HALVING = 12
FINALISTS = 3
MOST_ROUNDS = 400
DIFFERENCE = 2e-5  # of a range: small beside the curvature, large beside the solver's noise
DAMPINGS = np.array([0.1, 1.0, 10.0])
LONGEST_STEP = 0.25
SMALL_GAIN = 1e-3


@dataclass
class Descent:
    point: np.ndarray
    terms: np.ndarray
    damping: float = 0.0
    jacobian: np.ndarray | None = None
    stalls: int = 0

    @property
    def value(self) -> float:
        return float(deviance(self.terms))

    @property
    def is_over(self) -> bool:
        return self.stalls >= 4

    def probes(self) -> np.ndarray:
        return self.point + np.diag(self._differences())

    def learn(self, terms: np.ndarray) -> None:
        self.jacobian = np.nan_to_num((terms - self.terms).T / self._differences(), nan=0.0)

    def trials(self) -> np.ndarray:
        """Steps at three dampings. With the rows for log σ, the curvature tends to the Fisher information."""
        assert self.jacobian is not None
        half = len(self.terms) // 2
        weights = np.concatenate([self.terms[:half], np.ones(half)])
        gradient = weights @ self.jacobian
        free = ~(((self.point <= 0) & (gradient > 0)) | ((self.point >= 1) & (gradient < 0)))
        trials = np.tile(self.point, (len(DAMPINGS), 1))
        if gradient[free].any():
            left, singular, right = np.linalg.svd(self.jacobian[:, free], full_matrices=False)
            self.damping = self.damping or 1e-4 * singular[0] ** 2
            shrunk = singular / (singular**2 + self.damping * DAMPINGS[:, None])
            steps = -(shrunk * (weights @ left)) @ right
            trials[:, free] += steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
        return trials.clip(0, 1)

    def move(self, trials: np.ndarray, terms: np.ndarray) -> None:
        values = np.nan_to_num(deviance(terms), nan=np.inf)
        best = int(values.argmin())
        gain = self.value - values[best]
        self.stalls = self.stalls + 1 if gain < SMALL_GAIN else 0
        if gain > 0:
            self.point, self.terms, self.jacobian = trials[best], terms[best], None
        self.damping *= DAMPINGS[best] / 2 if gain > 0 else 300

    def _differences(self) -> np.ndarray:
        return np.where(self.point < 0.5, DIFFERENCE, -DIFFERENCE)


def best_fit(
    evaluate: Evaluate, known: np.ndarray, starts: int, budget: float
) -> tuple[Descent | None, bool]:
    """The lowest descent, if any point gave numbers, and whether the search ended within the budget.

    The starts are the best `known` points and the best of some uniform draws. The worse half of the descents
    is dropped again and again, though never one from a known point. The draws never change, so that every
    run of a study measures from the same best fit.
    """
    dimension, round_cost = known.shape[1], known.shape[1] + len(DAMPINGS)
    budget = min(budget, 1e15)
    starts = int(min(starts, max(budget // (40 * round_cost), 1)))
    draws = np.random.default_rng(0).random((int(min(DRAWS_PER_START * starts, budget // 2)), dimension))
    points = np.concatenate([known, draws])
    terms = evaluate(points)
    budget -= len(points)
    values = deviance(terms)
    usable = [index for index in np.argsort(values, kind="stable") if np.isfinite(values[index])]
    trusted = [Descent(points[index], terms[index]) for index in usable if index < len(known)][:FINALISTS]
    others = [Descent(points[index], terms[index]) for index in usable if index >= len(known)][:starts]
    for number in range(1, MOST_ROUNDS + 1):
        going = sorted((each for each in trusted + others if not each.is_over), key=lambda each: each.value)
        if not (affordable := going[: int(min(budget // round_cost, len(going)))]):
            break
        budget -= _round(evaluate, affordable)
        if number % ROUNDS_PER_HALVING == 0:
            others = sorted(others, key=lambda each: each.value)[: max((len(others) + 1) // 2, FINALISTS)]
    best = min(trusted + others, key=lambda each: each.value, default=None)
    return best, best is None or best.is_over


def _round(evaluate: Evaluate, descents: list[Descent]) -> int:
    """One step of each descent, in two batches; gives the number of evaluations."""
    moved = [each for each in descents if each.jacobian is None]
    if moved:
        answers = evaluate(np.concatenate([each.probes() for each in moved]))
        for each, terms in zip(moved, np.split(answers, len(moved)), strict=True):
            each.learn(terms)
    trials = [each.trials() for each in descents]
    answers = evaluate(np.concatenate(trials))
    for each, points, terms in zip(descents, trials, np.split(answers, len(descents)), strict=True):
        each.move(points, terms)
    return len(answers) + len(moved) * len(descents[0].point)
