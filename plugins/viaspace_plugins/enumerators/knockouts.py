"""Every sub-model that lacks some of a list of optional elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, field_validator

import viaspace
from viaspace.identification import StructureEnumerator

if TYPE_CHECKING:
    from viaspace.analyses import Family, Structure


class Knockouts(StructureEnumerator["viaspace.Model", "Structure"]):
    """The model without each combination of its optional reactions or parameters.

    The full model comes first, then those that lack one element, then two, and so on.
    """

    name = "knockouts"
    subject = "model"
    optional: dict[str, list[str]] = Field(
        min_length=1,
        examples=[["conversion", "decay"]],
        description="Reactions to delete and parameters to set to 0: a list, or groups by name.",
    )
    most_removed: int | None = Field(None, ge=0, description="The most to remove at once; by default all.")

    @field_validator("optional", mode="before")
    @classmethod
    def _grouped(cls, optional: Any) -> Any:
        optional = [optional] if isinstance(optional, str) else optional
        if isinstance(optional, list | tuple):
            return {str(name): [name] for name in optional}
        if isinstance(optional, dict):
            return {name: [group] if isinstance(group, str) else group for name, group in optional.items()}
        return optional

    def structures(self, subject: viaspace.Model) -> Iterator[Structure]:
        for groups in self._combinations(subject):
            yield self._structure(subject, groups)

    def family(self, study: viaspace.Study) -> Family:
        from viaspace.analyses import Family, Switches, full_name, with_switches

        setup, model = study.setup, study.setup.require_model()
        combinations, places = self._combinations(model), {name: n for n, name in enumerate(self.optional)}
        is_removed = np.zeros((len(combinations), len(places)), bool)
        for row, groups in zip(is_removed, combinations, strict=True):
            row[[places[group] for group in groups]] = True
        members = [{full_name(model, name) for name in group} for group in self.optional.values()]

        def are_kept(aliases: list[set[str]]) -> np.ndarray:
            takes = [[not group.isdisjoint(names) for names in aliases] for group in members]
            return ~(is_removed @ np.array(takes, bool))

        names = sorted(set().union(*members))
        # What the study can give a value is its own switch.
        edited, switches = with_switches(
            model, [n for n in names if n in model.reactions or not setup.link(n)]
        )
        varied = [full_name(model, name) for name in study.box.names]
        return Family(
            [_name(groups) for groups in combinations],
            lambda index: self._structure(model, combinations[index]),
            varied=are_kept([{name, name.partition(".")[0]} for name in varied]),
            elements=list(self.optional),
            choices=is_removed.astype(np.int8),
            switches=Switches(edited, [switches.get(n, n) for n in names], are_kept([{n} for n in names])),
        )

    def _combinations(self, model: viaspace.Model) -> list[tuple[str, ...]]:
        from viaspace.analyses import require_few, without

        most = len(self.optional) if self.most_removed is None else min(self.most_removed, len(self.optional))
        require_few(
            sum(math.comb(len(self.optional), size) for size in range(most + 1)),
            f"{len(self.optional)} optional elements give",
            "Name fewer, group them, or set most_removed.",
        )
        without(model, list(itertools.chain(*self.optional.values())))  # checks every name at once
        return [groups for size in range(most + 1) for groups in itertools.combinations(self.optional, size)]

    def _structure(self, model: viaspace.Model, groups: tuple[str, ...]) -> Structure:
        from viaspace.analyses import Structure, without

        removed = tuple(dict.fromkeys(name for group in groups for name in self.optional[group]))
        return Structure(_name(groups), without(model, removed), removed)


def _name(groups: tuple[str, ...]) -> str:
    return f"without {', '.join(groups)}" if groups else "full model"
