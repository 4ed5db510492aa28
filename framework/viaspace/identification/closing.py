"""A closed system: equations that work together, refitted to all their signals.

Each equation was fitted under its driver's measured cycle. Joined, they drive each other, and small errors
can grow until the rhythm dies or the system blows up.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from viaspace.errors import UserError
from viaspace.identification.candidate import Candidate
from viaspace.identification.identifier import Verdict
from viaspace.identification.limits import limited
from viaspace.identification.result import Identification
from viaspace.identification.sbml import write_sbml
from viaspace.identification.waveform import noise_law
from viaspace.model import Model, SolverOptions
from viaspace.studies import Setup
from viaspace.studies.box import Box

OPTIONS, OF_ONE_PAIR = 8, 3  # equations of a signal that are tried, and the most with the same drivers
SEARCHES = 3
PHASES = 24  # of a cycle, at which a choice of equations is judged
CYCLES = (1, 2, 6)  # over which the system must repeat the data, in the stages of a refit
MOST_STEPS = 25  # of one stage
CEILING = 10  # times a signal's largest value, beyond which it is slowed while it is fitted
STEP = 1e-4  # of a logarithm, for a difference quotient
LEAST_NOISE = 0.002  # of a signal's spread
FAILED = 1e3  # the residual of a run that gave none
SOLVER = SolverOptions(max_steps=20_000, retry=False)
"""A system that follows the data takes few steps. One that sticks at zero can take millions."""
log = logging.getLogger("viaspace")


@dataclass(frozen=True)
class System:
    equations: list[Candidate]
    loss: float
    """The refit's χ² with its prior, plus the equations' scores."""
    explained: dict[str, float]
    """For each signal, the share of its variance that the system follows."""
    is_within_noise: bool


def systems(result: Identification, names: Sequence[str]) -> Iterator[System]:
    """Refitted systems: that of each signal's best equation, and then other choices that work together."""
    options = [_options(result, name, names) for name in names]
    data, tried = _Data(result, names), {(0,) * len(names)}
    yield _refitted([each[0] for each in options], data)
    log.info("The best equations do not follow the data together; trying others.")
    for choice in _choices(options, data):
        if choice not in tried:
            tried.add(choice)
            yield _refitted([each[index] for each, index in zip(options, choice, strict=True)], data)


def can_simulate(equation: Candidate) -> bool:
    is_fitted = equation.verdict < Verdict.NO_SOLUTION and np.isfinite(equation.k).all()
    return bool(is_fitted and equation.k.all() and not (equation.values[:, 1:] <= 0).any())


def _options(result: Identification, name: str, names: Sequence[str]) -> list[Candidate]:
    leaders = result.leaders(name, list(names), OF_ONE_PAIR)
    usable = [each for each in leaders if can_simulate(each) and each.verdict != Verdict.OUT_OF_RANGE]
    if not usable:
        raise UserError(
            f"No equation of '{name}' can be simulated ({leaders[0].verdict}). Leave it out with --signal."
        )
    return [replace(each, start=result.cycle(name)[1][0]) for each in usable[:OPTIONS]]


class _Data:
    """The measurements of the system's signals, end to end."""

    def __init__(self, result: Identification, names: Sequence[str]) -> None:
        self.result, signals = result, result.signals
        values = signals.values[[signals.index(name) for name in names]]
        self.signal, samples = np.nonzero(np.isfinite(values))
        self.times, self.values = signals.times[samples] - signals.times[0], values[self.signal, samples]
        self.periods, self.cycles = map(np.array, zip(*map(result.cycle, names), strict=True))
        self.noise = np.empty(len(samples))
        for index, cycle in enumerate(self.cycles):
            own = self.signal == index
            level = self.cycle_at(index, self.times[own])
            law = noise_law(self.values[own] - level, level)
            size = np.sqrt(np.mean(((self.values[own] - level) / law) ** 2))
            self.noise[own] = np.maximum(size * law, LEAST_NOISE * cycle.std())

    def cycle_at(self, index: int, times: np.ndarray) -> np.ndarray:
        cycle = self.cycles[index]
        return np.interp(
            times / self.periods[index] * len(cycle), range(len(cycle)), cycle, period=len(cycle)
        )


class _Simulated:
    """Equations on the batch simulator. A row holds their coefficients, and then each signal's start."""

    def __init__(self, equations: Sequence[Candidate], data: _Data) -> None:
        names = dict.fromkeys(each.primary for each in equations)
        ranges = {
            name: (each.min(), CEILING * np.abs(each).max())
            for name, each in zip(names, data.cycles, strict=True)
        }
        written = write_sbml("system", equations, {}, ranges)
        self._species = [written.species[name] for name in names]
        setup = Setup(Model("system", written.sbml), Box({}), solver=SOLVER)
        self._compiled = setup.compiled_for([*written.estimates, *self._species])
        self.values, self.errors = np.array(list(written.estimates.values())).T

    def __call__(self, rows: np.ndarray, times: np.ndarray, group: int = 1) -> np.ndarray:
        """Rows × times × signals."""
        shape = (len(times), len(self._species))
        return self._compiled.evaluate(
            rows, lambda runs: runs.sample(times, self._species), shape, group=group
        )


def _choices(options: list[list[Candidate]], data: _Data) -> list[tuple[int, ...]]:
    """Choices of one equation for each signal, that no single exchange brings closer to two cycles of data.

    One model holds all the equations, and a choice sets the rates of the others to 0.
    """
    simulated = _Simulated([each for own in options for each in own], data)
    owners = [
        (signal, index, place == 0)
        for signal, own in enumerate(options)
        for index, each in enumerate(own)
        for _, place in each.structure.coefficients.values()
    ]
    signal, index, is_rate = np.transpose(owners)
    times = np.linspace(0, 2 * data.periods.max(), 2 * PHASES + 1)
    wanted = np.column_stack([data.cycle_at(i, times) for i in range(len(options))])

    def losses(choices: np.ndarray) -> np.ndarray:
        rows = simulated.values * ((choices[:, signal] == index) | (is_rate == 0))
        courses = simulated(np.column_stack([rows, np.tile(wanted[0], (len(rows), 1))]), times)
        return np.fmin(np.log1p(((courses - wanted) / wanted.std(axis=0)) ** 2).mean(axis=(1, 2)), np.inf)

    counts, rng, found = [len(own) for own in options], np.random.default_rng(0), []
    exchanges = np.array([(i, j) for i, count in enumerate(counts) for j in range(count)])
    for search in range(SEARCHES):
        choice, loss = rng.integers(counts) * (search > 0), np.inf
        while True:
            trials = np.tile(choice, (len(exchanges), 1))
            trials[np.arange(len(trials)), exchanges[:, 0]] = exchanges[:, 1]
            if not (reached := losses(trials)).min() < 0.99 * loss:
                break
            choice, loss = trials[reached.argmin()], reached.min()
        found.append((loss, tuple(choice.tolist())))
    return [choice for _, choice in sorted(found)]


def _refitted(equations: list[Candidate], data: _Data) -> System:
    """Least squares over the logarithm of every coefficient, and each start, in growing stages.

    The data are folded onto one cycle and repeated, so a system that fades or drifts away fits badly.
    """
    simulated, spreads = _Simulated(equations, data), data.cycles.std(axis=1)
    count, relative = len(simulated.values), np.nan_to_num(simulated.errors / simulated.values, nan=1.0)
    # A weak prior holds each coefficient near its own fit where the system's data say little.
    widths = np.append(np.clip(3 * relative, 0.5, 1.5), np.ones(len(equations)))

    def values_of(x: np.ndarray) -> np.ndarray:
        starts = data.cycles[:, 0] + spreads * x[..., count:]
        return np.concatenate([simulated.values * np.exp(x[..., :count]), starts], axis=-1)

    def residuals(xs: np.ndarray, times: np.ndarray) -> np.ndarray:
        """`times` has a row for each repeat of the measurements."""
        distinct, places = np.unique(times, return_inverse=True)
        courses = simulated(values_of(xs), distinct, len(xs))[:, places.reshape(times.shape), data.signal]
        misses = np.nan_to_num((courses - data.values) / data.noise, nan=FAILED).clip(-FAILED, FAILED)
        return np.hstack([misses.reshape(len(xs), -1) / np.sqrt(len(times)), xs / widths])

    def jacobian(x: np.ndarray, times: np.ndarray) -> np.ndarray:
        moved = residuals(x + STEP * np.eye(len(x) + 1, len(x), -1), times)
        return (moved[1:] - moved[0]).T / STEP

    x, periods, bounds = np.zeros(len(widths)), data.periods[data.signal], _bounds(equations, simulated, data)
    for cycles in CYCLES:
        times = data.times % periods + periods * np.arange(cycles)[:, None]
        fit = least_squares(
            lambda x, times: residuals(x[None], times)[0],
            x.clip(*bounds),
            jacobian,
            bounds,
            x_scale=widths,
            ftol=1e-3,
            max_nfev=MOST_STEPS,
            args=(times,),
        )
        x = fit.x
    misses, slopes = residuals(x[None], data.times[None])[0, : len(periods)], jacobian(x, data.times[None])
    mean_square = (fit.fun[: -len(x)] ** 2).sum() / len(periods)
    errors = np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)) * max(mean_square, 1))
    values, refitted, explained = values_of(x), [], {}
    fitted = iter(zip(values[:count], (values * errors)[:count], strict=True))
    for index, each in enumerate(equations):
        own = replace(each, values=each.values.copy(), errors=each.errors.copy(), start=values[count + index])
        for place in each.structure.coefficients.values():
            value, own.errors[place] = next(fitted)
            own.values[place] = np.copysign(value, each.values[place])
        refitted.append(own)
        rows = data.signal == index
        explained[each.primary] = float(
            1 - np.mean((misses * data.noise)[rows] ** 2) / data.values[rows].var()
        )
    return System(refitted, 2 * fit.cost + sum(each.score for each in equations), explained, mean_square < 2)


@np.errstate(divide="ignore")
def _bounds(equations: list[Candidate], simulated: _Simulated, data: _Data) -> np.ndarray:
    """The user's ranges of the coefficients; and a positive signal starts positive."""
    about, limits = data.result.about, []
    signs = {int(number): sign for number, sign in about.get("signs", {}).items()}
    known = data.result.structures
    terms = {
        plain: term
        for before, after in zip(known, limited(known, signs, about.get("ranges", {})), strict=True)
        for plain, term in zip(before.terms, after.terms, strict=True)
    }
    for each in equations:
        for term, values in zip(each.structure.terms, each.values, strict=True):
            for name, value in zip(term.coefficients, values, strict=False):
                limits.append(np.sort(np.maximum(np.sign(value) * np.array(terms[term].limit(name)), 0)))
    lowest = np.where(data.cycles.min(axis=1) > 0, -data.cycles[:, 0] / data.cycles.std(axis=1), -np.inf)
    of_starts = [lowest, np.full(len(lowest), np.inf)]
    return np.hstack([np.log(np.transpose(limits) / simulated.values), of_starts])
