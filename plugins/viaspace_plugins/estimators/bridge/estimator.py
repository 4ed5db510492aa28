"""The estimator for cheap costs."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from viaspace import Estimates, Search, VolumeEstimator


class Bridge(VolumeEstimator):
    """Bridge sampling between Markov chains and densities that are fitted to them, for cheap costs."""

    name = "bridge"
    asks_for_millions: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = True
    chains: int = Field(256, ge=64, le=65_536, description="The Markov chains of each of two replicates.")

    def expected_evaluations(self, dimension: int, rel_error: float) -> np.ndarray:
        return dimension * np.array([10_000, 150_000]) * max(0.05 / rel_error, (0.05 / rel_error) ** 2)

    def estimate(self, search: Search) -> Estimates:
        from viaspace_plugins.estimators.bridge.rounds import estimates

        return estimates(search, self.chains)
