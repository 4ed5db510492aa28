"""The default estimator, which chooses between the one for cheap costs and the one for dear costs."""

from typing import ClassVar

from viaspace import Estimates, Search, VolumeEstimator
from viaspace_plugins.estimators.bridge.estimator import Bridge
from viaspace_plugins.estimators.importance.estimator import Importance

FEW = 12  # parameters, in which `importance` needs about a tenth of the evaluations
CHEAP, CHEAP_FOR_MANY = 5e-5, 3e-3  # seconds of work; past the second, minutes do not pay for a bridge


class Automatic(VolumeEstimator):
    """`bridge` where evaluations are known to be cheap, and else `importance` (the default)."""

    name = "auto"
    takes_weights: ClassVar[bool] = True

    def chosen(self, dimension: int, work: float, is_weighted: bool) -> VolumeEstimator:
        is_cheap = work <= (CHEAP if dimension <= FEW else CHEAP_FOR_MANY)
        return Bridge() if is_cheap or is_weighted else Importance()

    def estimate(self, search: Search) -> Estimates:
        return self.chosen(search.dimension, float("inf"), search.is_weighted).estimate(search)
