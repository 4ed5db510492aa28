"""Times as they are written in headers and time columns: 4, ZT4, CT18_rep2, 4 h, 1:30, CT2.1."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from viaspace.errors import UserError

Dot = Literal["replicate", "decimal"]

_HOURS = {"s": 1 / 3600, "m": 1 / 60, "h": 1.0, "d": 24.0}
_LABEL = re.compile(
    r"""(?: (?P<group>.*[\W_])?? (?P<clock>ZT|CT)
          | (?P<word>timepoint|time|tp|t|hours?|hr|h|days?|d|min|LL|DD|LD|(?-i:X)) )?
        [\s_=:.]*? (?P<time>[-+]?\d+(?:[.,]\d+)?(?:e[-+]\d+)?) [\s_]*
        (?P<unit>hours?|hrs?|h|minutes?|mins?|seconds?|sec|s|days?|d)?
        (?P<replicate> [\s_.-]*(?:replicate|rep|r)[\s_.-]*\w+ | [\s_.-]+(?:\d+|[a-z]) | [a-z] | \s*\(\w+\) )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DURATION = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")


def parse_time(label: str) -> float | None:
    """Return the time in a label such as 'ZT4_rep2', in the label's unit; h:mm and ISO dates give hours."""
    if match := _DURATION.fullmatch(label):
        return sum(float(part or 0) / 60**i for i, part in enumerate(match.groups()))
    if _DATE.fullmatch(label):
        try:
            moment = datetime.datetime.fromisoformat(label)
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() / 3600
    match = _LABEL.fullmatch(label)
    return float(match["time"].replace(",", ".")) if match else None


def parse_times(labels: Sequence[str], dot: Dot | None, notes: list[str]) -> NDArray[np.float64]:
    """Return the times of labels that `parse_time` accepts, read together."""
    times = np.array([parse_time(label) for label in labels], dtype=float)
    if all(_DATE.fullmatch(label) for label in labels):
        notes.append("dates as hours since the first")
        return np.round(times - times.min(), 6)
    if all(_DURATION.fullmatch(label) for label in labels):
        if times.max() < 24 and (np.diff(times) < 0).any():
            raise UserError("The clock times start again, and name no day. Write the time since the start.")
        notes.append("h:mm as hours")
        return times
    matches = [match for label in labels if (match := _LABEL.fullmatch(label))]
    if len(matches) < len(labels):
        raise UserError("The times mix numbers with dates or clock times. Write them all in one way.")
    groups = sorted({match["group"] or "" for match in matches})
    if len(groups) > 1 and not all(re.fullmatch(r"(replicate|rep|r)\W?\w+\W?", g, re.I) for g in groups):
        raise UserError(
            f"The times belong to several groups, {groups}, which need not be replicates. "
            "Keep one group in the table, or remove the prefixes to pool them."
        )
    if dot != "decimal" and _dots_count_replicates(matches, times, dot):
        notes.append("the digit after the dot numbers a replicate")
        times = np.trunc(times)
    units = [(match["unit"] or "").lower()[:1] for match in matches]
    if len(set(units) - {""}) > 1:
        if any(time and not unit for time, unit in zip(times, units, strict=True)):
            raise UserError("The times mix units, and some have none. Write them all in one unit.")
        notes.append("mixed units as hours")
        times = times * [_HOURS.get(unit, 1.0) for unit in units]
    return times


def _dots_count_replicates(matches: list[re.Match[str]], times: NDArray[np.float64], dot: Dot | None) -> bool:
    """Tell CT2.1, CT2.2, CT4.1 from CT0.5, CT1.0, CT1.5."""
    suffixes = defaultdict(list)
    for match in matches:
        whole, _, suffix = match["time"].partition(".")
        suffixes[whole].append(suffix)
    written = [s for group in suffixes.values() for s in group if s]
    if not all(s.isdigit() for s in written):
        return False
    dotted = [sorted(int(s) for s in group if s) for group in suffixes.values() if any(group)]
    if dot == "replicate" or not dotted:
        return bool(dotted)
    steps = np.diff(np.unique(times))
    if any(match["replicate"] for match in matches) or any(s[0] == "0" for s in written):
        return False
    counting = [group == list(range(1, len(group) + 1)) for group in dotted]
    small = max(map(max, dotted)) <= max(map(len, dotted)) + 1
    if not small or not any(counting) or (len(steps) and np.allclose(steps, 0.1)):
        return False
    prefixed = all(match["clock"] or match["word"] for match in matches)
    if prefixed and max(map(len, suffixes.values())) > 1:
        return True
    example = next(match.string for match in matches if "." in match["time"])
    raise UserError(
        f"The dot in the time '{example}' may start a decimal or number a replicate. "
        "Give --dot decimal or --dot replicate."
    )
