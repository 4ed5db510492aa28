"""The built-in simulators."""

import viaspace
from viaspace_plugins.simulators.automatic import Automatic
from viaspace_plugins.simulators.reference import RoadRunner
from viaspace_plugins.simulators.vector.simulator import Vector


@viaspace.hookimpl
def viaspace_simulators() -> list[type[viaspace.BatchSimulator]]:
    return [Automatic, RoadRunner, Vector]
