"""The metamodellers as a study names them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

import viaspace
from viaspace.metamodelling import Curves, Direction, Explanation, Metamodeller, TrainingData

Estimators = Mapping[Direction, Any]


class Storable(Metamodeller):
    def to_arrays(self, estimators: Estimators) -> dict[str, np.ndarray]:
        from viaspace_plugins.metamodels.storage import to_arrays

        return to_arrays(dict(estimators))

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> dict[Direction, Any]:
        from viaspace_plugins.metamodels.storage import from_arrays

        return from_arrays(arrays)

    def predictor(self, arrays: Mapping[str, np.ndarray], direction: Direction) -> Any:
        from viaspace_plugins.metamodels.storage import from_arrays

        return from_arrays(arrays, direction)


class Local(Storable):
    """Local ridge regressions on compressed trajectories, tuned by cross-validation. The default."""

    name = "local-ridge"
    partitions: int = Field(3, ge=1, le=64, description="How many sets of local models are averaged.")
    clusters: int = Field(6, ge=1, le=100, description="The clusters that the report describes.")

    def estimator(self, direction: Direction, seed: int) -> Any:
        from viaspace_plugins.metamodels.local_ridge import ClassicalLocalRidge, InverseLocalRidge

        kind = InverseLocalRidge if direction == "inverse" else ClassicalLocalRidge
        return kind(n_partitions=self.partitions, random_state=seed % 2**32)

    def choices(self, estimator: Any) -> dict[str, Any]:
        return estimator.settings_

    def explain(
        self, estimators: Estimators, training: TrainingData, test: TrainingData, seed: int
    ) -> Explanation:
        """Hundreds of overlapping models cannot be read, so a small N-way HC-PLSR describes the same runs."""
        from viaspace_plugins.metamodels.explanation import explain_local

        return explain_local(estimators, training, test, self.clusters, seed % 2**32)


class Global(Storable):
    """One N-way PLS model for each direction."""

    name = "npls"
    inverse_factors: int | None = Field(None, ge=1, le=200, description="By default by cross-validation.")
    classical_factors: int | None = Field(None, ge=1, le=200, description="By default by cross-validation.")

    def estimator(self, direction: Direction, seed: int) -> Any:
        from viaspace_plugins.metamodels.hcplsr import NWayHCPLSR

        return NWayHCPLSR(**self._parameters(direction, seed))

    def view(self, curves: Curves, direction: Direction) -> Curves:
        return curves

    def fit(self, training: TrainingData, seed: int) -> dict[Direction, Any]:
        inverse = self.estimator("inverse", seed).fit(*training.pair("inverse"))
        classical = self.estimator("classical", seed).fit(*training.pair("classical"), clusters_of=inverse)
        return {"inverse": inverse, "classical": classical}

    def choices(self, estimator: Any) -> dict[str, Any]:
        return {
            "clusters": estimator.n_clusters_,
            "global_factors": estimator.n_components_,
            "regional_factors": [len(model) for model in estimator.regional_],
        }

    def explain(
        self, estimators: Estimators, training: TrainingData, test: TrainingData, seed: int
    ) -> Explanation:
        from viaspace_plugins.metamodels.explanation import explain_hierarchy

        return explain_hierarchy(estimators, training, test)

    def _parameters(self, direction: Direction, seed: int) -> dict[str, Any]:
        return {
            "n_clusters": 1,
            "n_components": getattr(self, f"{direction}_factors"),
            "random_state": seed % 2**32,
        }


class NWay(Global):
    """N-way HC-PLSR as Tøndel et al. (2012) publish it: both directions on one fuzzy clustering."""

    name = "nway-hcplsr"
    unfold: ClassVar[bool] = False
    clusters: int | None = Field(None, ge=1, le=100, description="By default chosen by validation, up to 20.")
    classifier: Literal["qda", "lda", "naive-bayes"] = Field(
        "qda", description="What assigns a run to a cluster."
    )
    prediction: Literal["most-probable", "weighted"] = Field(
        "most-probable",
        description="One regional model, or their sum weighted by the clusters' probabilities.",
    )
    cluster_on: Literal["x", "y"] = Field(
        "x", description="The inverse model's X-scores or predicted Y-scores."
    )
    fuzzifier: float = Field(2.0, gt=1, allow_inf_nan=False, description="The exponent of fuzzy c-means.")
    survey: bool = Field(
        True, description="Whether to validate other numbers of clusters than the given one."
    )

    def _parameters(self, direction: Direction, seed: int) -> dict[str, Any]:
        options = self.model_dump(include={"classifier", "prediction", "cluster_on", "fuzzifier", "survey"})
        return (
            super()._parameters(direction, seed)
            | options
            | {"n_clusters": self.clusters, "unfold": self.unfold}
        )


class Unfolded(NWay):
    """Two-way HC-PLSR, with the trajectories laid end to end."""

    name = "unfolded-hcplsr"
    unfold = True


class Aggregated(Unfolded):
    """Two-way HC-PLSR on each variable's lowest and highest value, their times, its mean, and the period."""

    name = "aggregated-hcplsr"

    def view(self, curves: Curves, direction: Direction) -> Curves:
        values, times = curves.values, curves.times
        if curves.periods is None and len(times) > 1:
            mean = np.trapezoid(values, times) / (times[-1] - times[0])
        else:
            mean = values.mean(axis=2)
        features = {
            "lowest": values.min(axis=2),
            "highest": values.max(axis=2),
            "time of lowest": times[values.argmin(axis=2)],
            "time of highest": times[values.argmax(axis=2)],
            "mean": mean,
        }
        names = [f"{name} {feature}" for name in curves.names for feature in features]
        columns = np.stack(list(features.values()), axis=2).reshape(len(curves), -1, 1)
        return Curves(columns, names, np.zeros(1), curves.periods).with_period()


class Polynomial(NWay):
    """Second-order polynomial HC-PLSR of one variable on the N-way clusters; it reports interactions."""

    name = "polynomial-hcplsr"
    variable: str | None = Field(None, description="The variable; by default the first.")
    log_offset: float | None = Field(None, gt=0, description="If given, model log10(variable + this).")

    def estimator(self, direction: Direction, seed: int) -> Any:
        from viaspace_plugins.metamodels.polynomial import PolynomialHCPLSR

        if direction == "inverse":
            return super().estimator(direction, seed)
        return PolynomialHCPLSR(**self._parameters(direction, seed))

    def view(self, curves: Curves, direction: Direction) -> Curves:
        if direction == "inverse":
            return curves
        one = curves.of([self.variable or curves.names[0]])
        if self.log_offset is None:
            return one
        if (lowest := one.values.min()) <= -self.log_offset:
            raise viaspace.UserError(
                f"'{one.names[0]}' falls to {lowest:g}, which has no logarithm. Raise log_offset."
            )
        return replace(one, values=np.log10(one.values + self.log_offset), names=[f"log10 {one.names[0]}"])


@viaspace.hookimpl
def viaspace_metamodellers() -> list[type[Metamodeller]]:
    return [Local, Global, NWay, Unfolded, Aggregated, Polynomial]
