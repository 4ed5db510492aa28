"""The built-in simulators."""

import viaspace
from viaspace_plugins.simulators.automatic import Automatic
from viaspace_plugins.simulators.reference import RoadRunner


@viaspace.hookimpl
def viaspace_simulators() -> list[type[viaspace.BatchSimulator]]:
    return [Automatic, RoadRunner]
