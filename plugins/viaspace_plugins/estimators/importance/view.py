"""What the classifier sees of a point of the cube."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viaspace_plugins.estimators.importance.chart import Probit
from viaspace_plugins.estimators.importance.mixture import Frame
from viaspace_plugins.estimators.importance.polytope import Polytope

REACH = 3.0  # typical radii; points further out are not learnt from
STEEP = 20.0  # how fast the log chance falls beyond a plane
EXTRA_FEATURES = 3


class Sight(NamedTuple):
    features: np.ndarray
    """Whitened coordinates, their radius, and how far a point is beyond the planes, if there are any."""
    is_near: np.ndarray
    log_trust: np.ndarray
    """The classifier has seen little beyond its reach or the planes, so its word counts for less there."""


@dataclass(frozen=True)
class View:
    frame: Frame
    chart: Probit
    polytope: Polytope | None

    def of(self, cube: np.ndarray, caution: float = 0.0) -> Sight:
        """With `caution`, from 0 to 1, the planes count as bounds, and not just as hints."""
        white = self.frame.whitened(self.chart.straightened(cube))
        dimension, squares = white.shape[1], np.einsum("ij,ij->i", white, white)
        remoteness = squares / (REACH**2 * (dimension + 3))
        log_trust = -10 * np.log(np.maximum(remoteness, 1))
        extra = np.zeros((len(cube), EXTRA_FEATURES), np.float32)
        extra[:, 0] = np.sqrt(2 * squares) - np.float32(np.sqrt(2 * dimension))
        if self.polytope is not None and len(gauges := self.polytope.gauges(cube)):
            beyond = gauges.max(axis=0) - 1
            extra[:, 1] = 4 * np.tanh(2 * beyond)
            extra[:, 2] = 2 * np.log(np.maximum(gauges - 0.8, 0).sum(axis=0) + 0.1)
            log_trust -= caution * STEEP * np.maximum(beyond, 0)
        return Sight(np.hstack([white, extra]).clip(-30, 30), remoteness < 1, log_trust)
