"""Sobol indices of whole trajectories, computed through the classical metamodel."""

import importlib.util
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from viaspace.errors import UserError
from viaspace.metamodelling.restricted_sobol import Function, first_order, indices_within, region_of
from viaspace.metamodelling.swept import Sweep
from viaspace.studies.box import Box

BASE_SAMPLES = 2048
LEAST_KEPT_SHARE = 0.99
KEYS = {"S1": "first_order", "S1_conf": "first_order_error", "ST": "total", "ST_conf": "total_error"}
MOST_TIMES, MOST_COMPONENTS = 32, 12


def require_sobol(sweep: Sweep) -> None:
    """Refuse before anything is fitted."""
    if _is_whole_box(sweep) and importlib.util.find_spec("SALib") is None:
        raise UserError('Sobol indices need SALib. Install it with: pip install "viaspace[sobol]"')


def sobol_indices(
    predict: Callable[[np.ndarray], np.ndarray], sweep: Sweep, variables: np.ndarray, seed: int
) -> dict[str, Any]:
    """Each parameter's share of the variance, summed over time, of each of these variables."""
    box, rng = sweep.box, np.random.default_rng(seed)

    def thinned(cube: np.ndarray) -> np.ndarray:
        parts = (predict(box.from_cube(part)) for part in np.array_split(cube, -(-len(cube) // BASE_SAMPLES)))
        return np.concatenate([part[:, :, :: -(-part.shape[2] // MOST_TIMES)].copy() for part in parts])

    known = box.to_cube(sweep.training.points)
    if _is_whole_box(sweep):
        indices = _of_box(thinned, box, variables, seed)
    elif sweep.independent:
        region = region_of(box.to_cube(sweep.tried), sweep.endings == 0, rng)
        indices = indices_within(thinned, region, known, rng)
        warnings.warn(
            f"The Sobol indices hold within the {sweep.kept_share:.0%} of the box that gave a result. There "
            "the parameters depend on each other, so a first-order index may exceed the total one.",
            stacklevel=1,
        )
    else:
        first = first_order(known, thinned(known))
        indices = np.concatenate([first, np.full_like(first, np.nan)])
        warnings.warn(
            f"The Sobol indices hold among the points of the design '{sweep.settings['design']['use']}'. Its "
            "parameters depend on each other within unknown bounds, so there are no total indices.",
            stacklevel=1,
        )
    indices[:, :, np.setdiff1d(np.arange(indices.shape[2]), variables)] = np.nan
    return {
        f"sobol_{name}": (("parameter", "output"), each)
        for name, each in zip(KEYS.values(), indices, strict=True)
    }


def _is_whole_box(sweep: Sweep) -> bool:
    return sweep.independent and sweep.kept_share >= LEAST_KEPT_SHARE


def _of_box(function: Function, box: Box, variables: np.ndarray, seed: int) -> np.ndarray:
    """The mean of the indices of each variable's principal components, weighted by their variances."""
    from SALib.analyze import sobol as analysis
    from SALib.sample import sobol as sampling

    problem = {"num_vars": box.dimension, "names": box.names, "bounds": [[0, 1]] * box.dimension}
    curves = function(sampling.sample(problem, BASE_SAMPLES, calc_second_order=False, seed=seed))
    indices = np.full((len(KEYS), box.dimension, curves.shape[1]), np.nan)
    for variable in variables:
        centred = curves[:, variable] - curves[:, variable].mean(axis=0)
        variances, axes = (each[..., ::-1] for each in np.linalg.eigh(centred.T @ centred))
        if variances[0] > 1e-20 * np.square(curves[:, variable]).sum():
            count = min(np.sum(variances > 1e-3 * variances.sum()), MOST_COMPONENTS)
            results = [
                analysis.analyze(problem, scores, calc_second_order=False, num_resamples=30, seed=seed + 1)
                for scores in (centred @ axes[:, :count]).T
            ]
            figures = [[result[key] for key in KEYS] for result in results]
            indices[:, :, variable] = np.average(figures, axis=0, weights=variances[:count])
    return indices
