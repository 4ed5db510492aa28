"""The built-in volume estimators. Each class holds its options, and imports its numerics when it runs."""

import viaspace
from viaspace_plugins.estimators.ellipsoid_union import EllipsoidUnion
from viaspace_plugins.estimators.importance.estimator import Importance
from viaspace_plugins.estimators.uniform import Uniform


@viaspace.hookimpl
def viaspace_estimators() -> list[type[viaspace.VolumeEstimator]]:
    return [Importance, EllipsoidUnion, Uniform]
