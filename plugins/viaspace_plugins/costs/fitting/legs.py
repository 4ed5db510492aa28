"""A few steps of a fit's descent as one row of a task, with its start and its tolerances."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from viaspace.driver import Driver, Task, answered
from viaspace.exploration import (
    FIRST_RADIUS,
    Descended,
    Descents,
    Squares,
    descended,
    evaluations_a_step,
    pieces,
    stepped,
)
from viaspace.plugins import build
from viaspace.simulation import work_of
from viaspace.studies import Setup
from viaspace_plugins.costs.fitting.first_values import matched_to_data
from viaspace_plugins.costs.fitting.likelihood import Likelihood

T = TypeVar("T")
DIFFERENCE = 2e-6  # of a range; a fit's tolerances are tight, or its runs share their steps
ROUGH, ROUGH_STEPS = {"relative_tolerance": 1e-6, "absolute_tolerance": 1e-9}, 20_000
SLOWER = 2.5  # a descent's time over its counted work, as its batches are small
OWN_SECONDS = 3e-8  # that an evaluation takes beside the solver, for each number that it holds
UNCOUNTED_SECONDS = 1e-3  # of one experiment, on a simulator that does not count its work
ROUGH_GAIN, EXACT_GAIN = 0.01, 3e-4  # in twice the log-likelihood


class Leg(NamedTuple):
    """A request to descend from some points in the unit cube. All else has one entry, or one for each."""

    points: np.ndarray
    steps: Any
    radii: Any = FIRST_RADIUS
    held: Any = -1
    """The parameter that keeps its value, if any."""
    is_rough: Any = False
    """Whether the solver may work at loose tolerances, and give up early."""
    small_gain: Any = 0.0
    """At which a descent ends; by default one that suits the tolerances."""
    draws: Any = 0
    """With any, the start is the best of so many draws around the point, with scales and σ matched to the
    data. The point is their seed."""
    spread: Any = 0.0
    """Their standard deviation; they are reflected at the faces."""
    share: Any = 1.0
    """The chance that a draw moves a parameter."""


def joined(legs: Sequence[Leg]) -> Leg:
    """Legs of single points as one request."""
    return Leg(*map(np.array, zip(*legs, strict=True)))


class Legs:
    def __init__(self, likelihood: Likelihood, setup: Setup) -> None:
        self.box, self._likelihoods = setup.box, [likelihood, likelihood]
        if setup.solver and _shares_steps(setup):
            tolerances = {key: max(getattr(setup.solver, key), each) for key, each in ROUGH.items()}
            rough = setup.solver.model_copy(update=tolerances | {"max_steps": ROUGH_STEPS, "retry": False})
            self._likelihoods[1] = likelihood.with_solver(rough).compiled()
        self.difficulty = int(likelihood.observation.reaches_model.sum())
        self.evaluations_a_step = evaluations_a_step(self.box.dimension)

    def is_rough_enough(self, point: np.ndarray, cost: float) -> bool:
        """Whether the loose tolerances give the exact cost at this point, as far as a profile cares."""
        rough = self._likelihoods[1].costs(self.box.values_of(self.box.from_cube(point[None])), 0)
        return bool(abs(rough[0] - cost) < ROUGH_GAIN / 2)

    def seconds_an_evaluation(self, points: np.ndarray) -> float:
        """What one of a descent takes near these points, by the simulator's count. No clock is read."""
        exact, rough = self._likelihoods
        work = UNCOUNTED_SECONDS * len(exact.series) if rough is exact else 0.0
        if rough is not exact and len(points):
            values = self.box.values_of(self.box.from_cube(points))
            work = work_of(lambda _: rough.terms(values), values[0]) / len(points)
        simulated = evaluations_a_step(self.difficulty) / self.evaluations_a_step
        return SLOWER * (simulated * work + OWN_SECONDS * (exact.observation.size + exact.residuals().width))

    @property
    def task(self) -> Task:
        return Task(self._answers, self.box.dimension + 4, vectorized=True)

    def drive(self, driver: Driver, requests: Generator[Any, Any, T]) -> T:
        """Answer a search through a driver of `task`. A text that it yields is its progress."""

        def reply(request: Any) -> Descended | None:
            if isinstance(request, Leg):
                return descended(driver, request)
            driver.progress.describe(request)
            return None

        return answered(requests, reply)

    def _answers(self, rows: np.ndarray) -> np.ndarray:
        dimension, answers = self.box.dimension, np.empty((len(rows), self.box.dimension + 4))
        for is_rough, likelihood in enumerate(self._likelihoods):
            own = np.flatnonzero(Leg(rows, *rows[:, dimension:].T).is_rough == is_rough)
            squares = Squares(likelihood.residuals(), self.box, DIFFERENCE)
            for piece in pieces(own, dimension, likelihood.observation.size + squares.residuals.width):
                leg = Leg(rows[piece, :dimension], *rows[piece, dimension:].T)
                starts, is_held = self._starts(likelihood, leg), leg.held[:, None] == np.arange(dimension)
                gains = np.where(leg.is_rough, ROUGH_GAIN, EXACT_GAIN)
                gains = np.where(leg.small_gain > 0, leg.small_gain, gains)
                descents = Descents(starts, squares=squares, is_held=is_held, radii=leg.radii)
                descents.spent += leg.draws.astype(int)
                answers[piece] = stepped(descents, leg.steps, gains)
        return answers

    def _starts(self, likelihood: Likelihood, leg: Leg) -> np.ndarray:
        box, starts = self.box, leg.points.copy()
        if not len(fresh := np.flatnonzero(leg.draws)):
            return starts
        draws = [_drawn(starts[row], int(leg.draws[row]), leg.spread[row], leg.share[row]) for row in fresh]
        values, terms = matched_to_data(likelihood, box, box.values_of(box.from_cube(np.vstack(draws))))
        with np.errstate(all="ignore"):
            costs = np.nan_to_num(likelihood.residuals().costs(terms), nan=np.inf)
        ends = np.cumsum(list(map(len, draws)))
        best = [end - len(own) + own.argmin() for own, end in zip(np.split(costs, ends), ends, strict=False)]
        starts[fresh] = box.to_cube(box.points_of(values[best])).clip(0, 1)
        return starts


def _drawn(point: np.ndarray, count: int, spread: float, share: float) -> np.ndarray:
    rng, shape = np.random.default_rng(np.append(point, spread).view(np.uint64)), (count, len(point))
    moved = np.abs(point + spread * rng.normal(size=shape) * (rng.random(shape) < share)) % 2
    return np.minimum(moved, 2 - moved)


def _shares_steps(setup: Setup) -> bool:
    """Whether nearby points get the same solver steps. If not, loose tolerances would drown the slopes."""
    simulator = build("simulator", setup.solver.use if setup.solver else "auto", "simulation")
    return simulator.chosen(setup.require_model()).name == "vector"
