"""Identifiers: the default ranking, and the published mode decomposition."""

import viaspace
from viaspace_plugins.identifiers.components import ModeDecomposition, Ranking


@viaspace.hookimpl
def viaspace_identifiers() -> list[type[viaspace.Component]]:
    return [Ranking, ModeDecomposition]
