"""The contract of a metamodeller."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from viaspace.metamodelling import Direction, Metamodel, MetamodelSettings, Sweep, metamodel, sweep
from viaspace.metamodelling.accuracy import predictions
from viaspace.metamodelling.contracts import DIRECTIONS
from viaspace.metamodelling.training import training_data
from viaspace.testing.trial import MODEL, PARAMETERS, Trial, require, require_repeatable

LEAST_R2 = 0.5  # a straight line does better on this sweep


def learns(trial: Trial) -> None:
    """On a smooth sweep, it predicts held-out runs in both directions with an R² over 0.5."""
    fitted = _fitted(trial)
    for direction in DIRECTIONS:
        r2 = fitted.mean_r2(direction)
        require(r2 > LEAST_R2, f"The {direction} direction has an R² of {r2:.2f}.")


def repeats(trial: Trial) -> None:
    """The same seed gives the same predictions."""
    require_repeatable(lambda: _predicted(trial, _fitted(trial).estimators), "the seed that is given")


def restores(trial: Trial) -> None:
    """What it stores is plain arrays, and gives the same predictions."""
    estimators = _fitted(trial).estimators
    if arrays := trial.component.to_arrays(estimators):
        require(
            not any(np.asarray(each).dtype.hasobject for each in arrays.values()),
            "An array holds Python objects, which would have to be pickled. Store numbers or text.",
        )
        restored = trial.component.from_arrays(arrays)
        require(
            np.allclose(_predicted(trial, estimators), _predicted(trial, restored)),
            "The restored estimators predict other values.",
        )


@cache
def _sweep() -> Sweep:
    settings = {"parameters": PARAMETERS, "sweep": {"runs": 128, "until": 1.0, "points": 10}}
    return sweep(MODEL, workers=1, settings=settings)


def _fitted(trial: Trial) -> Metamodel:
    return metamodel(_sweep(), settings={"metamodel.method": trial.component})


def _predicted(trial: Trial, estimators: Mapping[Direction, Any]) -> np.ndarray:
    test = training_data(
        _sweep().without_solver_noise(), MetamodelSettings.parse({"method": trial.component})
    )[0][1]
    pairs = {direction: test.pair(direction) for direction in DIRECTIONS}
    return np.concatenate(
        [predictions(estimators[to], x, y.shape[1:])[0].ravel() for to, (x, y) in pairs.items()]
    )


CHECKS = (learns, repeats, restores)
