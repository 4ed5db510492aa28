"""Sobol indices of whole trajectories, computed by SALib through the classical metamodel."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

from viaspace.errors import UserError
from viaspace.metamodelling.swept import Sweep
from viaspace.studies.box import Box

BASE_SAMPLES = 2048
LEAST_KEPT_SHARE = 0.95
MOST_TIMES, MOST_COMPONENTS = 32, 12


def require_sobol(sweep: Sweep) -> None:
    """Refuse, before anything is fitted, where the indices would mean nothing."""
    if not sweep.independent:
        raise UserError(
            f"Sobol indices need independent parameters, and the design '{sweep.settings['design']['use']}' "
            "has correlated ones. Sweep the whole box, as the design 'sobol' does."
        )
    if sweep.kept_share < LEAST_KEPT_SHARE:
        raise UserError(
            f"Sobol indices need independent parameters, but only {sweep.kept_share:.0%} of the box gave a "
            "result, and within that part they are correlated. Narrow the ranges, or record time courses."
        )
    if importlib.util.find_spec("SALib") is None:
        raise UserError('Sobol indices need SALib. Install it with: pip install "viaspace[sobol]"')


def sobol_indices(
    predict: Callable[[np.ndarray], np.ndarray], box: Box, variables: np.ndarray, seed: int
) -> dict[str, Any]:
    """Each parameter's share of the variance, summed over time, of each of these variables.

    That is the mean of the indices of the variable's principal components, weighted by their variances.
    """
    from SALib.analyze import sobol as analysis
    from SALib.sample import sobol as sampling

    problem = {"num_vars": box.dimension, "names": box.names, "bounds": [[0, 1]] * box.dimension}
    cube = sampling.sample(problem, BASE_SAMPLES, calc_second_order=False, seed=seed)
    parts = (predict(box.from_cube(part)) for part in np.array_split(cube, box.dimension + 2))
    curves = np.concatenate([part[:, :, :: -(-part.shape[2] // MOST_TIMES)].copy() for part in parts])
    keys = {"S1": "first_order", "S1_conf": "first_order_error", "ST": "total", "ST_conf": "total_error"}
    indices = np.full((len(keys), box.dimension, curves.shape[1]), np.nan)
    for variable in variables:
        centred = curves[:, variable] - curves[:, variable].mean(axis=0)
        variances, axes = (each[..., ::-1] for each in np.linalg.eigh(centred.T @ centred))
        if variances[0] > 1e-20 * np.square(curves[:, variable]).sum():
            count = min(np.sum(variances > 1e-3 * variances.sum()), MOST_COMPONENTS)
            results = [
                analysis.analyze(problem, scores, calc_second_order=False, num_resamples=30, seed=seed + 1)
                for scores in (centred @ axes[:, :count]).T
            ]
            figures = [[result[key] for key in keys] for result in results]
            indices[:, :, variable] = np.average(figures, axis=0, weights=variances[:count])
    return {
        f"sobol_{name}": (("parameter", "output"), each)
        for name, each in zip(keys.values(), indices, strict=True)
    }
