"""From a simulation to the steady state that it settles on, or circles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viaspace_plugins.costs.equilibria.flow import Flow

FIRST_PIECE, MOST_STEPS = 1000, 60_000
CROSSINGS = 10  # of its mean by a state that rings
UNBOUNDED = 1e24  # times the first amounts; a sink that fills at a steady rate stays below it
ROUNDING = 1e-13  # an eigenvalue this far below the largest has no sign
FLAT = 1e-7  # finite differences may leave a zero eigenvalue this large
UNDAMPED = 1e-6  # likewise the damping of a centre
ROUNDS = 4


@dataclass(frozen=True)
class Equilibrium:
    state: np.ndarray
    jacobian: np.ndarray
    times: np.ndarray
    course: np.ndarray
    """The amounts on the way to it."""
    was_reached: bool
    """Whether the simulation itself came to rest there."""

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """Over the largest modulus."""
        eigenvalues = np.linalg.eigvals(self.jacobian)
        return eigenvalues / (np.abs(eigenvalues).max(initial=0.0) or 1.0)

    @property
    def growth(self) -> float:
        """The largest real part of an eigenvalue, from -1 to 1."""
        return float(self.eigenvalues.real.max(initial=-1.0))

    @property
    def is_stable(self) -> bool:
        """Whether every disturbance dies away."""
        return bool(self._decays().all())

    @property
    def holds(self) -> bool:
        """Stable, or reached among a continuum of steady states, as when a substrate is used up."""
        is_neutral = (np.abs(self.eigenvalues) < FLAT) & (np.abs(self.eigenvalues.imag) <= FLAT**2)
        return bool((self._decays() | (is_neutral & self.was_reached)).all())

    def _decays(self) -> np.ndarray:
        return self.eigenvalues.real < -ROUNDING - UNDAMPED * np.abs(self.eigenvalues)


def settle(flow: Flow, horizon: float, observed: Sequence[str] = ()) -> Equilibrium | None:
    """Simulate, and let Newton's method finish. The simulation is left at the steady state.

    Ringing is not waited out. If it circles a stable state, the simulation goes on from that state:
    only forcing or events can then move it again.
    """
    for _ in range(ROUNDS):
        times, course = _follow(flow, horizon)
        is_over = flow.simulation.has_reached(horizon)
        guesses = [course[-1]]
        if _has_run_away(course):
            times, course = times[:10], course[:10]
            guesses, is_over = [course[0]], False
        elif not is_over:
            half = len(times) // 2
            guesses.insert(0, np.average(course[half:], 0, np.gradient(times[half:]) + 1e-300))
        flow.reduce(course, observed)
        with np.errstate(all="ignore"):
            if was_reached := is_over and _is_at_rest(flow, times, course):
                found = (course[-1], flow.linearised(course[-1])[1])
            elif solved := next(filter(None, (_newton(flow, guess) for guess in guesses)), None):
                found = solved
            else:
                return None
        if not np.isfinite(found[1]).all():
            return None
        equilibrium = Equilibrium(*found, times, course, was_reached)
        flow.place(equilibrium.state)
        if is_over or not equilibrium.is_stable or flow.simulation.has_reached(horizon):
            return equilibrium
    return None


def _follow(flow: Flow, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    simulation, size = flow.simulation, FIRST_PIECE
    rows = piece = simulation.steps(horizon, flow.names, size)
    while not simulation.has_reached(horizon) and len(rows) < MOST_STEPS:
        if _has_run_away(rows[:, 1:]) or _rings(piece[:, 1:], np.abs(rows[:, 1:]).max(axis=0)):
            break
        piece = simulation.steps(horizon, flow.names, size := 2 * size)
        rows = np.concatenate([rows, piece[1:]])
    return rows[:, 0], rows[:, 1:] * flow.units()


def _has_run_away(course: np.ndarray) -> bool:
    return bool(np.abs(course[-1]).max() > UNBOUNDED * (np.abs(course[:10]).max() + 1e-6))


def _rings(piece: np.ndarray, largest: np.ndarray) -> bool:
    crossings = np.count_nonzero(np.diff(piece > piece.mean(axis=0), axis=0), axis=0)
    return bool(((crossings >= CROSSINGS) & (np.ptp(piece, axis=0) > 1e-6 * largest)).any())


def _newton(flow: Flow, state: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Damped so that the next step is shorter (Deuflhard's test), and no amount turns negative."""
    for _ in range(60):
        rates, jacobian = flow.linearised(state)
        try:
            correction = -flow.link @ np.linalg.inv(jacobian)
        except np.linalg.LinAlgError:
            return None
        step, scale = correction @ rates, np.abs(state) + 1e-6 * flow.sizes
        if not np.isfinite(step).all() or not np.isfinite(jacobian).all():
            return None
        if np.abs(step / scale).max(initial=0.0) < 1e-6:
            return state + step, jacobian
        falls = ~flow.is_signed & (state + step < -1e-9 * flow.sizes)
        share = min(1.0, (0.99 * state[falls] / -step[falls]).min(initial=1.0))
        length = np.linalg.norm(step / scale)
        while share > 1e-6:
            following = correction @ flow.rates(state + share * step)[flow.free]
            if np.linalg.norm(following / scale) < (1 - share / 4) * length:
                break
            share /= 3
        else:  # rounding has the last word where the Jacobian is nearly singular
            return (state, jacobian) if length < 1e-3 else None
        state = state + share * step
    return None


def _is_at_rest(flow: Flow, times: np.ndarray, course: np.ndarray) -> bool:
    """Whether nothing that matters has changed since a tenth of the time."""
    late = course[max(int(np.searchsorted(times, times[-1] / 10)) - 1, 0) :]
    return bool((np.ptp(late, axis=0) <= 1e-5 * np.abs(late[-1]) + 1e-9 * flow.sizes)[flow.kept].all())
