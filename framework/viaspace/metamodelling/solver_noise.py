"""Variables that differ between runs only by the solver's error.

That error depends smoothly on the parameters, so a metamodel would learn it, and report it as their effect.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from viaspace.metamodelling.curves import Curves, RunSet

LEAST_SPREAD = 5  # in solver errors, for a variable to depend on the parameters
FAR = 10  # times the median error, beyond which a run has gone another way
USUAL_ERROR = 1e-5  # of a variable's size, where it was not measured: ten times the default tolerance


def spreads(curves: Curves) -> np.ndarray:
    """Each variable's standard deviation between runs, over all times; last, that of any period."""
    of_periods = [] if curves.periods is None else [curves.periods.std()]
    return np.append([np.sqrt(each.var(axis=0).mean()) for each in curves.values.swapaxes(0, 1)], of_periods)


def measured_error(moved: Curves) -> np.ndarray:
    """The `spreads` of what tighter tolerances change. A few runs that they send elsewhere count little."""
    values = moved.with_period().values
    sizes = np.sqrt(np.square(values - np.median(values, axis=0)).mean(axis=2))
    return np.sqrt(np.square(np.minimum(sizes, FAR * np.median(sizes, axis=0))).mean(axis=0))


def without_solver_noise(sets: Sequence[RunSet], errors: np.ndarray | None) -> list[RunSet]:
    """The runs, with each such variable on its mean course. `errors` are in the order of `spreads`."""
    curves = sets[0].curves
    if errors is None:
        sizes = np.abs(curves.values.mean(axis=0)).max(axis=1)
        errors = USUAL_ERROR * np.append(sizes, [] if curves.periods is None else [curves.periods.mean()])
    largest = np.max([spreads(each.curves) for each in sets if len(each.points)], axis=0)
    is_noise = (largest <= LEAST_SPREAD * errors) & (largest > 0)
    variables = np.flatnonzero(is_noise[: len(curves.names)])

    def levelled(own: Curves) -> Curves:
        if len(variables):
            own = replace(own, values=own.values.copy())
            own.values[:, variables] = curves.values[:, variables].mean(axis=0)
        if curves.periods is not None and is_noise[-1]:
            own = replace(own, periods=np.full(len(own), curves.periods.mean()))
        return own

    return [RunSet(points, levelled(own)) for points, own in sets]
