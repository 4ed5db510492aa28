"""The built-in behaviours."""

import viaspace
from viaspace_plugins.costs.all_of import AllOf
from viaspace_plugins.costs.equilibria.bistability import Bistability
from viaspace_plugins.costs.equilibria.steady_state import SteadyState
from viaspace_plugins.costs.features import Features
from viaspace_plugins.costs.fitting.data import Data
from viaspace_plugins.costs.fitting.petab import PEtab
from viaspace_plugins.costs.period import Period
from viaspace_plugins.costs.python_function import PythonFunction
from viaspace_plugins.costs.time_course import TimeCourse


@viaspace.hookimpl
def viaspace_costs() -> list[type[viaspace.Cost]]:
    return [Period, TimeCourse, SteadyState, Bistability, Features, Data, PEtab, AllOf, PythonFunction]
