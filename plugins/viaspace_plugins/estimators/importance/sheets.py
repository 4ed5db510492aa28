"""Coordinates that follow a thin, curved sheet, as the region of a sloppy model is (Transtrum et al. 2010).

No mixture of a few components covers such a sheet. But each stiff parameter is nearly a quadratic function
of the looser ones, and in what that leaves over, the sheet is flat.
"""

import numpy as np
from scipy.linalg.lapack import dpstrf

from viaspace.studies import effective_size
from viaspace_plugins.estimators.importance.coordinates import Conditional, Curvature, products

MOST_QUADRATIC = 12  # the loosest parameters, whose products are the quadratic terms
THIN = 0.03  # the standard deviation of a stiff parameter, given the looser ones, as a share of its range
FOLLOWS = 0.6  # the same, as a share of its whole standard deviation
CLEAR = 0.8  # the share of the variance that quadratic terms must get below to be kept
ROOM = 5.0  # standard deviations in one unit of the coordinates
LOOSE = 30.0  # a normal this wide is flat across the cube
RIDGES = np.geomspace(1e-7, 1e3, 21)  # as shares of the quadratic terms' largest variance


def sheet_coordinates(cube: np.ndarray, weights: np.ndarray) -> Conditional | None:
    """The coordinates of weighted points, or None if no parameter follows the others closely."""
    dimension, size, weights = cube.shape[1], effective_size(weights), weights / weights.sum()
    centre = weights @ cube
    scaled = (cube - centre) * np.sqrt(weights)[:, None]
    order = dpstrf(scaled.T @ scaled, lower=True, tol=0.0)[1] - 1
    centre, shifted = centre[order], (cube - centre)[:, order]
    terms = products(shifted[:, :MOST_QUADRATIC])
    typical = weights @ terms
    columns = np.hstack([shifted, terms - typical]) * np.sqrt(weights)[:, None]
    moments = columns.T @ columns

    offsets, deviations = np.full(dimension, 0.5), np.full(dimension, LOOSE)
    slopes, curvatures = np.zeros((dimension, dimension)), np.zeros((dimension, terms.shape[1]))
    for index in range(1, dimension):
        count = min(index * (index + 1) // 2, terms.shape[1])
        linear, quadratic, deviation = _regression(moments, index, dimension + np.arange(count), size)
        if 0 < deviation < min(THIN, FOLLOWS * moments[index, index] ** 0.5):
            slopes[index, :index], curvatures[index, :count] = linear, quadratic
            offsets[index] = centre[index] - slopes[index] @ centre - curvatures[index] @ typical
            deviations[index] = ROOM * deviation
    if (deviations == LOOSE).all():
        return None
    return Conditional(order, offsets, slopes, deviations, Curvature(centre[:MOST_QUADRATIC], curvatures))


def _regression(
    moments: np.ndarray, index: int, terms: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Column `index` on the earlier ones and on `terms`, and the standard deviation of what is left.

    The terms get the ridge that generalised cross-validation prefers, so noise gives no curvature.
    """
    rest = np.append(index, terms)
    through_linear = np.linalg.lstsq(moments[:index, :index], moments[:index, rest], rcond=1e-14)[0]
    left = moments[np.ix_(rest, rest)] - moments[rest, :index] @ through_linear
    variances, axes = np.linalg.eigh(left[1:, 1:])
    variances, along = variances.clip(0), left[0, 1:] @ axes
    gains = 1 / (variances + RIDGES[:, None] * variances.max() + 1e-300)
    unexplained = left[0, 0] - (gains * (2 - gains * variances)) @ along**2
    errors = unexplained.clip(0) / np.maximum(1 - (index + 1.4 * gains @ variances) / size, 1e-3) ** 2
    best = errors.argmin() if errors.min() < CLEAR * errors[-1] else -1
    quadratic = axes @ (gains[best] * along)
    return through_linear[:, 0] - through_linear[:, 1:] @ quadratic, quadratic, float(errors[best] ** 0.5)
