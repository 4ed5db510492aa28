"""How well predictions match runs that the metamodel has not seen."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from viaspace.errors import UserError
from viaspace.metamodelling.contracts import Direction, accepted_by

MOST_VALUES = 200_000_000


def r_squared(true: np.ndarray, predicted: np.ndarray, weights: ArrayLike | None = None) -> np.ndarray:
    """1 − SSE/SST for each variable (the second axis), summed over runs and any further axes.

    SST is taken about the mean over runs at each time, so the average curve scores 0, however much
    it moves. A variable that is the same in every run has no R², and gets NaN.
    """
    true, predicted = (np.reshape(each, (len(true), (*true.shape, 1)[1], -1)) for each in (true, predicted))
    weights = np.ones(len(true)) if weights is None else np.asarray(weights, float)
    r2 = np.full(true.shape[1], np.nan)
    for variable in range(len(r2)):
        values = true[:, variable]
        total = (weights @ np.square(values - weights @ values / weights.sum())).sum()
        if total > 1e-24 * (weights @ np.square(values)).sum():
            r2[variable] = 1 - (weights @ np.square(values - predicted[:, variable])).sum() / total
    return r2


def ratio_of_sums(parts: np.ndarray, wholes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over independent runs (the first axis), with its standard error."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = parts.sum(axis=0) / wholes.sum(axis=0)
        return ratio, np.linalg.norm(parts - ratio * wholes, axis=0) / wholes.sum(axis=0)


def predictions(estimator: Any, inputs: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, Any]:
    """What an estimator predicts, each run in this shape, and its standard deviations if it has them."""
    inputs, shape = accepted_by(estimator, inputs), (len(inputs), *shape)
    if "return_std" not in inspect.signature(estimator.predict).parameters:
        return np.reshape(estimator.predict(inputs), shape), None
    predicted, deviations = estimator.predict(inputs, return_std=True)
    if deviations.size != predicted.size:  # one for each run
        deviations = np.repeat(deviations, predicted.size // len(inputs))
    return predicted.reshape(shape), deviations.reshape(shape)


def calibrate(held_out: list[tuple[np.ndarray, Any]], coverage: float) -> tuple[np.ndarray, np.ndarray]:
    """From sets of errors and deviations, each cell's `base` and each variable's `factor` for `bounded`.

    This is split conformal prediction: the factor is the quantile of held-out errors, each divided by its
    scale, that a new run's stays under with probability `coverage`. The worst set decides.
    """
    errors, deviations = held_out[-1]
    base = np.sqrt(np.mean(errors**2, axis=0)) * (1.0 if deviations is None else 0.05)
    factors = np.zeros(len(base))
    for errors, deviations in held_out:
        level = min(coverage * (1 + 1 / len(errors)), 1.0)
        for variable, own in enumerate(base):
            scales = own + 1e-150 + (0 if deviations is None else deviations[:, variable])
            needed = np.quantile(np.abs(errors[:, variable]) / scales, level, method="higher")
            factors[variable] = max(factors[variable], needed)
    return base, factors


def bounded(estimator: Any, data: Any, direction: Direction, inputs: np.ndarray) -> list[np.ndarray]:
    """The predictions, and the two ends of their intervals by the calibration that `data` holds."""
    base, factors = (data[f"{direction}_{name}"].values for name in ("base", "factor"))
    if len(inputs) * base.size * 3 > MOST_VALUES:
        raise UserError(
            f"{len(inputs):,} rows would give over {MOST_VALUES:,} values. "
            f"Predict at most {MOST_VALUES // (3 * base.size):,} at a time."
        )
    predicted, deviations = predictions(estimator, inputs, base.shape)
    scales = base if deviations is None else base + deviations
    widths = scales * factors.reshape(-1, *[1] * (base.ndim - 1))
    return [predicted, predicted - widths, predicted + widths]
