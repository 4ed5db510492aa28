"""The likelihood of measurements from several experiments, for a data table or a PEtab problem."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from viaspace import SimulationFailed
from viaspace.studies import Experiment, Residuals
from viaspace_plugins.costs.fitting.measurements import Measurements
from viaspace_plugins.costs.fitting.observation import Applied, Observation
from viaspace_plugins.costs.fitting.scaling import Scaling

if TYPE_CHECKING:
    from viaspace.model import SolverOptions

FARTHEST = 1e100  # in units of σ; the square stays finite
MOST_NUMBERS = 4_000_000  # in one array; a longer batch is taken in pieces


class Fitted(NamedTuple):
    """Each broadcasts to rows × measurements. The scale and offset take a simulated value to the data."""

    simulated: np.ndarray
    scale: Any
    offset: Any
    sigma: np.ndarray


class Likelihood:
    """Each measurement has a formula for what it observes, and one for its σ or else a `Scaling`."""

    def __init__(
        self,
        measurements: Measurements,
        experiments: Sequence[Experiment],
        observed: Sequence[Applied],
        noise: Sequence[Applied] | Scaling,
    ) -> None:
        self.measurements, self._plain, self._observed = measurements, experiments, observed
        self._scaling = noise if isinstance(noise, Scaling) else None
        self._noise = () if isinstance(noise, Scaling) else noise
        self.own_parameters = self._scaling.parameters if self._scaling else 0
        """How many scales, offsets and σ it fits beside the box."""
        self._laplace = np.flatnonzero(measurements.is_laplace)

    def __call__(self, values: np.ndarray) -> float:
        """Twice the negative log-likelihood at one row of values; `SimulationFailed` if there is none."""
        return float(self.residuals().costs(self.terms(values[None], strict=True))[0])

    def residuals(self, level: float = 0.0) -> Residuals:
        """Their cost is twice the negative log-likelihood above `level`."""
        count = len(self.measurements.value)
        return Residuals(self.terms, count, count, self.measurements.constant - level)

    def costs(self, values: np.ndarray, level: float) -> np.ndarray:
        residuals = self.residuals(level)
        if len(values) > (size := max(MOST_NUMBERS // (self.observation.size + residuals.width), 1)):
            return np.concatenate(
                [self.costs(values[at : at + size], level) for at in range(0, len(values), size)]
            )
        return residuals.costs(self.terms(values))

    def terms(self, values: np.ndarray, group: int = 1, strict: bool = False) -> np.ndarray:
        """For each row of values the residuals, then the logarithms of σ."""
        return self.terms_of(self.fitted(values, group, strict))

    @np.errstate(all="ignore")
    def terms_of(self, fitted: Fitted) -> np.ndarray:
        data, (simulated, scale, offset, sigma) = self.measurements, fitted
        terms = np.empty((len(simulated), 2 * len(data.value)))
        residuals, logarithms = terms[:, : len(data.value)], terms[:, len(data.value) :]
        np.divide(data.target - data.transformed(scale * simulated + offset), sigma, out=residuals)
        np.log(sigma, out=logarithms)
        if len(self._laplace):
            misses = residuals[:, self._laplace]
            residuals[:, self._laplace] = np.copysign(np.sqrt(2 * np.abs(misses)), misses)
        if not np.abs(terms).max(initial=0) < FARTHEST:
            terms[~np.isfinite(simulated + logarithms).all(axis=1)] = np.nan
            residuals[:] = residuals.clip(-FARTHEST, FARTHEST)
        return terms

    @np.errstate(all="ignore")
    def fitted_from(self, values: np.ndarray, simulated: np.ndarray) -> Fitted:
        """Given what `observation.simulated` gave for values that differ at most in scales and σ."""
        found, count = self.observation(values, simulated), len(self._observed)
        rest = self._scaling(found) if self._scaling else (1.0, 0.0, found[:, count:])
        return Fitted(found[:, :count], *rest)

    @np.errstate(all="ignore")
    def fitted(self, values: np.ndarray, group: int = 1, strict: bool = False) -> Fitted:
        fitted = self.fitted_from(values, self.observation.simulated(values, group, strict))
        if strict:
            self._require(np.isfinite(fitted.simulated), "is not a finite number")
            self._require(
                (fitted.sigma > 0) & (fitted.sigma < np.inf), "has a noise that is not a positive number"
            )
        return fitted

    def with_solver(self, solver: SolverOptions) -> Likelihood:
        experiments = [
            replace(
                each,
                setup=replace(each.setup, solver=solver),
                before=each.before and replace(each.before, solver=solver),
            )
            for each in self._plain
        ]
        return Likelihood(self.measurements, experiments, self._observed, self._scaling or self._noise)

    def compiled(self) -> Self:
        """With its model compiled now, so that what is wrong with it shows at once."""
        _ = self.observation
        return self

    @cached_property
    def observation(self) -> Observation:
        data, formulas = self.measurements, [*self._observed, *self._noise]
        places, times = (np.resize(each, len(formulas)) for each in (data.experiment, data.time))
        return Observation(self._plain, places, times, formulas)

    @cached_property
    def series(self) -> list[dict[str, list[int]]]:
        """For each experiment, the measurements that lie on one curve, by a label."""
        data, curves = self.measurements, [dict[str, dict[Applied, list[int]]]() for _ in self._plain]
        for row, formula in enumerate(self._observed):
            curves[data.experiment[row]].setdefault(data.observable[row], {}).setdefault(formula, []).append(
                row
            )
        return [
            {
                f"{name} ({number})" if number > 1 else name: rows
                for name, formulas in own.items()
                for number, rows in enumerate(formulas.values(), 1)
            }
            for own in curves
        ]

    @cached_property
    def experiments(self) -> list[Experiment]:
        """With their time spans, observables and measurements."""
        import pandas as pd

        data, shown = self.measurements, []
        scales = self._scales if self._scaling and self._scaling.rescales else None
        for experiment, series in zip(self._plain, self.series, strict=True):
            labels, rows = map(
                list, zip(*((label, row) for label in series for row in series[label]), strict=True)
            )
            times = data.time[rows]
            shown.append(
                replace(
                    experiment,
                    until=float(times.max(initial=0, where=times < np.inf)) or None,
                    observables={label: self._observed[own[0]] for label, own in series.items()},
                    measurements=pd.DataFrame(
                        {"observable": labels, "time": times, "measured": data.value[rows]}
                    ),
                    scales=scales,
                )
            )
        return shown

    def _scales(self, values: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        _, scale, offset, _ = self.fitted(values)
        rows = {name: row for row, name in enumerate(self.measurements.observable)}
        return {name: (scale[:, row], offset[:, row]) for name, row in rows.items()}

    def _require(self, holds: np.ndarray, fault: str) -> None:
        if not holds.all():
            data, row = self.measurements, int(np.atleast_2d(holds).all(axis=0).argmin())
            raise SimulationFailed(
                f"The observable '{data.observable[row]}' {fault} at time {data.time[row]:g}."
            )
