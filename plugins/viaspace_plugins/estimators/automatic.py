"""The default estimator, which chooses between the one for cheap costs and the one for dear costs."""

import math
from typing import ClassVar

from viaspace import Estimates, Search, VolumeEstimator
from viaspace_plugins.estimators.bridge.estimator import Bridge
from viaspace_plugins.estimators.importance.estimator import Importance

FEW = 8  # parameters, up to which `importance` is done before a bridge has its first estimate
SEVERAL = 12  # parameters, up to which it needs about a tenth of a bridge's evaluations
CHEAP = 1e-4  # seconds of work, well below what it spends on each evaluation itself
LEAST_BUDGET = 300_000  # of a bridge


class Automatic(VolumeEstimator):
    """`bridge` for many parameters and evaluations known to be cheap, else `importance` (the default)."""

    name = "auto"
    takes_weights: ClassVar[bool] = True

    def chosen(self, dimension: int, work: float, budget: float, is_weighted: bool) -> VolumeEstimator:
        pays = (dimension > FEW and work <= CHEAP) or (dimension > SEVERAL and work < math.inf)
        return Bridge() if is_weighted or (pays and budget >= LEAST_BUDGET) else Importance()

    def estimate(self, search: Search) -> Estimates:
        return self.chosen(search.dimension, math.inf, math.inf, search.is_weighted).estimate(search)
