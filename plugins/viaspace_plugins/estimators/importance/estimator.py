"""The default estimator."""

from viaspace import Estimates, Search, VolumeEstimator


class Importance(VolumeEstimator):
    """Adaptive importance sampling, thinned by a classifier of the viable points (the default)."""

    name = "importance"

    def estimate(self, search: Search) -> Estimates:
        from viaspace_plugins.estimators.importance.rounds import estimates

        return estimates(search)
