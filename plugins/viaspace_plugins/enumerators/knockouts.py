"""Every sub-model that lacks some of a list of optional elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

import viaspace
from viaspace.identification import StructureEnumerator

if TYPE_CHECKING:
    from viaspace.analyses import Structure

MOST_STRUCTURES = 4096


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
        from viaspace.analyses import Structure, without

        most = len(self.optional) if self.most_removed is None else min(self.most_removed, len(self.optional))
        count = sum(math.comb(len(self.optional), size) for size in range(most + 1))
        if count > MOST_STRUCTURES:
            raise viaspace.UserError(
                f"{len(self.optional)} optional elements give {count:,} structures, over the limit of "
                f"{MOST_STRUCTURES:,}. Name fewer, group them, or set most_removed."
            )
        without(subject, list(itertools.chain(*self.optional.values())))  # checks every name at once
        for size in range(most + 1):
            for groups in itertools.combinations(self.optional, size):
                removed = tuple(dict.fromkeys(name for group in groups for name in self.optional[group]))
                name = f"without {', '.join(groups)}" if groups else "full model"
                yield Structure(name, without(subject, removed), removed)
