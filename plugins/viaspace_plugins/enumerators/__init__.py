"""Enumerators of equations for a pair of signals, of a model's variants, and of networks."""

import viaspace
from viaspace_plugins.enumerators.knockouts import Knockouts
from viaspace_plugins.enumerators.networks import Networks
from viaspace_plugins.enumerators.two_term import TwoTerm


@viaspace.hookimpl
def viaspace_enumerators() -> list[type[viaspace.Component]]:
    return [TwoTerm, Knockouts, Networks]
