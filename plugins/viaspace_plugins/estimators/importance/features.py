"""What the classifier is given of a point of the cube."""

from dataclasses import dataclass

import numpy as np

from viaspace_plugins.estimators.importance.coordinates import Probit
from viaspace_plugins.estimators.importance.mixture import Frame
from viaspace_plugins.estimators.importance.polytope import Polytope

REACH = 3.0  # typical radii; points further out are not learnt from
EXTRA_FEATURES = 3


@dataclass(frozen=True)
class Features:
    frame: Frame
    coordinates: Probit
    polytope: Polytope | None

    def of(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whitened coordinates, their radius, and how far a point is beyond the planes, if there are any.

        Also the log of the trust in the classifier there: 0 within its reach, as it sees little beyond.
        """
        white = self.frame.whitened(self.coordinates.straightened(cube))
        dimension, squares = white.shape[1], np.einsum("ij,ij->i", white, white)
        extra = np.zeros((len(cube), EXTRA_FEATURES), np.float32)
        extra[:, 0] = np.sqrt(2 * squares) - np.float32(np.sqrt(2 * dimension))
        if self.polytope is not None and len(gauges := self.polytope.gauges(cube)):
            extra[:, 1] = 4 * np.tanh(2 * (gauges.max(axis=0) - 1))
            extra[:, 2] = 2 * np.log(np.maximum(gauges - 0.8, 0).sum(axis=0) + 0.1)
        log_trust = -10 * np.log(np.maximum(squares / (REACH**2 * (dimension + 3)), 1))
        return np.hstack([white, extra]).clip(-30, 30), log_trust
