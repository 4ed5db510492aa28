"""What `identify` is compared with: PySINDy, and fitting each structure by integration."""

import time
import warnings

import numpy as np
import pysindy
from identify_problems import STRUCTURES, Key, key
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares

from viaspace.identification import Structure, Waveform

TERMS = list(dict.fromkeys(term for structure in STRUCTURES for term in structure.terms))


def sindy(primary: Waveform, driver: Waveform, constants: list[tuple[str, float]] | None) -> Key:
    """The best two-term model that PySINDy's optimisers find, on the smooth curves that viaspace fits.

    The library holds all 37 terms with K at three quantiles of its scale or, given the true `constants`
    by scale, only the polynomials and the fractions with those denominators.
    """
    times, step = primary.times, primary.period * 1e-5
    x, y = primary(times), driver(times)
    slope = (primary(times + step) - primary(times - step)) / (2 * step)
    library = [(term, np.nan) for term in TERMS if not term.has_constant]
    for term in TERMS:
        if term.has_constant and constants is None:
            library += [(term, K) for K in np.quantile(term.scale_of(x, y), [0.1, 0.5, 0.9])]
        library += [(term, K) for scale, K in constants or () if scale == term.scale]
    columns = np.column_stack([term(x, y, K) + 0 * x for term, K in library])
    columns /= np.linalg.norm(columns, axis=0)
    target = slope[:, None] / np.linalg.norm(slope)

    optimisers = [
        pysindy.FROLS(max_iter=2, alpha=1e-10),
        pysindy.SSR(alpha=1e-8, criteria="coefficient_value"),
    ]
    optimisers += [pysindy.STLSQ(threshold=t, alpha=a) for t in (0.1, 0.3, 0.6, 1) for a in (1e-6, 1e-3)]
    supports = set()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for optimiser in optimisers:
            optimiser.fit(columns, target)
            supports |= {tuple(np.flatnonzero(step)) for step in [*optimiser.history_, optimiser.coef_]}
    pairs = [list(support) for support in sorted(supports) if len(support) == 2]
    if not pairs:
        return frozenset()
    best = min(pairs, key=lambda pair: np.linalg.lstsq(columns[:, pair], target)[1].sum())
    return key(Structure(tuple(library[i][0] for i in best)))


def seconds_by_integration(structure: Structure, times: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """The CPU time of one fit with `solve_ivp` and `least_squares`, from one start found by regression."""
    began, driver = time.process_time(), CubicSpline(times, y)
    K = np.array([np.median(term.scale_of(x, y)) for term in structure.terms])
    free = np.array([term.has_constant for term in structure.terms])
    columns = np.column_stack([term(x, y, c) + 0 * x for term, c in zip(structure.terms, K, strict=True)])
    k = np.linalg.lstsq(columns, np.gradient(x, times))[0]

    def escapes(_, state):
        return (state[0] - 1e-3 * x.min()) * (100 * x.max() - state[0])

    escapes.terminal = True

    def residuals(p):
        constants = K.copy()
        constants[free] *= np.exp(p[2:].clip(-10, 10))
        solved = solve_ivp(
            lambda t, state: structure.rate(state, max(driver(t), y.min()), k * p[:2], constants) + 0 * state,
            times[[0, -1]],
            x[:1],
            "LSODA",
            times,
            events=escapes,
            rtol=1e-5,
        )
        return np.pad(solved.y[0], (0, len(x) - solved.y.shape[1]), "edge") - x

    least_squares(residuals, np.r_[1, 1, np.zeros(free.sum())], diff_step=1e-3, max_nfev=30)
    return time.process_time() - began
