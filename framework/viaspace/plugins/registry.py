"""Finds components through entry points, plugin files and classes defined in the running program."""

import importlib.metadata
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import pluggy

from viaspace.errors import UserError, listing, suggestion
from viaspace.plugins import hooks
from viaspace.plugins.component import Component

C = TypeVar("C", bound=type[Component])


@dataclass(frozen=True)
class Offer:
    """A component and the plugin that offers it."""

    component: type[Component]
    plugin: str

    @property
    def is_built_in(self) -> bool:
        return self.plugin.startswith("viaspace:")


class Registry:
    """The components on offer. A broken plugin is noted by name, and the rest work."""

    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        self._manager = pluggy.PluginManager("viaspace")
        self._manager.add_hookspecs(hooks)
        self._registered: dict[tuple[str, str, str], Offer] = {}

    def load_entry_points(self) -> None:
        for entry in importlib.metadata.entry_points(group="viaspace"):
            name = f"{entry.dist.name}:{entry.name}" if entry.dist else entry.name
            try:
                self.add(entry.load(), name)
            except (Exception, SystemExit) as error:
                self._note_broken(name, error)

    def add(self, plugin: object, name: str) -> None:
        """Add a module or object that implements hooks, in place of any earlier one of that name."""
        if self._manager.has_plugin(name):
            self._manager.unregister(name=name)
        self._registered = {key: offer for key, offer in self._registered.items() if offer.plugin != name}
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
        except pluggy.PluginValidationError:
            self._manager.unregister(plugin, name)
            raise

    def add_class(self, component: type[Component], plugin: str) -> None:
        """Add one class. Running a notebook cell again replaces the class that it defined before."""
        checked = _checked(component, getattr(component, "kind", "component"))
        self._registered[checked.kind, checked.name, plugin] = Offer(checked, plugin)

    def offers(self, kind: str) -> list[Offer]:
        if kind not in hooks.KINDS:
            raise UserError(f"'{kind}' is not a kind of plugin. {suggestion(kind, hooks.KINDS)}")
        found = [offer for offer in self._registered.values() if offer.component.kind == kind]
        for implementation in getattr(self._manager.hook, f"viaspace_{hooks.PLURALS[kind]}").get_hookimpls():
            try:
                components = [_checked(component, kind) for component in implementation.function()]
            except Exception as error:
                self._note_broken(implementation.plugin_name, error)
            else:
                found += [Offer(component, implementation.plugin_name) for component in components]
        distinct = {offer.component: offer for offer in found}
        return sorted(distinct.values(), key=lambda offer: offer.component.name)

    def find(self, kind: str, name: str) -> type[Component]:
        offers = self.offers(kind)
        named = {offer.component: offer.plugin for offer in offers if offer.component.name == name}
        if len(named) > 1:
            plugins = " and ".join(f"'{plugin}'" for plugin in named.values())
            raise UserError(f"The {kind} '{name}' is offered by both {plugins}. Rename or uninstall one.")
        if not named:
            raise self.unknown(kind, name, offers)
        return next(iter(named))

    def unknown(self, what: str, name: str, offers: list[Offer]) -> UserError:
        hint = suggestion(name, dict.fromkeys(offer.component.name for offer in offers))
        return UserError(" ".join([f"There is no {what} named '{name}'.", hint, *self.faults()]))

    def faults(self) -> list[str]:
        """A sentence for each broken plugin."""
        return [f"The plugin '{name}' is broken: {why.rstrip('.')}." for name, why in self.broken.items()]

    def bundled(self) -> dict[str, Path]:
        """Bundled models and studies by file name."""
        files: dict[str, Path] = {}
        for implementation in self._manager.hook.viaspace_bundled.get_hookimpls():
            try:
                files |= cast("Mapping[str, Path]", implementation.function())
            except Exception as error:
                self._note_broken(implementation.plugin_name, error)
        return files

    def _note_broken(self, plugin: str, error: BaseException) -> None:
        self.broken[plugin] = f"{type(error).__name__}: {error}"


def _checked(component: Any, kind: str) -> type[Component]:
    if getattr(component, "kind", None) != kind or not isinstance(getattr(component, "name", None), str):
        raise UserError(f'{component!r} is no {kind} class with a name. Subclass one, and set name = "...".')
    if inspect.isabstract(component):
        missing = listing(sorted(component.__abstractmethods__))
        raise UserError(f"The {kind} '{component.name}' lacks the method {missing}. Define it.")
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
    """Offer a class from a script or notebook under its name. It works as a decorator.

    Parameters
    ----------
    component : type
        A subclass of `Cost`, `Analysis` or another kind, with a `name`. It replaces an earlier class of
        that name from the same script or notebook.

    Returns
    -------
    type
        The same class.

    Examples
    --------
    >>> import viaspace
    >>> @viaspace.register
    ... class FinalLevel(viaspace.Cost):
    ...     "A is low at time 1."
    ...     name = "final-level"
    ...     def evaluate(self, simulation):
    ...         return simulation.sample([1], ["A"]).item()
    >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": [0.1, 10]}}
    >>> round(viaspace.load_study(study | {"cost": {"use": "final-level"}}).cost([0]), 2)
    0.37
    """
    file = getattr(sys.modules.get(component.__module__), "__file__", None)
    installed().add_class(component, file or component.__module__)
    return component
