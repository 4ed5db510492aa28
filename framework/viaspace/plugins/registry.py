"""Finds components through entry points, plugin files and classes defined in the running program."""

import hashlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pluggy

from viaspace.errors import UserError, suggestion
from viaspace.plugins import hooks
from viaspace.plugins.component import Component

C = TypeVar("C", bound=type[Component])


@dataclass(frozen=True)
class Offer:
    """A component and the plugin that offers it."""

    component: type[Component]
    plugin: str


class Registry:
    """The components on offer. A broken plugin is noted by name, and the rest work."""

    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        self._manager = pluggy.PluginManager("viaspace")
        self._manager.add_hookspecs(hooks)
        self._registered: dict[tuple[str, str], Offer] = {}

    def load_entry_points(self) -> None:
        for entry in importlib.metadata.entry_points(group="viaspace"):
            name = f"{entry.dist.name}:{entry.name}" if entry.dist else entry.name
            try:
                self.add(entry.load(), name)
            except Exception as error:
                self._note_broken(name, error)

    def add(self, plugin: object, name: str) -> None:
        """Add a module or object that implements hooks, in place of any earlier one of that name."""
        if self._manager.has_plugin(name):
            self._manager.unregister(name=name)
        self._manager.register(plugin, name)
        try:
            self._manager.check_pending()
        except pluggy.PluginValidationError:
            self._manager.unregister(plugin)
            raise

    def add_class(self, component: type[Component], plugin: str) -> None:
        """Add one class. Running a notebook cell again replaces the class that it defined before."""
        self._registered[component.kind, component.name] = Offer(component, plugin)

    def offers(self, kind: str) -> list[Offer]:
        if kind not in hooks.KINDS:
            raise UserError(f"'{kind}' is not a kind of plugin. {suggestion(kind, hooks.KINDS)}")
        found = [offer for (each, _), offer in self._registered.items() if each == kind]
        for implementation in getattr(self._manager.hook, f"viaspace_{kind}s").get_hookimpls():
            try:
                components = [_checked(component, kind) for component in implementation.function()]
            except Exception as error:
                self._note_broken(implementation.plugin_name, error)
            else:
                found += [Offer(component, implementation.plugin_name) for component in components]
        return sorted(found, key=lambda offer: offer.component.name)

    def find(self, kind: str, name: str) -> type[Component]:
        offers = self.offers(kind)
        named = {offer.component: offer.plugin for offer in offers if offer.component.name == name}
        if len(named) > 1:
            plugins = " and ".join(f"'{plugin}'" for plugin in named.values())
            raise UserError(f"The {kind} '{name}' is offered by both {plugins}. Rename or uninstall one.")
        if not named:
            hint = suggestion(name, (offer.component.name for offer in offers))
            broken = "".join(f" The plugin '{each}' is broken: {why}." for each, why in self.broken.items())
            raise UserError(f"There is no {kind} named '{name}'. {hint}{broken}")
        return next(iter(named))

    def bundled(self) -> dict[str, Path]:
        """Bundled models and studies by file name."""
        return {name: path for files in self._manager.hook.viaspace_bundled() for name, path in files.items()}

    def _note_broken(self, plugin: str, error: Exception) -> None:
        self.broken[plugin] = f"{type(error).__name__}: {error}"


def _checked(component: Any, kind: str) -> type[Component]:
    if getattr(component, "kind", None) != kind or not isinstance(getattr(component, "name", None), str):
        raise TypeError(f"{component!r} is not a {kind} class with a name")
    return component


@cache
def installed() -> Registry:
    """The registry of this process."""
    registry = Registry()
    registry.load_entry_points()
    return registry


def build(kind: str, choice: str | Mapping[str, Any] | Component, where: str | None = None) -> Any:
    """Make a component from its name, or from a table of `use` and its options."""
    where = kind if where is None else where
    if isinstance(choice, Component):
        return choice
    options = dict(choice) if isinstance(choice, Mapping) else {"use": choice}
    if not isinstance(name := options.pop("use", None), str):
        names = [offer.component.name for offer in installed().offers(kind)]
        raise UserError(f"'{where}.use' must name a {kind}. {suggestion('', names)}")
    return installed().find(kind, name).parse(options, where)


def register(component: C) -> C:
    """Offer a class from a script or notebook under its name. Works as a decorator."""
    _checked(component, getattr(component, "kind", "component"))
    installed().add_class(component, component.__module__)
    return component


def load_file(path: str | os.PathLike[str]) -> None:
    """Run a Python file and offer what its hooks return and the components that it defines."""
    import cloudpickle

    file = Path(path).resolve()
    name = f"viaspace_file_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    specification = importlib.util.spec_from_file_location(name, file)
    if not file.is_file() or specification is None or specification.loader is None:
        raise UserError(f"The plugin '{path}' is not a Python file. Give the path of a .py file.")
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # workers may not see the file
    installed().add(module, file.name)
    for value in vars(module).values():
        defined_here = isinstance(value, type) and issubclass(value, Component) and value.__module__ == name
        if defined_here and "name" in vars(value):
            installed().add_class(value, file.name)
