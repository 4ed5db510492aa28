"""The two errors that viaspace expects, and the wording that they share."""

import difflib
import os
import shlex
import subprocess
from collections.abc import Collection, Iterable


class UserError(ValueError):
    """A mistake in what the user gave. The message names the thing, the cause and the remedy."""


class SimulationFailed(RuntimeError):
    """One evaluation gave no usable numbers. The driver counts it and goes on."""


def meant(name: str, known: Collection[str]) -> str | None:
    """The known name that is `name`, or else the only one that differs from it just in letter case."""
    if name in known:
        return name
    alike = [each for each in known if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = list(known)
    by_lower_case = {each.lower(): each for each in names}
    if near := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[near[0]]}'?"
    if not names:
        return "There are none to choose from."
    return f"Choose from {listing(names)}."


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names separated by commas, cut short with a count of the rest."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def command(*arguments: object) -> str:
    """A `viaspace` command to suggest, in backticks, quoted so that it can be pasted into a shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return f"`{join(['viaspace', *map(str, arguments)])}`"
