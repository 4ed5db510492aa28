"""How widely a sweep may vary its parameters, by pilot runs."""

from typing import NamedTuple

import numpy as np

from viaspace.driver import Driver
from viaspace.metamodelling.accuracy import predictions, r_squared
from viaspace.metamodelling.contracts import accepted_by
from viaspace.metamodelling.curves import RunSet
from viaspace.metamodelling.recording import Recording
from viaspace.metamodelling.settings import MetamodelSettings
from viaspace.metamodelling.shortfall import GOOD
from viaspace.metamodelling.solver_noise import without_solver_noise

FACTORS = (2.0, 1.5, 1.25, 1.1)  # either side of a constant's own value, the widest first
FIRST_RUNS, RUNS = 192, 512
LEAST_SHARE = 2 / 3  # of the first runs must give a result
HELD_OUT = 0.25


class Range(NamedTuple):
    factor: float
    share: float
    """Of the pilot runs that gave a result."""


def widest_range(driver: Driver, recording: Recording, own: np.ndarray) -> Range:
    """In which most runs give a result that can be predicted. If there is none, the best predicted."""
    points, fruitful = np.random.default_rng(0).uniform(-1, 1, (RUNS, len(own))), dict[Range, float]()
    for factor in FACTORS:
        values = driver.map(own * factor ** points[:FIRST_RUNS]).values
        tried = Range(factor, float(recording.has_result(values).mean()))
        if tried.share >= LEAST_SHARE:
            values = np.vstack([values, driver.map(own * factor ** points[FIRST_RUNS:]).values])
            kept = recording.has_result(values)
            fruitful[tried] = _accuracy(RunSet(points[kept], recording.curves(values[kept])))
            if fruitful[tried] >= GOOD:
                break
    return max(fruitful, key=fruitful.__getitem__, default=tried)


def _accuracy(runs: RunSet) -> float:
    """The R² of the default metamodel, so that the sweep is the same whichever is fitted to it."""
    points, courses = runs.points, without_solver_noise([runs], None)[0].curves.with_period().values
    estimator = MetamodelSettings().metamodeller().estimator("classical", 0)
    count = int(HELD_OUT * len(points))
    estimator.fit(points[count:], accepted_by(estimator, courses[count:]))
    r2 = r_squared(courses[:count], predictions(estimator, points[:count], courses.shape[1:])[0])
    return 1.0 if np.isnan(r2).all() else float(np.nanmean(r2))
