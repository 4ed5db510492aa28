"""The default choice of a simulator."""

from viaspace_plugins.simulators.reference import RoadRunner


class Automatic(RoadRunner):
    """The fastest built-in simulator that runs the model."""

    name = "auto"
