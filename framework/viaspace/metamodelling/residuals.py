"""What measurements say about themselves: how noisy they are, and from when a rhythm has settled."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.folding import SAMPLED_RUNS, Folding, patterns
from viaspace.metamodelling.measuring import Noise, Schedule

KNEES = (1e-6, 1e-4, 1e-2, 0.1, 0.3, 1.0, 100.0)
"""Where noise turns from constant to proportional, as shares of a variable's size."""
LEVEL = 1e-3  # of the tests for a transient, a drift, and more noise than was stated
LEAST_FREEDOM = 3
LEAST_CYCLES, MOST_CYCLES = 1.5, 8
SHRINK = 0.75  # from one stretch that is tried to the next
CYCLES_TO_SETTLE = 3  # a drift is taken to go on for so many cycles
FIRST_GUESS = 0.03  # of the relative noise, for a first fit
MOST_RUNS = 64  # of a table, that its noise is estimated from


class Residuals(NamedTuple):
    """For each variable, summed over runs, on the bent scale."""

    squares: np.ndarray
    freedom: np.ndarray
    drift: np.ndarray
    """The largest significant change from one cycle to the next, as a share of the swing."""


def estimated_noise(seen: Curves, runs: Curves, schedule: Schedule, stated: Noise) -> Noise:
    """The stated noise of each variable, unless the measurements clearly have more, or none was stated."""
    seen = seen.rows(slice(MOST_RUNS))
    size = np.nanmean(np.abs(seen.values), axis=(0, 2)) + 1e-150
    fit = (_of_courses if runs.periods is None else _of_cycles)(seen, runs, schedule)
    fits, losses = [fit(knee * size) for knee in KNEES], []
    for knee, each in zip(KNEES, fits, strict=True):
        stretch = np.nanmean(np.log(np.hypot(seen.values, knee * size[:, None])), axis=(0, 2))
        losses.append(fits[0].freedom * (np.log(each.squares / (each.freedom + 1e-9) + 1e-24) + 2 * stretch))
    # Of the laws that fit about equally well, the most proportional one is taken.
    best = (losses <= np.min(losses, axis=0) + 4).argmax(axis=0)
    squares, freedom, drift = np.array(fits)[best, :, np.arange(len(size))].T
    relative = np.sqrt(squares / (freedom + 1e-9))
    absolute = relative * np.take(KNEES, best) * size

    def variance(relative: np.ndarray, absolute: np.ndarray) -> np.ndarray:
        return (relative[:, None] * seen.values) ** 2 + absolute[:, None] ** 2 + 1e-300

    ratio = np.exp(
        np.nanmedian(
            np.log(variance(relative, absolute)) - np.log(variance(stated.relative, stated.absolute)),
            axis=(0, 2),
        ).clip(max=100)
    )
    # Up to a fifth more than was stated may be what the smooth curve misses.
    is_more = (freedom >= LEAST_FREEDOM) & (fdtrc(freedom, 1e6, ratio / 1.2**2) < LEVEL)
    return Noise(
        np.where(is_more, relative, stated.relative),
        np.where(is_more, absolute, stated.absolute),
        np.where(is_more, freedom, np.inf),
        CYCLES_TO_SETTLE * drift,
        stated.of_period,
    )


def settled_start(seen: Curves, runs: Curves, schedule: Schedule) -> tuple[int, bool]:
    """The first time of one run from which it repeats as well as its end does, and whether it still drifts.

    Stretches grow from the end for as long as what they add fits no worse than the rest.
    """
    span, knees = seen.times[-1], 0.1 * np.nanmean(np.abs(seen.values[0]), axis=1) + 1e-150
    folding = _guessed(runs, schedule, knees, FIRST_GUESS)
    typical = np.exp(folding.log_periods[2])

    def stretch(length: float) -> tuple[int, Curves]:
        start = int(np.searchsorted(seen.times, span - length * (1 + 1e-9)))
        times = seen.times[start:] - seen.times[start]
        return start, replace(seen, values=seen.values[:, :, start:], times=times)

    def is_usable(part: Curves) -> bool:
        return bool((np.isfinite(part.values[0]).sum(axis=1) >= 12).all())

    if not is_usable(late := stretch(max(min(span / 2, MOST_CYCLES * typical), 3 * typical))[1]):
        late = seen
    period = 1 / folding.harmonics(late).frequencies[0]
    lengths = [each for each in span * SHRINK ** np.arange(60)[::-1] if each >= LEAST_CYCLES * period]
    usable = [each for each in map(stretch, lengths) if is_usable(each[1])]
    start, before = 0, None
    for first, part in usable:
        now = _residuals(folding, part)
        if before is not None:
            added = np.maximum(now.freedom - before.freedom, 0.5)
            ratios = (now.squares - before.squares) / added / (before.squares / before.freedom + 1e-12)
            chances = fdtrc(added, before.freedom, np.maximum(ratios, 0))
            together = fdtrc(added.sum(), before.freedom.sum(), max(ratios.mean(), 0))
            if min(together, chances.min() * len(chances)) < LEVEL or part.times[-1] > MOST_CYCLES * period:
                break
        start, before = first, now
    return start, before is not None and bool(before.drift.any())


def _guessed(runs: Curves, schedule: Schedule, knees: np.ndarray, relative: np.ndarray | float) -> Folding:
    level = relative + 0 * knees
    return replace(Folding.of(runs, schedule, Noise(level, level * knees, level, 0 * level)), knees=knees)


def _of_cycles(seen: Curves, runs: Curves, schedule: Schedule) -> Callable[[np.ndarray], Residuals]:
    """Around each run's harmonics, with a ridge penalty that suits the noise of a first fit."""
    size = np.nanmean(np.abs(seen.values), axis=(0, 2)) + 1e-150

    def fit(knees: np.ndarray) -> Residuals:
        first = _residuals(_guessed(runs, schedule, knees, FIRST_GUESS), seen)
        return _residuals(_guessed(runs, schedule, knees, np.sqrt(first.squares / first.freedom)), seen)

    if seen.periods is None:
        frequencies = _guessed(runs, schedule, 0.1 * size, FIRST_GUESS).harmonics(seen).frequencies
        seen = replace(seen, periods=1 / frequencies)
    return fit


def _residuals(folding: Folding, seen: Curves) -> Residuals:
    frequencies, coefficients = folding.harmonics(seen)
    bent, result = folding.bent(seen.values), Residuals(*np.zeros((3, len(seen.names))))
    for variables, present in patterns(bent[0]):
        cycles = frequencies[:, None] * seen.times[present]
        basis = folding.basis(2 * np.pi * cycles)
        fitted = coefficients[:, variables] @ basis.mT
        residuals, inverse = bent[:, variables][:, :, present] - fitted, np.linalg.inv(folding.gram(basis))
        hat = inverse @ (basis.mT @ basis)
        used = 2 * np.trace(hat, axis1=1, axis2=2) - (hat * hat.mT).sum(axis=(1, 2)) + 1 / len(seen.names)
        freedom, squares = np.maximum(present.sum() - used, 0.01)[:, None], np.square(residuals).sum(axis=2)
        result.squares[variables], result.freedom[variables] = squares.sum(axis=0), freedom.sum()

        # A drift is a level and a first harmonic that change in proportion to the time.
        trends = basis[:, :, :3] * (cycles - cycles.mean(axis=1, keepdims=True))[:, :, None]
        free = trends - basis @ (inverse @ (basis.mT @ trends))
        moments = residuals @ trends
        rates = moments @ np.linalg.inv(trends.mT @ free + 1e-9 * np.eye(3))
        explained, spare = np.minimum((rates * moments).sum(axis=2), squares), np.maximum(freedom - 3, 0.01)
        chances = fdtrc(3, spare, explained / 3 / ((squares - explained) / spare + 1e-24))
        shares = np.sqrt(np.square(rates) @ [1, 0.5, 0.5]) / (fitted.std(axis=2) + 1e-6)
        drifts = (chances < LEVEL / bent[:, :, 0].size) & (np.ptp(cycles, axis=1, keepdims=True) > 1.2)
        result.drift[variables] = (shares * drifts).max(axis=0)
    return result


def _of_courses(seen: Curves, runs: Curves, schedule: Schedule) -> Callable[[np.ndarray], Residuals]:
    """Around the leading principal components of the sweep's courses at these times."""
    courses = runs.rows(slice(SAMPLED_RUNS)).of(schedule.names).at(schedule.times).values

    def fit(knees: np.ndarray) -> Residuals:
        result = Residuals(*np.zeros((3, len(knees))))
        for index, (knee, present) in enumerate(zip(knees, schedule.present, strict=True)):
            known, own = (np.arcsinh(each[:, index, present] / knee) for each in (courses, seen.values))
            _, sizes, axes = np.linalg.svd(known - known.mean(axis=0), full_matrices=False)
            axes = axes[: min(np.sum(sizes > 1e-5 * sizes[0] + 1e-9), -(-present.sum() // 2))]
            own = own - known.mean(axis=0)
            residuals = own - own @ axes.T @ axes
            # A smooth residual is no noise but a course that the model cannot take, which is to be flagged.
            rough = np.square(np.diff(residuals)).sum() / 2 * present.sum() / max(present.sum() - 1, 1)
            result.squares[index] = min(np.square(residuals).sum(), rough)
            result.freedom[index] = len(own) * (present.sum() - len(axes))
        return result

    return fit
