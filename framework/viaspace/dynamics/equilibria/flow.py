"""The rates of many runs as a function of their amounts, and where those rates vanish.

libRoadRunner's own steady-state solver fails on models with rate rules, and its conserved moieties need
another compiled model.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viaspace.dynamics.equilibria.conservation import reduction
from viaspace.simulation import Runs

STEP = 1e-7  # of a finite difference, as a share of the state
SMALL = 1e-3  # of a state's size; below it, differences and steps no longer shrink with the state
ROUNDING = 1e-13  # an eigenvalue this far below the largest has no sign
FLAT = 1e-7  # finite differences may leave a zero eigenvalue this large
UNDAMPED = 1e-6  # likewise the damping of a centre
TINY = np.finfo(float).tiny


class Flow(NamedTuple):
    """Runs, with arrays of runs × states. Its calls move the runs' amounts, and leave their time."""

    runs: Runs
    sizes: np.ndarray
    """The largest amount that each state has had, or its scale if it has had none."""
    is_signed: np.ndarray
    """Whether a state may be negative."""
    kept: np.ndarray
    """Whether a state must rest. Anything else may pile up."""
    link: np.ndarray
    """Runs × kept states × free states: how the conservation laws move the ones with the others."""

    @classmethod
    def at(
        cls,
        runs: Runs,
        amounts: np.ndarray,
        sizes: np.ndarray,
        is_signed: np.ndarray,
        observed: Sequence[str] | None,
    ) -> tuple[Flow, np.ndarray, np.ndarray]:
        """The flow, and what it is when `linearised` at these amounts, where it leaves the runs.

        It keeps the states that a rate or an `observed` name reads, or all if those are None.
        """
        runs.place(amounts := _allowed(amounts, is_signed))
        away = np.abs(amounts) + SMALL * sizes
        rates, jacobian = runs.rates(), runs.jacobian(STEP * away)
        flow = cls(runs, sizes, is_signed, *reduction(runs, jacobian, np.copysign(away, amounts), observed))
        runs.place(amounts)
        return flow, *flow._reduced(rates, jacobian)

    @property
    def free(self) -> np.ndarray:
        """The kept states that no conservation law gives from the others."""
        return self.link.diagonal(0, 1, 2) != 0

    def keep(self, which: np.ndarray) -> Flow:
        """The runs in a mask, at least one."""
        return self if which.all() else Flow(self.runs.keep(which), *(each[which] for each in self[1:]))

    def place(self, amounts: np.ndarray) -> np.ndarray:
        """Move the runs as near to these amounts as their signs allow, and say where that is."""
        self.runs.place(amounts := _allowed(amounts, self.is_signed))
        return amounts

    def rates(self, amounts: np.ndarray) -> np.ndarray:
        """Those of the kept states; the others have 0."""
        self.place(amounts)
        return np.where(self.kept, self.runs.rates(), 0.0)

    def linearised(self, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rates of the free states and their Jacobian within the laws, with 0 for the other states."""
        return self._reduced(*linearised(self.runs, self.place(amounts), self.sizes))

    def _reduced(self, rates: np.ndarray, jacobian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        free = self.free
        return np.where(free, rates, 0.0), np.where(free[:, :, None], jacobian, 0.0) @ self.link

    def inverse(self, jacobian: np.ndarray) -> np.ndarray:
        """The change of every kept state for a change in the rate of each free one."""
        return self.link @ inverted(jacobian + ~self.free[:, :, None] * np.eye(jacobian.shape[1]))

    def newton(self, guess: np.ndarray) -> np.ndarray:
        """Steady states near `guess`, or NaN.

        A step is damped until the next one is shorter (Deuflhard's test), and no amount turns negative.
        """
        found, rows, flow, amounts = np.full(guess.shape, np.nan), np.arange(len(guess)), self, guess
        for _ in range(60):
            rates, jacobian = flow.linearised(amounts)
            inverse, scale = flow.inverse(jacobian), np.abs(amounts) + 1e-6 * flow.sizes
            step = -applied(inverse, rates)
            length = np.abs(step / scale).max(axis=1)
            has_converged, goes_on = length < 1e-6, (length >= 1e-6) & (length < np.inf)
            found[rows[has_converged]] = (amounts + step)[has_converged]
            if not goes_on.any():
                break
            share = flow._damping(amounts, step, inverse / scale[:, :, None], scale, goes_on)
            # Rounding has the last word where the Jacobian is nearly singular.
            is_stuck = goes_on & (share == 0) & (length < 1e-3)
            found[rows[is_stuck]] = amounts[is_stuck]
            if not (goes_on := share > 0).any():
                break
            rows, flow, amounts = (
                rows[goes_on],
                flow.keep(goes_on),
                (amounts + share[:, None] * step)[goes_on],
            )
        return found

    def _damping(
        self, amounts: np.ndarray, step: np.ndarray, inverse: np.ndarray, scale: np.ndarray, asked: np.ndarray
    ) -> np.ndarray:
        """The share of each step to take, or 0."""
        falls = ~self.is_signed & (amounts + step < -1e-9 * self.sizes)
        share = np.where(falls, -0.99 * amounts / step, 1.0).min(axis=1)
        length, taken = ((step / scale) ** 2).sum(axis=1), np.zeros(len(step))
        while (asked := asked & (share > 1e-6)).any():
            rates = self.keep(asked).rates((amounts + share[:, None] * step)[asked])
            following = (applied(inverse[asked], rates) ** 2).sum(axis=1)
            taken[asked] = share[asked] * (following < ((1 - share / 4) ** 2 * length)[asked])
            asked, share = asked & (taken == 0), share / 3
        return taken


class Stability(NamedTuple):
    growth: np.ndarray
    """The largest real part of an eigenvalue over the largest modulus, or 0 if none is positive."""
    is_stable: np.ndarray
    """Whether every disturbance dies away."""
    is_neutral_or_stable: np.ndarray
    """The same, but for those that lead to another of a continuum of steady states."""

    @classmethod
    def of(cls, jacobian: np.ndarray, free: np.ndarray) -> Stability:
        """From finite Jacobians that `Flow.linearised` gave."""
        eigenvalues = np.linalg.eigvals(jacobian)
        moduli = np.hypot(eigenvalues.real, eigenvalues.imag)
        largest = np.maximum(moduli.max(axis=1, keepdims=True), TINY)
        real, moduli = eigenvalues.real / largest, moduli / largest
        decays = real < -ROUNDING - UNDAMPED * moduli
        is_neutral = (moduli < FLAT) & (np.abs(eigenvalues.imag) <= FLAT**2 * largest)
        return cls(
            real.max(axis=1, initial=0.0),
            decays.sum(axis=1) == free.sum(axis=1),
            (decays | is_neutral).all(axis=1),
        )


def linearised(runs: Runs, amounts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rates and the Jacobian of runs that stand at `amounts`."""
    return runs.rates(), runs.jacobian(STEP * (np.abs(amounts) + SMALL * sizes))


def _allowed(amounts: np.ndarray, is_signed: np.ndarray) -> np.ndarray:
    return np.where(is_signed | (amounts > 0), amounts, 0.0)


def applied(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[:, :, None])[:, :, 0]


def inverted(matrices: np.ndarray) -> np.ndarray:
    """NaN for a singular one."""
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:  # it does not say which
        is_singular = (np.linalg.slogdet(matrices).sign == 0)[:, None, None]
        inverses = np.linalg.inv(np.where(is_singular, np.eye(matrices.shape[1]), matrices))
        return np.where(is_singular, np.nan, inverses)
