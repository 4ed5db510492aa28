"""Enumerators of a model's variants."""

import viaspace
from viaspace_plugins.knockouts.enumerator import Knockouts


@viaspace.hookimpl
def viaspace_enumerators() -> list[type[viaspace.Component]]:
    return [Knockouts]
