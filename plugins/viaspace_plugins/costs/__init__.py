"""The built-in behaviours."""

import viaspace
from viaspace_plugins.costs.period import Period
from viaspace_plugins.costs.time_course import TimeCourse


@viaspace.hookimpl
def viaspace_costs() -> list[type[viaspace.Cost]]:
    return [Period, TimeCourse]
