"""The hook specifications. Hooks only register: each returns classes, and none runs in a hot loop."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from viaspace.plugins.component import Component

hookspec = pluggy.HookspecMarker("viaspace")
hookimpl = pluggy.HookimplMarker("viaspace")

PLURALS = {
    "sampler": "samplers",
    "estimator": "estimators",
    "cost": "costs",
    "simulator": "simulators",
    "analysis": "analyses",
    "enumerator": "enumerators",
    "identifier": "identifiers",
    "design": "designs",
    "metamodeller": "metamodellers",
}
KINDS = tuple(PLURALS)
"""The kinds of component. The hook of a kind has its plural, as `viaspace_analyses`."""


@hookspec
def viaspace_samplers() -> Iterable[type[Component]]:
    """Subclasses of `Sampler`, which find viable points."""
    raise NotImplementedError


@hookspec
def viaspace_estimators() -> Iterable[type[Component]]:
    """Subclasses of `VolumeEstimator`, which measure the region that a sampler found."""
    raise NotImplementedError


@hookspec
def viaspace_costs() -> Iterable[type[Component]]:
    """Subclasses of `Cost`, which turn a simulation into a number."""
    raise NotImplementedError


@hookspec
def viaspace_enumerators() -> Iterable[type[Component]]:
    """Subclasses of `StructureEnumerator`, which yield candidate structures."""
    raise NotImplementedError


@hookspec
def viaspace_identifiers() -> Iterable[type[Component]]:
    """Subclasses of `Identifier`, which rank structures against signals."""
    raise NotImplementedError


@hookspec
def viaspace_designs() -> Iterable[type[Component]]:
    """Subclasses of `Design`, which choose the points of a sweep."""
    raise NotImplementedError


@hookspec
def viaspace_metamodellers() -> Iterable[type[Component]]:
    """Subclasses of `Metamodeller`, which build scikit-learn estimators."""
    raise NotImplementedError


@hookspec
def viaspace_simulators() -> Iterable[type[Component]]:
    """Subclasses of `BatchSimulator`, which run a model at many values."""
    raise NotImplementedError


@hookspec
def viaspace_analyses() -> Iterable[type[Component]]:
    """Subclasses of `Analysis`, which answer a question about a measured region."""
    raise NotImplementedError


@hookspec
def viaspace_bundled() -> Mapping[str, Path]:
    """Files to offer by name: models (SBML or Antimony) and studies (TOML), keyed by file name."""
    raise NotImplementedError
