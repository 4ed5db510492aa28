"""The solution of one equation under periodic drivers."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from viaspace.identification.equations import Structure


def integrate(
    structure: Structure,
    k: Sequence[float] | np.ndarray,
    K: Sequence[Any] | np.ndarray,
    driver: np.ndarray,
    period: float,
    start: float,
    times: np.ndarray,
) -> np.ndarray:
    """x at `times`, from `start` at the first of them; NaN if the solution runs away.

    `driver` holds y at even steps over one period from time 0, or a row for each driver.
    """
    # libRoadRunner would compile a model for each equation, which takes far longer than this solution.
    from scipy.integrate import ODEintWarning, odeint

    closed = [np.append(each, each[0]) for each in np.atleast_2d(driver)]
    grid = np.linspace(0, period, len(closed[0]))

    def rate(x: np.ndarray, time: float) -> float:
        return structure.rate(x[0], tuple(np.interp(time % period, grid, each) for each in closed), k, K)

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", ODEintWarning)
        try:
            tolerance = 1e-7 * abs(start) + 1e-30
            return odeint(rate, [start], times, rtol=1e-4, atol=tolerance, hmax=period / 8, mxstep=2000)[:, 0]
        except ODEintWarning:
            return np.full(len(times), np.nan)
