"""The built-in designs."""

import viaspace
from viaspace.metamodelling import Design
from viaspace_plugins.designs.levels import OMBR, Factorial, RandomLevels
from viaspace_plugins.designs.space_filling import LatinHypercube, Sobol
from viaspace_plugins.designs.viable import ViablePoints


@viaspace.hookimpl
def viaspace_designs() -> list[type[Design]]:
    return [Sobol, LatinHypercube, OMBR, RandomLevels, Factorial, ViablePoints]
