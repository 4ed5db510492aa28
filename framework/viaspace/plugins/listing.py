"""The components on offer, for people to read."""

import inspect
from collections import Counter
from dataclasses import dataclass
from typing import Any

from viaspace.plugins.declarations import default_text, option_rows
from viaspace.plugins.hooks import KINDS
from viaspace.plugins.registry import Offer, installed
from viaspace.runs import Result

_KEYS = {
    "sampler": "explore.sampler",
    "estimator": "explore.estimator",
    "cost": "cost.use",
    "simulator": "simulation.use",
    "enumerator": "enumerator",
    "identifier": "identifier",
    "design": "sweep.design",
    "metamodeller": "metamodel.method",
}
"""The key that chooses a component of each kind. An analysis is a command instead."""


def usage(kind: str, name: str, key: str | None = None) -> str:
    """How to use a component, as a sentence."""
    if kind == "analysis":
        return f"Run it as `viaspace {name} RUN`."
    return f"Choose it with `--set {key or _KEYS[kind]}={name}`."


@dataclass(frozen=True, repr=False)
class Catalogue(Result):
    """Each component's `kind`, `name`, `purpose` and `plugin`, and what is wrong with any plugin."""

    components: list[dict[str, str]]
    broken: dict[str, str]
    warnings: list[str]

    def summary(self) -> dict[str, Any]:
        return {"components": self.components, "broken": self.broken, "warnings": self.warnings}

    def describe(self) -> str:
        lines = [
            "{kind:13} {name:20} {purpose}".format(**each)
            + ("" if each["plugin"].startswith("viaspace:") else f" [{each['plugin']}]")
            for each in self.components
        ]
        return "\n".join(lines + self.warnings)


@dataclass(frozen=True, repr=False)
class Manual(Result):
    """The components of one name, each with its `description`, its `options` and the key that chooses it."""

    components: list[dict[str, Any]]

    def summary(self) -> dict[str, Any]:
        return {"components": self.components}

    def describe(self) -> str:
        paragraphs = []
        for each in self.components:
            options = [
                f"  {row['key']}: {'; '.join(filter(None, [row['type'], _default(row)]))}\n"
                f"      {row['description']}".rstrip()
                for row in each["options"]
            ]
            paragraphs += [
                "{name}: {kind}, from {plugin}".format(**each),
                each["description"],
                each["usage"],
                "\n".join(["Options:", *options]) if options else "It has no options.",
            ]
        return "\n\n".join(filter(None, paragraphs))


def catalogue() -> Catalogue:
    """Every component on offer."""
    registry = installed()
    rows = [_row(offer) for kind in KINDS for offer in registry.offers(kind)]
    registry.bundled()
    clashes = [
        f"The {kind} '{name}' is offered {count} times, so it cannot be used. Rename or uninstall one."
        for (kind, name), count in Counter((row["kind"], row["name"]) for row in rows).items()
        if count > 1
    ]
    return Catalogue(rows, dict(registry.broken), registry.faults() + clashes)


def manual(name: str, kind: str | None = None) -> Manual:
    """What a component does, and its options. Components of different kinds may share a name."""
    entries = []
    for offer in named(name, kind):
        component = offer.component
        varies_model = getattr(component, "subject", None) == "model"
        key = "analyses.compare.structures" if varies_model else _KEYS.get(component.kind)
        details = {
            "description": inspect.cleandoc(component.__doc__ or ""),
            "chosen_by": key,
            "usage": usage(component.kind, name, key),
            "options": option_rows(component),
        }
        entries.append(_row(offer) | details)
    return Manual(entries)


def named(name: str, kind: str | None = None) -> list[Offer]:
    """The offers of that name, in any kind or in one."""
    registry = installed()
    offers = [offer for each in ([kind] if kind else KINDS) for offer in registry.offers(each)]
    if not (found := [offer for offer in offers if offer.component.name == name]):
        raise registry.unknown(kind or "component", name, offers)
    for offer in found:
        registry.find(offer.component.kind, name)  # refuses two of one kind
    return found


def _row(offer: Offer) -> dict[str, str]:
    each = offer.component
    return {"kind": each.kind, "name": each.name, "purpose": each.purpose(), "plugin": offer.plugin}


def _default(row: dict[str, Any]) -> str:
    text = default_text(row)
    return text if row["required"] or not text else f"by default {text}"
