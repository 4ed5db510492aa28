"""Enumerators of equations for a pair of signals, and of a model's variants."""

import viaspace
from viaspace_plugins.enumerators.knockouts import Knockouts
from viaspace_plugins.enumerators.two_term import TwoTerm


@viaspace.hookimpl
def viaspace_enumerators() -> list[type[viaspace.Component]]:
    return [TwoTerm, Knockouts]
