"""The built-in samplers. Each class holds its options, and imports its numerics when it runs."""

import viaspace
from viaspace_plugins.samplers.chains import Chains
from viaspace_plugins.samplers.gaussian import Gaussian
from viaspace_plugins.samplers.mebs import MEBS
from viaspace_plugins.samplers.oeamc import OEAMC
from viaspace_plugins.samplers.uniform import Uniform


@viaspace.hookimpl
def viaspace_samplers() -> list[type[viaspace.Sampler]]:
    return [Chains, OEAMC, MEBS, Gaussian, Uniform]
