"""A sweep's runs as they would be measured, and as a metamodeller sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from viaspace.errors import UserError, suggestion
from viaspace.metamodelling.contracts import TrainingData
from viaspace.metamodelling.curves import Curves, RunSet, own_name
from viaspace.metamodelling.settings import MetamodelSettings


def training_data(sets: Sequence[RunSet], settings: MetamodelSettings) -> list[TrainingData]:
    """Of the runs to train on, those to test on, and the calibration runs if there are enough."""
    metamodeller, rng = settings.metamodeller(), np.random.default_rng(settings.seed)

    def seen(runs: RunSet) -> TrainingData:
        inputs = metamodeller.view(measured(runs.curves, settings, rng), "inverse")
        return TrainingData(runs.points, inputs, metamodeller.view(runs.curves, "classical"))

    return [seen(runs) for runs in sets if len(runs.points) > 1]


def measured(curves: Curves, settings: MetamodelSettings, rng: np.random.Generator) -> Curves:
    """The measured variables at the measured times, with independent normal noise."""
    curves = curves.of(settings.variables or curves.names)
    if settings.times:
        curves = curves.at(settings.times)
    names = curves.names if curves.periods is None else [*curves.names, own_name("period", curves.names)]
    relative = _by_name(settings.noise, names, "noise")
    absolute = _by_name(settings.absolute_noise, names, "absolute_noise")
    if not (relative.any() or absolute.any()):
        return curves

    def noisy(values: np.ndarray, index: int) -> np.ndarray:
        return values + np.hypot(relative[index] * values, absolute[index]) * rng.standard_normal(
            values.shape
        )

    values = np.empty_like(curves.values)
    for index in range(len(curves.names)):
        values[:, index] = noisy(curves.values[:, index], index)
    if curves.periods is None:
        return replace(curves, values=values)
    if not isinstance(settings.absolute_noise, Mapping):
        absolute[-1] = 0  # it is in the variables' unit, not in time
    return replace(curves, values=values, periods=noisy(curves.periods, -1))


def _by_name(amount: float | Mapping[str, float], names: list[str], key: str) -> np.ndarray:
    if not isinstance(amount, Mapping):
        return np.full(len(names), amount)
    for name in amount:
        if name not in names:
            raise UserError(
                f"metamodel.{key} names '{name}', which is not measured. {suggestion(name, names)}"
            )
    return np.array([amount.get(name, 0.0) for name in names])
