"""The clean grid of a file: its header and body, without titles, comments and empty rows."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from viaspace.errors import UserError

from .files import Row, read_rows
from .numbers import Decimal, decimal_mark, is_gap, is_number, to_number

if TYPE_CHECKING:
    import pandas as pd

_TIME_UNIT = r"s|sec|seconds?|min|minutes?|h|hrs?|hours?|d|days?"
_ONE_UNIT = (
    rf"{_TIME_UNIT}|[mµμunp]?(M|mol)|[mµμunp]g|[mµμun][lL]|[Aa]\.?[Uu]\.?|%|units?|"
    r"counts?|cps|R[LF]U|TPM|[FR]PKM|fold"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|({_ONE_UNIT})(/\w+)*")
_DASHES = re.compile(r":?[-–—−=_]+:?")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd|stdev):?", re.IGNORECASE)
_SAMPLE = 300


@dataclass(frozen=True)
class Grid:
    """A rectangle of text under one header row."""

    source: str
    header: list[str]
    """Column names as written: they may be empty or repeated, and are all empty if the file has none."""
    rows: list[list[str]]
    lines: list[int]
    """The line of the file on which each row stands."""
    decimal: Decimal
    notes: list[str]
    """How the file was read, for the user."""

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def is_numeric(self, index: int) -> bool:
        """Whether a column is meant as numbers: at least half of its values are."""
        return _mostly_numbers([row[index] for row in self.rows[:: 1 + len(self.rows) // _SAMPLE]])

    def numbers(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """Return the columns as (rows, columns) with NaN for gaps. Other text is an error naming its cell."""
        values = np.empty((len(self.rows), len(columns)))
        for i, row in enumerate(self.rows):
            parsed = [to_number(row[j], self.decimal) for j in columns]
            if None in parsed:
                j = columns[parsed.index(None)]
                raise UserError(
                    f"'{row[j][:40]}' on line {self.lines[i]} of {self.source}, in column "
                    f"'{self.header[j] or j + 1}', is not a finite number with a decimal {self.decimal}. "
                    "Correct it, or leave the cell empty for a gap."
                )
            values[i] = parsed
        return values

    def frame(self) -> "pd.DataFrame":
        """Return floats for numeric columns and text for the others, indexed by line of the file."""
        import pandas as pd

        names = unique_names([name or f"column {j + 1}" for j, name in enumerate(self.header)])
        columns = {
            name: self.numbers([j])[:, 0] if self.is_numeric(j) else self.column(j)
            for j, name in enumerate(names)
        }
        frame = pd.DataFrame(columns, index=pd.Index(self.lines, name="line"))
        frame.attrs["notes"] = self.notes
        return frame


def read_table(
    path: str | os.PathLike[str], *, sheet: str | None = None, decimal: Decimal | None = None
) -> "pd.DataFrame":
    """Read a CSV, TSV or xlsx file as a DataFrame; see `Grid.frame`."""
    return read_grid(path, sheet=sheet, decimal=decimal).frame()


def read_grid(
    path: str | os.PathLike[str], *, sheet: str | None = None, decimal: Decimal | None = None
) -> Grid:
    """Read a CSV, TSV or xlsx file, and find its header, body and decimal mark."""
    path = Path(path)
    rows, form = read_rows(path, sheet)
    notes = [form]
    _name_row_labels(rows)
    width = max(len(row.cells) for row in rows)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))

    header, start = _find_header(rows)
    body = _trim_body(rows[start:], notes)
    if not body:
        raise UserError(f"{path.name} has no rows of data under its header. Export the table again.")
    skipped = [str(row.line) for row in rows[:start] if row is not header]
    if skipped:
        notes.append(f"skipped above the data: line {', '.join(skipped)}")
    names = list(header.cells) if header else [""] * width
    names[0] = names[0].removeprefix("#").strip()
    kept = [j for j in range(width) if names[j] or any(row.cells[j] for row in body)]
    if header and not names[kept[-1]]:
        _refuse_overhang(path, body, kept[-1])
    cells = [row.cells if len(kept) == width else [row.cells[j] for j in kept] for row in body]
    decimal = decimal or decimal_mark(chain.from_iterable(cells), path.name)
    if decimal == "comma":
        notes.append("decimal commas")
    return Grid(path.name, [names[j] for j in kept], cells, [row.line for row in body], decimal, notes)


def unique_names(names: Sequence[str]) -> list[str]:
    """Number the repeats of a name: A, A (2), A (3)."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        unique = name
        while seen[name] > 1 and (unique := f"{name} ({seen[name]})") in taken:
            seen[name] += 1
        taken.add(unique)
        result.append(unique)
    return result


def _mostly_numbers(cells: Sequence[str]) -> bool:
    values = [cell for cell in cells if not is_gap(cell)]
    return 2 * sum(map(is_number, values)) >= len(values)


def _name_row_labels(rows: list[Row]) -> None:
    """R's write.table leaves out the header cell above the row names."""
    first, body = rows[0], rows[1:]
    if len(first.cells) > 2 and body and all(len(row.cells) == len(first.cells) + 1 for row in body):
        labels = [row.cells[0] for row in body]
        counted = labels == [str(i + 1) for i in range(len(body))]
        named = not _mostly_numbers(labels) and all(is_number(c) or is_gap(c) for c in body[0].cells[1:])
        if (counted or named) and any(row.cells[-1] for row in body):
            first.cells.insert(0, "")


def _find_header(rows: list[Row]) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the index of the body's first row."""
    sample = rows[:_SAMPLE]
    lower = sample[len(sample) // 3 :]
    used = [j for j in range(len(rows[0].cells)) if 2 * sum(bool(row.cells[j]) for row in lower) > len(lower)]
    numeric = [j for j in used if 2 * sum(is_number(row.cells[j]) for row in lower) >= len(lower)]

    def is_wide(row: Row) -> bool:
        rest = used[1:] or used
        return 4 * sum(bool(row.cells[j]) for j in rest) >= 3 * len(rest)

    def has_units(row: Row) -> bool:
        """Where the first column names the rows, it has its say; other columns of text have none."""
        return _are_units([row.cells[j] for j in numeric] if used[:1] == numeric[:1] else row.cells)

    def is_data(row: Row) -> bool:
        return bool(numeric) and not has_units(row) and _mostly_numbers([row.cells[j] for j in numeric])

    first = next((i for i, row in enumerate(sample) if is_wide(row) and is_data(row)), None)
    above = [i for i, row in enumerate(sample[:first]) if is_wide(row)]
    if first is None:
        return (rows[above[0]], above[0] + 1) if above else (rows[0], 1)

    def is_units(i: int) -> bool:
        """Under a column called time, a unit of time marks the row, whatever its other units are."""
        name, cell = rows[i - 1].cells[used[0]], rows[i].cells[used[0]].strip("[]()")
        is_timed = i - 1 in above and name.casefold() == "time" and re.fullmatch(_TIME_UNIT, cell)
        return has_units(rows[i]) or bool(is_timed)

    def merit(i: int) -> tuple[bool, bool, int, int]:
        names = [rows[i].cells[j] for j in used]
        return not is_units(i), not names[0].startswith("#"), len(set(names) - {""}), i

    best = max(above, key=merit, default=None)
    names = [rows[best].cells[j] for j in used[1:]] if best is not None else []
    label, *rest = (rows[first].cells[j] for j in used)
    label = rows[first].cells[0] or label
    if not is_number(label) and (best is None or (len(set(names)) < len(names) and _is_time_row(rest))):
        return rows[first], first + 1
    if best is None:
        # Merged cells leave a header with gaps.
        partial = first > 0 and sum(map(bool, rows[first - 1].cells)) > 1 and not is_data(rows[first - 1])
        if partial and not rows[first - 1].cells[0].startswith("#"):
            return rows[first - 1], first
        while first > 0 and is_number(rows[first - 1].cells[used[0]]):
            first -= 1
        return None, first
    return rows[best], above[-1] + 1 if is_units(above[-1]) else best + 1


def _are_units(cells: list[str]) -> bool:
    return any(not is_gap(cell) or _DASHES.fullmatch(cell) for cell in cells) and all(
        _UNIT.fullmatch(cell) or _DASHES.fullmatch(cell) or is_gap(cell) for cell in cells
    )


def _is_time_row(cells: list[str]) -> bool:
    """Whether a row under a row of group names counts time, once or once for each group."""
    values = [to_number(cell, "comma" if "," in cell else "point") for cell in cells]
    numbers = [value for value in values if value is not None]
    steps = [b >= a or b == numbers[0] for a, b in pairwise(numbers)]
    return len(numbers) == len(values) and len(set(numbers)) >= 4 and all(steps)


def _trim_body(rows: list[Row], notes: list[str]) -> list[Row]:
    """Drop comments, and the footnotes and totals under the data."""

    def is_remark(row: Row) -> bool:
        return row.cells[0].startswith(("#", "```")) and not any(map(is_number, row.cells[1:]))

    body = [row for row in rows if not is_remark(row)]
    counted = _mostly_numbers([row.cells[0] for row in body[:_SAMPLE]])
    while len(body) > 1:
        label, *rest = body[-1].cells
        footnote = counted and not is_number(label) and bool(rest) and not any(rest)
        if not (footnote or all(map(_DASHES.fullmatch, body[-1].cells)) or _SUMMARY.fullmatch(label)):
            break
        notes.append(f"skipped under the data: line {body.pop().line}, '{label[:40]}'")
    return body


def _refuse_overhang(path: Path, body: list[Row], last: int) -> None:
    """A number beyond the header's end means that the row's cells have shifted."""
    for row in body:
        if is_number(row.cells[last]):
            raise UserError(
                f"Line {row.line} of {path.name} has a value in column {last + 1}, which has no name in the "
                "header. Name every column, and quote any value that holds the separator."
            )
