"""Enumerators of equations for a pair of signals."""

import viaspace
from viaspace_plugins.equations.two_term import TwoTerm


@viaspace.hookimpl
def viaspace_enumerators() -> list[type[viaspace.Component]]:
    return [TwoTerm]
