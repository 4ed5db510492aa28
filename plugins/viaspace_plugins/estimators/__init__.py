"""The built-in volume estimators. Each class holds its options, and imports its numerics when it runs."""

import viaspace
from viaspace_plugins.estimators.automatic import Automatic
from viaspace_plugins.estimators.bridge.estimator import Bridge
from viaspace_plugins.estimators.ellipsoid_union import EllipsoidUnion
from viaspace_plugins.estimators.importance.estimator import Importance
from viaspace_plugins.estimators.uniform import Uniform


@viaspace.hookimpl
def viaspace_estimators() -> list[type[viaspace.VolumeEstimator]]:
    return [Automatic, Bridge, Importance, EllipsoidUnion, Uniform]
