"""The first guess of a region's shape, around a single viable point."""

from collections.abc import Generator

import numpy as np

from viaspace import Search
from viaspace.exploration import probit
from viaspace_plugins.estimators.importance.mixture import Frame
from viaspace_plugins.samplers.geometry.probing import axis_boundaries

NEAR = 6.0  # typical radii of the frame


def frame_around(
    search: Search, point: np.ndarray, others: np.ndarray
) -> Generator[np.ndarray, np.ndarray, Frame]:
    """A frame in probit coordinates, from how far the region reaches along each axis.

    It is stretched over those `others` that lie near: a frame that starts too wide misses less.
    """
    low, high = (ends.diagonal() for ends in (yield from axis_boundaries(search, point, refinements=1)))
    chord = np.maximum(high - low, 1e-9)
    loose = chord > 0.99
    sharing = np.where(
        loose, 1.0, np.sqrt(1 + np.count_nonzero(~loose) / 2)
    )  # of the room that each has alone
    middle = (point + ((low + high) / 2 - point) / sharing**2).clip(chord / 8, 1 - chord / 8)
    quartiles = probit((middle + np.outer([-1, 1], chord / 4)).clip(chord / 16, 1 - chord / 16))
    variances = (np.diff(quartiles, axis=0)[0] / 1.35 / sharing) ** 2
    centre, others = probit(middle[None]), probit(others.clip(chord / 16, 1 - chord / 16))
    frame = Frame.of(centre, np.ones(1), variances)
    for _ in range(4):
        near = others[(frame.whitened(others) ** 2).mean(axis=1) < NEAR**2]
        frame = Frame.of(np.concatenate([centre, near]), np.ones(1 + len(near)), variances)
    return frame
