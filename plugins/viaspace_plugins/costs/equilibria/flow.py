"""A model's rates of change as a function of its state, reduced by its conservation laws.

libRoadRunner's own Jacobian and steady-state solver fail on models with rate rules, and its conserved
moieties need another compiled model. States here are amounts, in which the laws are linear.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from viaspace import Simulation

STEP = 1e-7  # of a finite difference, as a share of the state
RANK_TOLERANCE = 1e-12


class Flow:
    """It moves the simulation's state as it works, and leaves the time and parameters as they are."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation, self._runner = simulation, simulation.runner
        self._compiled: Any = self._runner.model
        self.names = [self._compiled.getStateVectorId(n) for n in range(len(self._runner.getRatesOfChange()))]
        self.sizes = np.ones(len(self.names))
        self.is_signed = np.zeros(len(self.names), bool)
        self.kept = self.free = np.arange(len(self.names))
        self.link = np.eye(len(self.names))
        """The change of every kept state for a change of each free one."""

    def state(self) -> np.ndarray:
        return np.array([self._compiled.getValue(name) for name in self.names])

    def place(self, state: np.ndarray) -> None:
        for name, value in zip(
            self.names, np.where(self.is_signed, state, state.clip(0)).tolist(), strict=True
        ):
            self._compiled.setValue(name, value)

    def units(self) -> np.ndarray:
        """The amount that one unit of each variable stands for: its volume, or 1."""
        state, units = self.state(), []
        for name, amount in zip(self.names, state.tolist(), strict=True):
            self.simulation[name] = 1.0
            units.append(self._compiled.getValue(name))
            self._compiled.setValue(name, amount)
        return np.array(units)

    def rates(self, state: np.ndarray) -> np.ndarray:
        self.place(state)
        return self._runner.getRatesOfChange().copy()

    def linearised(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rates of the free states, and their Jacobian within the conservation laws."""
        rates, jacobian = self._differences(state)
        return rates[self.free], jacobian[self.free] @ self.link

    def reduce(self, course: np.ndarray, observed: Sequence[str]) -> None:
        """Find the scales, the sinks and the conservation laws near the end of a course of amounts."""
        largest = np.abs(course).max(axis=0)
        present = largest[largest > 1e-20 * largest.max()]
        self.sizes = np.where(
            largest > 1e-20 * largest.max(), largest, present.min() if len(present) else 1.0
        )
        self.is_signed = course.min(axis=0) < -1e-4 * self.sizes
        nearby = np.abs(course[-1]) * _shuffles(len(self.names)) + 1e-3 * self.sizes * _shuffles(
            len(self.names)
        )
        nearby *= np.where(self.is_signed, np.sign(course[-1]), 1.0)
        # What no rate reads cannot disturb a steady state, however much of it piles up.
        is_read = self._differences(nearby[0], 1e-2)[1].any(axis=0) | self._is_observed(nearby[0], observed)
        self.kept = np.flatnonzero(is_read)
        directions = self._directions(nearby)[self.kept]
        free, link = _reduced(directions.tobytes(), directions.shape)
        self.free, self.link = self.kept[free], np.zeros((len(self.names), len(free)))
        self.link[self.kept] = link

    def _differences(self, state: np.ndarray, step: float = STEP) -> tuple[np.ndarray, np.ndarray]:
        rates, state = self.rates(state), self.state()
        steps, rows = step * (np.abs(state) + 1e-3 * self.sizes), np.empty((len(state), len(state)))
        for index, (name, value) in enumerate(zip(self.names, state.tolist(), strict=True)):
            self._compiled.setValue(name, value + steps[index])
            rows[index] = self._runner.getRatesOfChange()
            self._compiled.setValue(name, value)
        return rates, (rows - rates).T / steps

    def _is_observed(self, state: np.ndarray, observed: Sequence[str]) -> np.ndarray:
        selections = [self.simulation.model.selection(name) for name in observed]
        self.place(state)
        before, moves = [self._compiled.getValue(each) for each in selections], []
        for name, value in zip(self.names, state.tolist(), strict=True):
            self._compiled.setValue(name, 1.01 * value)
            moves.append([self._compiled.getValue(each) for each in selections] != before)
            self._compiled.setValue(name, value)
        return np.array(moves, bool)

    def _directions(self, nearby: np.ndarray) -> np.ndarray:
        """Columns that span the ways in which the state can move.

        A reaction that is switched off moves nothing. Rate rules have no stoichiometry, and a computed one
        reads as NaN; there the rates at nearby states stand in for it.
        """
        if not self._compiled.getNumRateRules():
            self.place(nearby[0])
            running = np.asarray(self._compiled.getReactionRates()) != 0
            if not running.any():
                return np.zeros((len(self.names), 0))
            named = self._runner.getFullStoichiometryMatrix()
            rows = {name: index for index, name in enumerate(named.rownames)}
            if np.isfinite(matrix := np.array(named)).all():
                return matrix[[rows[name] for name in self.names]][:, running]
        rates = np.array([self.rates(state) for state in nearby])
        return np.ascontiguousarray(rates[np.isfinite(rates).all(axis=1)].T)


@lru_cache(8)
def _shuffles(count: int) -> np.ndarray:
    """Factors that move a state to others in general position."""
    return np.random.default_rng(0).uniform(0.3, 0.95, (2 * count + 4, count))


@lru_cache(64)
def _reduced(directions: bytes, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Independent rows, and the link matrix that gives every row from them."""
    from scipy.linalg import qr, solve_triangular

    matrix = np.frombuffer(directions).reshape(shape)
    if not matrix.any():
        return np.empty(0, int), np.zeros((shape[0], 0))
    lengths = np.linalg.norm(matrix, axis=1)
    lengths[lengths == 0] = 1.0
    triangle, order = qr((matrix / lengths[:, None]).T, mode="r", pivoting=True)
    rank = int((np.abs(np.diag(triangle)) > RANK_TOLERANCE).sum())
    link = np.empty((shape[0], rank))
    link[order] = solve_triangular(triangle[:rank, :rank], triangle[:rank]).T
    link[np.abs(link) < 1e-10] = 0.0
    return order[:rank], link * lengths[:, None] / lengths[order[:rank]]
