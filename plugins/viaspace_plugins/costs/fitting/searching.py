"""The search for the best fit and then its profiles, on a calibration's workers."""

import logging
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from viaspace.studies import Calibration, Profiles, Setup
from viaspace_plugins.costs.fitting.best_fit import NEAR, Descent, Found, best_fit, polished
from viaspace_plugins.costs.fitting.legs import ROUGH_GAIN, Leg, Legs
from viaspace_plugins.costs.fitting.likelihood import Likelihood
from viaspace_plugins.costs.fitting.profiles import profiled

log = logging.getLogger("viaspace")

MOST_RESTARTS = 8


def searched(
    likelihood: Likelihood,
    setup: Setup,
    known: np.ndarray,
    width: int,
    seconds: float,
    height: float | None,
    calibration: Calibration,
) -> tuple[Found, Profiles | None]:
    """The best fit from the `known` points of the cube and others, within `seconds` of counted work.

    With a `height` it gives the profiles too.
    """
    legs, rng = Legs(likelihood, setup), np.random.default_rng(calibration.seed)
    with calibration.driver(legs.task, "Finding the best fit", legs.evaluations_a_step) as driver:
        counted = 0

        def allowed(reached: np.ndarray) -> float:
            nonlocal counted, seconds
            each = legs.seconds_an_evaluation(reached)
            seconds, counted = seconds - each * (driver.evaluations - counted), driver.evaluations
            return max(min(calibration.budget - counted, seconds / each), 0) / legs.evaluations_a_step

        def search(starts: np.ndarray) -> Generator[Any, Any, Found]:
            return best_fit(starts.clip(0, 1), width, legs.difficulty, rng, allowed)

        found = legs.drive(driver, search(known))
        if height is None or not found.descents:
            return found, None
        best = found.descents[0].cost / 2
        log.info("The search has reached the negative log-likelihood %.6g. The profiles follow.", best)
        return legs.drive(driver, _with_profiles(legs, found, height, search, rng))


def _with_profiles(
    legs: Legs,
    found: Found,
    height: float,
    search: Callable[[np.ndarray], Generator[Any, Any, Found]],
    rng: np.random.Generator,
) -> Generator[Any, Any, tuple[Found, Profiles]]:
    """A profile that meets a slightly better fit hands it on. One that meets a new optimum restarts all."""
    box = legs.box
    for left in reversed(range(MOST_RESTARTS)):
        best = found.descents[0]
        may_be_rough = legs.is_rough_enough(best.point, best.cost)
        known = [each for each in found.descents if may_be_rough or not each.leg.is_rough]
        points, costs = np.array([each.point for each in known]), np.array([each.cost for each in known])
        floor = best.cost - min(NEAR, height / 2) if left else -np.inf
        profiles = yield from profiled(
            box, points, costs, height, rng, restart_below=floor, may_be_rough=may_be_rough
        )
        lowest, point = profiles.costs.min(), box.to_cube(profiles.points[profiles.costs.argmin()]).clip(0, 1)
        if lowest > best.cost - ROUGH_GAIN / 10:
            break
        descents = [*found.descents, Descent("profile", Leg(point, 0, is_rough=True), lowest)]
        if lowest <= floor:
            again = yield from search(point[None])
            found, descents = again, descents + again.descents
        found = found._replace(descents=(yield from polished(descents)))
        if lowest > floor and found.descents[0].cost > lowest - 2 * ROUGH_GAIN:
            break
    else:
        profiles.is_settled[:] = False
    return found, profiles
