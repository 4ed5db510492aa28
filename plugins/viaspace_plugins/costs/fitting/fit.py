"""What the two kinds of fit share: the best fit, the threshold, and what a run shows of them."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, FiniteFloat, PrivateAttr

import viaspace
from viaspace.driver import Task
from viaspace.studies import BestFit, Experiment, FitCost, Fitted, Noise, Residuals, Setup
from viaspace_plugins.costs.fitting.likelihood import Likelihood

if TYPE_CHECKING:
    import pandas as pd

    from viaspace.reports import Section
    from viaspace.studies import Calibration

log = logging.getLogger("viaspace")

SAME_FIT = 0.01  # in twice the log-likelihood
BETTER_FIT = 0.5
IMPLAUSIBLE = 1e-3  # the chance of a misfit so large, had the model and the noise been right


class Best(viaspace.Options):
    """The best fit, as a run stores it."""

    value: FiniteFloat = Field(description="Twice its negative log-likelihood.")
    at: dict[str, FiniteFloat] = Field({}, description="The parameters' values there.")
    ranges: list[tuple[float, float]] | None = Field(
        None, description="The box that it is the best of. Without, `value` is taken as given."
    )
    converged: bool = Field(True, description="Whether the search for it came to an end.")
    reference: FiniteFloat | None = Field(
        None, description="The value of a better model's fit, if the cost is measured from that."
    )

    @property
    def level(self) -> float:
        """What the cost is measured from."""
        return self.value if self.reference is None else self.reference


class Fit(FitCost):
    threshold: FiniteFloat = Field(
        1.0, description="By default the χ² quantile at `confidence` for the number of varied parameters."
    )
    confidence: float = Field(0.95, gt=0, lt=1, description="The level of that threshold, and of profiles.")
    starts: int = Field(16, ge=1, le=10_000, description="How many descents seek the best fit at a time.")
    effort: float = Field(8.0, gt=0, description="The limit of that search, as minutes of one core's work.")
    best: Best | None = Field(None, description="The best fit; it is found and stored before sampling.")
    _degrees: int = PrivateAttr(0)  # of the threshold, where it is the default

    @abstractmethod
    def likelihood(self, setup: Setup) -> Likelihood: ...

    @abstractmethod
    def subject(self) -> str:
        """What is fitted, in words."""

    def supplies(self, base: Path) -> dict[str, Any]:
        """Tighter tolerances: residuals are small differences, and the best fit needs their slopes."""
        return {"simulation": {"relative_tolerance": 1e-9, "absolute_tolerance": 1e-14}}

    def resolved(self, setup: Setup) -> Self:
        from scipy.special import chdtri

        if "threshold" in self.model_fields_set and not self._degrees:
            return self
        cost = self.model_copy(update={"threshold": float(chdtri(setup.box.dimension, 1 - self.confidence))})
        cost._degrees = setup.box.dimension
        return cost

    def table(self) -> dict[str, Any]:
        """Without a default threshold, so that it follows the parameters of an edited study."""
        is_default = self._degrees or "threshold" not in self.model_fields_set
        return {key: value for key, value in super().table().items() if key != "threshold" or not is_default}

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        return partial(self.likelihood(setup).compiled().costs, level=self.level)

    def bind_residuals(self, setup: Setup) -> Residuals:
        return self.likelihood(setup).residuals(self.level)

    def experiments(self, setup: Setup) -> list[Experiment]:
        return self.likelihood(setup).experiments

    @property
    def level(self) -> float:
        """What the cost is measured from."""
        return self.best.level if self.best else 0.0

    def rule(self) -> str:
        reason = (
            f" (χ² at {100 * self.confidence:g}% for {self._degrees} parameters)" if self._degrees else ""
        )
        best = f", {self.best.level:.6g}" if self.best else ""
        return (
            f"twice the negative log-likelihood of {self.subject()} is less than "
            f"{self.threshold:.4g}{reason} above that of the best fit{best}"
        )

    def calibrated(self, setup: Setup, calibration: Calibration) -> Self:
        """A stored best fit stands while it keeps its value in the same box, and no start is better."""
        stored, known = self.best, self._starts(setup, calibration)
        if stored and self.known_values(setup) and stored.converged and stored.ranges == _ranges(setup):
            task = Task(partial(self.likelihood(setup).costs, level=stored.value), vectorized=True)
            with calibration.driver(task, "Checking the best fit") as driver:
                excess = driver.map(known).values[:, 0]
            if abs(excess[0]) < SAME_FIT and not (excess < -SAME_FIT).any():
                return self
        cost: Any = self.fitted(setup, calibration).cost
        log.info(
            "The best fit of %s has twice the negative log-likelihood %.6g.", self.subject(), cost.best.value
        )
        return cost

    def fitted(self, setup: Setup, calibration: Calibration, height: float | None = None) -> Fitted:
        import pandas as pd

        from viaspace_plugins.costs.fitting.searching import searched

        box, likelihood, stored = setup.box, self.likelihood(setup), self.best
        known = box.to_cube(box.points_of(self._starts(setup, calibration)))
        found, profiles = searched(
            likelihood, setup, known, self.starts, 60 * self.effort, height, calibration
        )
        if not found.descents:
            raise viaspace.UserError(
                f"No point that was tried gives a likelihood of {self.subject()}, so there is no best fit. "
                f"{_failure(likelihood, box.values_of(box.from_cube(np.full(box.dimension, 0.5))))}"
            )
        points = box.from_cube([each.point for each in found.descents])
        at = dict(zip(box.names, box.values_of(points[0]).tolist(), strict=True))
        if stored and stored.ranges is None:
            best = Best(value=stored.value, at=at)
        else:
            value, reference = found.descents[0].cost, stored and stored.reference
            converged = found.is_complete or found.has_recurred
            best = Best(value=value, at=at, ranges=_ranges(setup), converged=converged, reference=reference)
        rows = [(each.cost / 2, each.origin, each.has_converged) for each in found.descents]
        descents = pd.DataFrame(rows, columns=["negative_log_likelihood", "start", "converged"])
        cost = self.model_copy(update={"best": best})
        return Fitted(cost, descents, points, found.recurrences, found.is_complete, profiles)

    def _starts(self, setup: Setup, calibration: Calibration) -> np.ndarray:
        """Plain values within the box: any stored best fit first, then the model's own and the user's."""
        box, own = setup.box, [setup.own_value(name) for name in setup.box.names]
        values = np.array([*self.known_values(setup), own, *calibration.starts])
        return values[~np.isnan(values).any(axis=1)].clip(*box.values_of([box.low, box.high]))

    def pinned(self) -> Self:
        best = self.best and Best(value=self.best.level, at=self.best.at)
        cost = self.model_copy(update={"best": best, "threshold": self.threshold})
        cost._degrees = 0
        return cost

    def best_fits(self, setup: Setup) -> list[BestFit]:
        if self.best is None:
            return []
        likelihood, value = self.likelihood(setup), self.best.value
        if self.best.ranges is None and (known := self.known_values(setup)):
            value = likelihood(known[0])
        data = likelihood.measurements
        free = int(likelihood.observation.is_felt.sum()) + likelihood.own_parameters
        return [
            BestFit(
                self.subject(), data.checksum, len(data.value), value, self.best.level, self.threshold, free
            )
        ]

    def measured_from(self, setup: Setup, references: Mapping[str, BestFit]) -> Self:
        other = references.get(self.likelihood(setup).measurements.checksum)
        if self.best is None or other is None:
            return self
        best = self.best.model_copy(update={"reference" if self.best.ranges else "value": other.reference})
        cost = self.model_copy(update={"best": best, "threshold": other.threshold})
        cost._degrees = 0
        return cost

    def known_values(self, setup: Setup) -> list[np.ndarray]:
        if self.best is None or not set(setup.box.names) <= set(self.best.at):
            return []
        return [np.array([self.best.at[name] for name in setup.box.names])]

    def tables(self, setup: Setup) -> dict[str, pd.DataFrame]:
        from viaspace_plugins.costs.fitting.tables import fit_tables

        known = self.known_values(setup)
        return fit_tables(self.likelihood(setup), setup.box.names, known[0]) if known else {}

    def noises(self, setup: Setup) -> dict[str, Noise]:
        from viaspace_plugins.costs.fitting.tables import noises_at

        return noises_at(self.likelihood(setup), self.known_values(setup)[0])

    def sections(self, setup: Setup, tables: Mapping[str, pd.DataFrame]) -> list[Section]:
        from viaspace.reports import fit_section

        return [fit_section(tables["fit"], tables["fit_curves"], tables["fit_parameters"])] if tables else []

    def remarks(self, setup: Setup, best_values: np.ndarray) -> list[str]:
        from scipy.special import chdtrc

        if self.best is None or not (known := self.known_values(setup)):
            return []
        likelihood, remarks = self.likelihood(setup), []
        if not self.best.converged:
            remarks.append(
                "The search for the best fit was cut short before its best value recurred. Run the run's "
                "study.toml with a larger cost.effort or explore.budget: the search goes on from there."
            )
        with suppress(viaspace.SimulationFailed):
            if (gain := self.best.value - likelihood(best_values)) > BETTER_FIT:
                remedy = (
                    "so the region is too large. Explore again with --set explore.start=RUN, which starts "
                    "the fit from there."
                    if self.best.ranges
                    else "so the region is measured from the given value, and not from this model's best."
                )
                remarks.append(
                    f"Sampling found a fit that is better by {gain:.3g} than the best fit fixed beforehand, "
                    + remedy
                )
        data = likelihood.measurements
        misfit = float((likelihood.terms(known[0][None])[0, : len(data.value)] ** 2).sum())
        freedom = int((1 + data.is_laplace).sum())  # the most that there can be, so the test is lenient
        if chdtrc(freedom, misfit) < IMPLAUSIBLE:
            remarks.append(
                f"Even the best fit misses {self.subject()}: χ² is {misfit:.4g} for {len(data.value):,} "
                "measurements. Check the model, the ranges and the noise; the report shows the fit."
            )
        return remarks


def _ranges(setup: Setup) -> list[tuple[float, float]]:
    return [each.range for each in setup.box.parameters.values()]


def _failure(likelihood: Likelihood, values: np.ndarray) -> str:
    try:
        likelihood(values)
    except viaspace.SimulationFailed as error:
        return f"In the middle of the box: {error}"
    return "Raise explore.budget or explore.timeout."
