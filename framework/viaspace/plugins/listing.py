"""The components on offer, for people to read."""

from dataclasses import dataclass
from typing import Any

from viaspace.plugins.hooks import KINDS
from viaspace.plugins.registry import installed
from viaspace.runs import Result


@dataclass(frozen=True, repr=False)
class Catalogue(Result):
    components: list[dict[str, str]]
    broken: dict[str, str]

    def summary(self) -> dict[str, Any]:
        return {"components": self.components, "broken": self.broken}

    def describe(self) -> str:
        lines = ["{kind:14}{name:22}{purpose}".format(**each) for each in self.components]
        return "\n".join(
            lines + [f"The plugin '{name}' is broken: {why}" for name, why in self.broken.items()]
        )


def catalogue() -> Catalogue:
    registry = installed()
    offers = {offer.component: offer.plugin for kind in KINDS for offer in registry.offers(kind)}
    rows = [
        {"kind": each.kind, "name": each.name, "purpose": each.purpose(), "plugin": plugin}
        for each, plugin in offers.items()
    ]
    return Catalogue(rows, dict(registry.broken))
