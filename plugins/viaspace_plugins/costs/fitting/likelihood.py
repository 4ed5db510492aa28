"""The likelihood of measurements from several experiments, for a data table or a PEtab problem."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace import SimulationFailed
from viaspace_plugins.costs.experiments import Experiment, Rests, come_to_rest

if TYPE_CHECKING:
    from viaspace import Simulation

Columns = Mapping[str, Any]
Adjusted = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each measurement: the scale and offset that take the simulated value to it, and its σ."""

LOG_BASES = {"linear": 0.0, "log": 1.0, "log10": math.log(10)}
"""What divides the natural logarithm; 0 for no transformation."""


@dataclass(frozen=True)
class Measurements:
    """Columns of equal length."""

    observable: np.ndarray
    condition: np.ndarray
    time: np.ndarray
    value: np.ndarray
    log_base: np.ndarray
    is_laplace: np.ndarray

    def transformed(self, values: np.ndarray) -> np.ndarray:
        """On the scale of the noise. A prediction of nothing is very far off, but keeps the cost finite."""
        if not (logs := self.log_base > 0).any():
            return values
        result = np.array(values, float)
        result[logs] = np.log(np.maximum(values[logs], 1e-30 * self.value[logs])) / self.log_base[logs]
        return result

    @cached_property
    def target(self) -> np.ndarray:
        return self.transformed(self.value)

    @property
    def checksum(self) -> str:
        """Of the values alone, as models of the same data may name and time them differently."""
        return hashlib.sha256(np.sort(self.value.astype(float)).tobytes()).hexdigest()[:16]

    @cached_property
    def constant(self) -> float:
        """The part of twice the negative log-likelihood that no parameter changes."""
        logs = self.log_base > 0
        stretch = 2 * np.log(self.value[logs] * self.log_base[logs]).sum()
        return float(np.where(self.is_laplace, 2 * math.log(2), math.log(2 * math.pi)).sum() + stretch)


@dataclass(frozen=True)
class Series:
    """The measurements of one observable in one experiment."""

    rows: np.ndarray
    names: list[str]
    """What its functions read from the simulation, beside `time`."""
    observable: Callable[[Columns], Any]
    noise: Callable[[Columns], Any] | None = None


@dataclass(frozen=True)
class Applied:
    """A function with its arguments: numbers, or the names of columns."""

    function: Callable[..., Any]
    arguments: list[Any]

    def __call__(self, columns: Columns) -> Any:
        return self.function(*(columns[each] if isinstance(each, str) else each for each in self.arguments))


class Likelihood:
    """As a function, twice the negative log-likelihood at the varied parameters' values.

    `adjust` turns the simulated values into scales, offsets and σ; without it each series has its noise.
    """

    def __init__(
        self,
        measurements: Measurements,
        experiments: list[tuple[Experiment, list[Series]]],
        adjust: Callable[[np.ndarray], Adjusted] | None = None,
    ) -> None:
        self.measurements, self.adjust = measurements, adjust
        self._runs = [_Run(experiment, series, measurements.time) for experiment, series in experiments]

    def __call__(self, values: np.ndarray) -> float:
        return deviance(self.terms(values)) + self.measurements.constant

    def terms(self, values: np.ndarray) -> np.ndarray:
        """The residuals, then the logarithms of σ; see `deviance`."""
        simulated, (scale, offset, sigma) = self.simulated(values)
        data = self.measurements
        residuals = (data.target - data.transformed(scale * simulated + offset)) / sigma
        if data.is_laplace.any():
            residuals = np.where(
                data.is_laplace, np.sign(residuals) * np.sqrt(2 * np.abs(residuals)), residuals
            )
        return np.concatenate([residuals.clip(-1e100, 1e100), np.log(sigma)])

    def simulated(self, values: np.ndarray) -> tuple[np.ndarray, Adjusted]:
        count = len(self.measurements.value)
        simulated, sigma, rests = np.empty(count), np.ones(count), Rests()
        with np.errstate(all="ignore"):
            for run in self._runs:
                course = run.course(values, run.times, rests)
                for series, places in zip(run.series, run.places, strict=True):
                    columns = run.columns(course[places], run.times[places])
                    simulated[series.rows] = series.observable(columns)
                    if series.noise is not None:
                        sigma[series.rows] = series.noise(columns)
            self._require(np.isfinite(simulated), "is not a finite number")
            adjusted = self.adjust(simulated) if self.adjust else (np.ones(count), np.zeros(count), sigma)
        self._require((adjusted[2] > 0) & (adjusted[2] < np.inf), "has a noise that is not a positive number")
        return simulated, adjusted

    def curves(self, values: np.ndarray, points: int = 200) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """For each series over time: its first row, fine times, and the fitted values there."""
        (_, (scale, offset, _)), curves = self.simulated(values), []
        for run in self._runs:
            if not (finite := run.times[(run.times > 0) & (run.times < np.inf)]).size:
                continue
            times = np.union1d(np.linspace(0, finite[-1], points), finite)
            course = run.course(values, times, Rests())
            for series in run.series:
                row = int(series.rows[0])
                shown = times <= self.measurements.time[series.rows].max()
                with np.errstate(all="ignore"):
                    fitted = scale[row] * series.observable(run.columns(course, times)) + offset[row]
                curves.append((row, times[shown], np.broadcast_to(fitted, times.shape)[shown]))
        return curves

    def _require(self, holds: np.ndarray, fault: str) -> None:
        if not holds.all():
            data, row = self.measurements, int(holds.argmin())
            raise SimulationFailed(
                f"The observable '{data.observable[row]}' {fault} at time {data.time[row]:g}."
            )


def deviance(terms: np.ndarray) -> Any:
    """Twice the negative log-likelihood up to a constant, from one row of terms or several."""
    half = terms.shape[-1] // 2
    return (terms[..., :half] ** 2).sum(axis=-1) + 2 * terms[..., half:].sum(axis=-1)


class _Run:
    """One simulation that serves all the series of an experiment."""

    def __init__(self, experiment: Experiment, series: list[Series], times: np.ndarray) -> None:
        self.experiment, self.series = experiment, series
        self.names = list(dict.fromkeys(name for each in series for name in each.names))
        self.times = np.unique(np.concatenate([times[each.rows] for each in series]))
        self.places = [np.searchsorted(self.times, times[each.rows]) for each in series]

    def course(self, values: np.ndarray, times: np.ndarray, rests: Rests) -> np.ndarray:
        return self.experiment.run(values, partial(self._sampled, times), rests)

    def columns(self, course: np.ndarray, times: np.ndarray) -> Columns:
        return {"time": times} | dict(zip(self.names, course.T, strict=True))

    def _sampled(self, times: np.ndarray, simulation: Simulation) -> np.ndarray:
        if times[-1] < np.inf:
            return simulation.sample(times, self.names)
        earlier = [simulation.sample(times[:-1], self.names)] if len(times) > 1 else []
        come_to_rest(simulation)
        return np.vstack([*earlier, [simulation[name] for name in self.names]])
