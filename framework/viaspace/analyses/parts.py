"""The tables of a study that say what can be taken out of its model."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, FiniteFloat

from viaspace.errors import UserError
from viaspace.plugins import Options
from viaspace.plugins.component import Choice, Names


class Part(Options):
    """One entry of a study's [parts] table."""

    remove: Names = Field(description="The part's parameters or reactions.")
    value: FiniteFloat = Field(0.0, description="Their value once it is gone; for a reaction, a factor.")
    stand_in: str | None = Field(None, description="A constant rate that may be raised in the part's place.")
    reach: FiniteFloat = Field(
        1.0, gt=0, description="The most it is raised by, in multiples of the removed parameters' sum."
    )


def parts_of(table: Any) -> dict[str, Part]:
    """A part is a table, or just what it removes."""
    if not isinstance(table, Mapping):
        raise UserError('The parts must be a table by name, such as feedback = { remove = ["k1"] }.')
    return {
        str(name): Part.parse(
            {"remove": entry} if isinstance(entry, str | list | tuple) else entry, f"parts.{name}"
        )
        for name, entry in table.items()
    }


class CompareSettings(Options):
    """The [analyses.compare] table."""

    structures: Choice | None = Field(
        None, description="An enumerator of the model's variants; by default the knock-outs of its parts."
    )
    reuse: int = Field(200, ge=0, description="Viable points of neighbouring structures to try as starts.")
    race: bool | None = Field(
        None, description="Whether to race the structures; by default networks, and over 32 of any kind."
    )
    floor: float = Field(
        0.002, ge=1e-5, lt=1, description="A race measures each structure whose fraction reaches this."
    )
    rel_error: float = Field(0.15, ge=0.01, lt=1, description="The relative standard error of those.")
    best: int = Field(5, ge=1, le=1000, description="How many of a race's best get a run of their own.")
    draws: int | None = Field(
        None, ge=100, le=100_000, description="A race's first draws for each; by default 200 to 2,000."
    )


def groups_of(texts: list[str]) -> dict[str, list[str]]:
    """On the command line `NAME=ID,ID` is one group. Without a name, each id is a group of its own."""
    groups: dict[str, list[str]] = {}
    for name, named, text in (each.rpartition("=") for each in texts):
        ids = [each.strip() for each in text.split(",") if each.strip()]
        groups |= {name.strip(): ids} if named else {each: [each] for each in ids}
    return groups
