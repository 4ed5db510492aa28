"""Parameters from a user's series. Where the stored inverse does not suit one, another is trained for it."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from viaspace.errors import UserError, listing
from viaspace.metamodelling.accuracy import bounded, calibrate, predictions, r_squared
from viaspace.metamodelling.curves import Curves, RunSet
from viaspace.metamodelling.domain import curve_domain, doubts_about_curves
from viaspace.metamodelling.folding import Folding
from viaspace.metamodelling.measuring import Noise, Schedule
from viaspace.metamodelling.resampling import Series, as_trained
from viaspace.metamodelling.settings import MetamodelSettings
from viaspace.metamodelling.trained import Trained
from viaspace.metamodelling.training import measured_data, prepared

MOST_RUNS = (4096, 1024, 1024)  # to train on, to test on and to calibrate on
MOST_TIMES = 400
LONGEST = 12  # typical periods, at the end of a series, that are looked at
MOST_KEPT = 8  # inverses that a metamodel remembers
MOST_NOISE = 0.7  # of the variance of every variable; a rhythm with more is flagged
UNSETTLED = 0.1  # of the swing; a series that may be further from its cycle is flagged
log = logging.getLogger("viaspace")


class Inverse(NamedTuple):
    estimator: Any
    data: xr.Dataset
    """The widths of its intervals, and its domain."""
    folding: Folding | None


class Estimates(NamedTuple):
    points: np.ndarray
    """The estimate and the two ends of its interval × runs × parameters."""
    doubts: list[str]


def inverted(metamodel: Trained, runs: Sequence[Series]) -> Estimates:
    result = Estimates(np.empty((3, len(runs), metamodel.box.dimension)), [""] * len(runs))

    def fill(rows: Sequence[int], estimates: Estimates) -> None:
        result.points[:, rows] = estimates.points
        for row, doubt in zip(rows, estimates.doubts, strict=True):
            result.doubts[row] = doubt

    suited = {row: each for row, series in enumerate(runs) if (each := as_trained(series, metamodel))}
    if suited:
        stored = Inverse(metamodel.predictor("inverse"), metamodel.data, None)
        fill(list(suited), _estimates(metamodel, stored, Curves.joined(list(suited.values()))))
    experiments: dict[Any, list[tuple[int, Schedule, Curves]]] = defaultdict(list)
    with threadpool_limits(1):
        for row, series in enumerate(runs):
            if row not in suited or result.doubts[row]:
                where = f"Run {series.label}" if len(runs) > 1 else "The table"
                schedule, seen, drifts = _usable(series, metamodel, where)
                experiments[schedule.key(), drifts].append((row, schedule, seen))
        for members in experiments.values():
            rows, schedules, parts = zip(*members, strict=True)
            fill(rows, _of_experiment(metamodel, schedules[0], Curves.joined(parts)))
    return result


def _estimates(metamodel: Trained, inverse: Inverse, curves: Curves) -> Estimates:
    inputs = metamodel.metamodeller.view(curves, "inverse").values
    points = bounded(inverse.estimator, inverse.data, "inverse", inputs)
    return Estimates(np.array(points), doubts_about_curves(inverse.data, inputs))


def _usable(series: Series, metamodel: Trained, where: str) -> tuple[Schedule, Curves, bool]:
    """The measurements within the sweep's times, or after the transient; and whether they drift."""
    from viaspace.metamodelling.residuals import settled_start

    wanted = metamodel.settings.get("variables", metamodel.facts["variables"])
    names = [name for name in wanted if np.isfinite(series.values.get(name, np.nan)).any()]
    if not names:
        raise UserError(f"{where} has no value of {listing(wanted)}. Add a column for at least one.")
    times, values = series.times, np.array([series.values[name] for name in names])
    period = series.period(metamodel)
    if period is not None and not period > 0:
        raise UserError(f"{where} has the period {period:g}. Give a positive one, or none.")
    if series.is_phase:
        if period is None:
            raise UserError(
                f"A table of phases needs the '{metamodel.period_name}' of each run. Add that column."
            )
        times = times * period

    def of(kept: np.ndarray) -> tuple[Schedule, Curves]:
        kept = kept[np.isfinite(values[:, kept]).any(axis=0)]
        kept = kept[:: -(-len(kept) // MOST_TIMES)] if len(kept) > MOST_TIMES else kept
        rows = np.flatnonzero(np.isfinite(values[:, kept]).any(axis=1))
        own = values[rows][:, kept]
        clock = times[kept] - (times[kept[0]] if metamodel.facts["align"] else 0)
        schedule = Schedule([names[row] for row in rows], clock, np.isfinite(own), period is not None)
        return schedule, Curves(
            own[None], schedule.names, clock, None if period is None else np.array([period])
        )

    measured = np.isfinite(values).any(axis=0)
    if not metamodel.facts["align"]:
        first, last = metamodel.data["sweep_time"].values[[0, -1]]
        if not (inside := measured & (times >= first) & (times <= last * (1 + 1e-12))).any():
            raise UserError(
                f"{where} has no value from time {first:g} to {last:g}, which the sweep covers. "
                "Check the unit of time, or sweep again with another sweep.until."
            )
        if left := (measured & ~inside).sum():
            log.warning(
                f"{where} has {left} times outside the sweep's {first:g} to {last:g}; they are not used."
            )
        return *of(np.flatnonzero(inside)), False
    typical = metamodel.facts["typical_period"]
    if measured.sum() > 2 and (step := np.diff(times[measured]).min()) > 2 * typical:
        raise UserError(
            f"{where} has times at least {step:g} apart, but the model's period is about {typical:.3g}. "
            "Give the times in the model's unit."
        )
    kept = np.flatnonzero(measured & (times >= times[measured][-1] - LONGEST * typical))
    schedule, seen = of(kept)
    start, drifts = settled_start(seen, metamodel.runs[0].curves, schedule)
    return *of(kept[times[kept] - times[kept[0]] >= schedule.times[start]]), drifts


def _of_experiment(metamodel: Trained, schedule: Schedule, seen: Curves) -> Estimates:
    from viaspace.metamodelling.residuals import estimated_noise

    settings = MetamodelSettings.parse(metamodel.settings, "metamodel")
    measured = settings.variables or metamodel.facts["variables"]
    stated = Noise.stated(settings, schedule.names, measured)
    noise = estimated_noise(seen, metamodel.runs[0].curves, schedule, stated)
    folding = metamodel.facts.get("folding")
    if (
        folding
        and settings.times
        and noise.key() == stated.key()
        and schedule.key() == Schedule.stated(measured, settings.times, True).key()
    ):
        stored = Folding(**{name: np.array(each) for name, each in folding.items()})
        inverse = Inverse(metamodel.predictor("inverse"), metamodel.data, stored)
    else:
        key, known = (schedule.key(), noise.key()), metamodel.other_inverses
        inverse = known[key] = known.pop(key, None) or _trained(metamodel, settings, schedule, noise)
        if len(known) > MOST_KEPT:
            del known[next(iter(known))]
    points, doubts = _estimates(metamodel, inverse, prepared(seen, inverse.folding))
    if np.median(noise.unsettled) > UNSETTLED:
        doubts = ["has not settled on its cycle; give a longer series"] * len(doubts)
    elif stated.is_zero and np.isinf(noise.freedom).all():
        doubts = [each or "too few times to tell the noise; train with metamodel.noise" for each in doubts]
    if inverse.folding is not None:
        # A rhythm of another period, or in another unit of time, is fitted as noise.
        variances = np.nanmean(np.square(noise.deviations(seen.values)), axis=2)
        is_noise = (variances >= MOST_NOISE * np.nanvar(seen.values, axis=2)).all(axis=1)
        for row in np.flatnonzero(is_noise):
            doubts[row] = "no rhythm with a period of the sweep stands above the noise"
    return Estimates(points, doubts)


def _trained(metamodel: Trained, settings: MetamodelSettings, schedule: Schedule, noise: Noise) -> Inverse:
    sets = []
    for (points, curves), most in zip(metamodel.runs, MOST_RUNS, strict=True):
        rows = np.random.default_rng(0).permutation(len(points))[:most] if len(points) > most else slice(None)
        sets.append(RunSet(points[rows], curves.rows(rows)))
    measured, folding = measured_data(sets, settings, schedule, noise)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they were given with the metamodel
        estimator = metamodel.metamodeller.fit_inverse(measured[0], settings.seed)
    shape = (metamodel.box.dimension,)
    tests = [(each.points, *predictions(estimator, each.inputs.values, shape)) for each in measured[1:]]
    base, factors = calibrate([(got - true, spread) for true, got, spread in tests], settings.coverage)
    arrays = {"inverse_base": ("parameter", base), "inverse_factor": ("parameter", factors)}
    log.info(
        f"Trained an inverse for {listing(schedule.names, 6)} at these {len(schedule.times)} times, with "
        f"{np.median(noise.relative):.2%} noise. Its mean R² is {np.nanmean(r_squared(*tests[0][:2])):.3f}."
    )
    data = xr.Dataset(arrays | curve_domain(measured), {"input": measured[0].inputs.names})
    return Inverse(estimator, data, folding)
