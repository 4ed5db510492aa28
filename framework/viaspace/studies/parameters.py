"""A study's [parameters] table, with its patterns and relative ranges spelled out."""

import logging
import math
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import Field, FiniteFloat

from viaspace.errors import UserError, listing
from viaspace.plugins import Options
from viaspace.studies.box import Parameter
from viaspace.studies.priors import Prior
from viaspace.studies.setup import Setup

log = logging.getLogger("viaspace")


class Entry(Options):
    """One entry of [parameters] as it is written."""

    range: tuple[FiniteFloat, FiniteFloat] | None = Field(None, description="The lowest and highest value.")
    relative: tuple[FiniteFloat, FiniteFloat] | None = Field(
        None, description="The same as multiples of the parameter's own value."
    )
    scale: Literal["log", "linear"] = Field("log", description="The scale of the volume; log is log10.")
    prior: Prior | None = Field(None, description="By default uniform over the range, on its scale.")


def is_pattern(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def entries_of(table: Mapping[str, Any]) -> dict[str, Entry]:
    if not table:
        raise UserError("[parameters] is empty. Name a parameter, or remove the table to have them chosen.")
    entries = {}
    for name, written in undotted(table, of_tables=True):
        where = f"parameters.{name}"
        entry = Entry.parse({"range": written} if isinstance(written, list | tuple) else written, where)
        if (entry.range is None) == (entry.relative is None):
            raise UserError(
                f"'{where}' needs either range = [LOW, HIGH] or relative = [LOW, HIGH]. Give one."
            )
        Parameter.parse({"range": entry.range or entry.relative, "scale": entry.scale}, where)
        entries[name] = entry
    return entries


def spelled_out(entries: Mapping[str, Entry], setup: Setup) -> dict[str, Parameter]:
    """A parameter's own entry wins over a pattern, and an earlier pattern over a later one."""
    model, named = setup.model, [*entries, *setup.fixed]
    taken = [model.settable(name).name for name in named if model and model.has(name)]
    parameters: dict[str, Parameter] = {}
    for key, entry in entries.items():
        names = _matching(key, entry, setup, set(taken)) if is_pattern(key) else [key]
        parameters |= {name: _parameter(name, entry, setup) for name in names}
        taken += names
    if not parameters:
        raise UserError(
            "Every parameter that [parameters] matches is fixed, 0 or an exponent. Give one a range."
        )
    return parameters


def _matching(pattern: str, entry: Entry, setup: Setup, taken: set[str]) -> list[str]:
    model = setup.require_model()
    constants = model.constants
    names = [n for n in constants if fnmatchcase(n, pattern) or fnmatchcase(n.rpartition(".")[2], pattern)]
    if not names:
        raise UserError(f"The pattern '{pattern}' matches no constant of {model.name}: {listing(constants)}.")
    is_for_exponents = model.exponents.issuperset(names)
    names = [name for name in names if name not in taken]
    if not is_for_exponents and (exponents := [name for name in names if name in model.exponents]):
        log.info(
            "The pattern '%s' leaves out the exponents %s. Name one to vary it.", pattern, listing(exponents)
        )
        names = [name for name in names if name not in exponents]
    if entry.relative and (unfit := [name for name in names if not _scales(setup.own_value(name), entry)]):
        log.warning(
            "The pattern '%s' leaves out %s, whose own values give no range.", pattern, listing(unfit)
        )
        return [name for name in names if name not in unfit]
    return names


def _scales(own: float, entry: Entry) -> bool:
    return math.isfinite(own) and (own > 0 if entry.scale == "log" else own != 0)


def _parameter(name: str, entry: Entry, setup: Setup) -> Parameter:
    bounds: Any = entry.range
    if entry.relative:
        if not _scales(own := setup.own_value(name), entry):
            raise UserError(
                f"'{name}' is {own:g} in the model, which gives no relative range on a {entry.scale} scale. "
                "Give it range = [LOW, HIGH]."
            )
        bounds = sorted(float(f"{own * factor:.12g}") for factor in entry.relative)
    return Parameter.parse(
        {"range": bounds, "scale": entry.scale, "prior": entry.prior}, f"parameters.{name}"
    )


def undotted(table: Mapping[str, Any], of_tables: bool = False) -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `reaction.k` as a table in a table; join such names again."""
    for name, entry in table.items():
        is_entry = isinstance(entry, Mapping) and of_tables and not _holds_entries(entry)
        if isinstance(entry, Mapping) and entry and not is_entry:
            yield from ((f"{name}.{inner}", value) for inner, value in entry.items())
        else:
            yield name, entry


def _holds_entries(table: Mapping[str, Any]) -> bool:
    return "prior" not in table and all(isinstance(value, Mapping) for value in table.values())
