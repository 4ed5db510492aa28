"""Clusters, loadings and sensitivities of fitted estimators, as the report reads them."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from viaspace.metamodelling import Direction, Explanation, TrainingData
from viaspace_plugins.metamodels.arrays import reciprocal
from viaspace_plugins.metamodels.hcplsr import NWayHCPLSR
from viaspace_plugins.metamodels.polynomial import PolynomialHCPLSR

DESCRIBING_FACTORS = 12


def explain_hierarchy(
    estimators: Mapping[Direction, Any], training: TrainingData, test: TrainingData
) -> Explanation:
    inverse, classical = estimators["inverse"], estimators["classical"]
    arrays: Explanation = {
        "cluster": (("run",), inverse.labels_),
        "test_cluster": (("test_run",), inverse.memberships(test.inputs.values).argmax(axis=1)),
    }
    for direction, estimator in estimators.items():
        arrays |= _loadings(direction, estimator)
        if len(estimator.survey_counts_):
            count, side = f"{direction}_count", "parameter" if direction == "inverse" else "output"
            arrays[count] = (count,), estimator.survey_counts_
            arrays[f"{direction}_survey"] = (count, side), estimator.survey_r2_
    return arrays | _sensitivities(classical, len(training.outputs.names))


def explain_local(
    estimators: Mapping[Direction, Any], training: TrainingData, test: TrainingData, clusters: int, seed: int
) -> Explanation:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # few runs just give few clusters
        inverse = NWayHCPLSR(clusters, DESCRIBING_FACTORS, random_state=seed).fit(*training.pair("inverse"))
    classical = NWayHCPLSR(n_components=DESCRIBING_FACTORS).fit(
        *training.pair("classical"), clusters_of=inverse
    )
    arrays = explain_hierarchy({"inverse": inverse, "classical": classical}, training, test)
    for direction, estimator in estimators.items():
        counts, r2 = zip(*sorted(estimator.r2_by_count_), strict=True)
        arrays[f"{direction}_count"] = (f"{direction}_count",), np.array(counts)
        arrays[f"{direction}_survey"] = (f"{direction}_count",), np.array(r2)
    return arrays


def _loadings(direction: Direction, estimator: NWayHCPLSR) -> Explanation:
    if estimator.unfold or isinstance(estimator, PolynomialHCPLSR) or not estimator.n_components_:
        return {}
    model = estimator.global_
    if direction == "inverse":
        side, modes = "input", model.y_weights + model.x_weights
    else:
        side, modes = "output", model.x_weights + model.y_weights
    dimensions = {"parameter": "parameter", "variable": side, "time": f"{side}_time"}
    return {
        f"{direction}_{name}_loadings": ((dimension, f"{direction}_factor"), mode.T)
        for (name, dimension), mode in zip(dimensions.items(), modes, strict=True)
    }


def _sensitivities(estimator: NWayHCPLSR, variables: int) -> Explanation:
    regional = estimator.regional_ if estimator.n_clusters_ > 1 else []
    models, dimensions = [estimator.global_, *regional], ("region", "parameter", "output")
    regions = ["global", *(f"cluster {number}" for number in range(1, len(models)))]
    arrays: Explanation = {"region": (("region",), np.array(regions))}
    if isinstance(estimator, PolynomialHCPLSR):
        unit = reciprocal(estimator.global_.factors.scaling.y[:1])
        main, second = zip(*map(estimator.effects, [None, *range(len(regional))]), strict=True)
        arrays["effect"] = dimensions, unit * _over_time(np.array(main))[:, :, None]
        arrays["interaction"] = (
            ("region", "parameter", "other_parameter"),
            unit * _over_time(np.array(second)),
        )
        return arrays
    scaling = estimator.global_.scaling
    coefficients = np.array(
        [each.coefficients() * scaling.x * reciprocal(scaling.y)[:, None] for each in models]
    )
    by_time = coefficients.reshape(len(models), variables, -1, len(scaling.x)).transpose(0, 2, 3, 1)
    arrays["effect"] = dimensions, _over_time(by_time)
    if not estimator.unfold:
        products = [each.x_weights[0].T @ each.y_weights[0] for each in models]
        arrays["loading_product"] = dimensions, np.array(products)
    return arrays


def _over_time(coefficients: np.ndarray) -> np.ndarray:
    """The root mean square over the second axis, with the sign of the mean: a shifted peak has no mean."""
    return np.copysign(np.sqrt(np.mean(coefficients**2, axis=1)), coefficients.mean(axis=1))
