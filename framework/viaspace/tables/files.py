"""The rows of a delimited text file or a workbook, as text."""

import csv
import datetime
import io
import re
import unicodedata
import zipfile
from pathlib import Path
from typing import NamedTuple

from viaspace.errors import UserError
from viaspace.reading.text import decoded

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Commas come last, as they also stand inside the numbers of files with another separator.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars"}


class Row(NamedTuple):
    """The cells of one line of a file."""

    line: int
    cells: list[str]


def read_rows(path: Path, sheet: str | None) -> tuple[list[Row], str]:
    """Return the rows that hold anything, and the file's form in words."""
    if not path.is_file():
        raise UserError(f"There is no file {path}. Give the path of a CSV, TSV or xlsx table.")
    _limit(path, path.stat().st_size, MAX_BYTES, "bytes")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    if content.startswith(_WORKBOOK_SIGNATURES):
        rows, form = _workbook_rows(path, content, sheet)
    else:
        rows, form = _text_rows(path, content)
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise UserError(f"{path.name} is empty. Export the table again.")
    _limit(path, len(rows) * max(len(row.cells) for row in rows), MAX_CELLS, "cells")
    return rows, form


def _limit(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise UserError(
            f"{path.name} holds {size:,} {unit}, and the limit is {limit:,}. Keep the part that you need."
        )


def _text_rows(path: Path, content: bytes) -> tuple[list[Row], str]:
    try:
        text = unicodedata.normalize("NFC", decoded(content, path))
    except UserError:
        raise UserError(f"{path.name} is neither text nor a workbook. Save it as CSV, TSV or xlsx.") from None
    lines = list(io.StringIO(text, newline=None))
    sample = [line for line in lines[:500] if line.strip() and not line.startswith(("#", "```"))][-50:]
    separator = next((s for s in _SEPARATORS if 2 * sum(s in line for line in sample) > len(sample)), " ")
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    _limit(path, text.count(separator), MAX_CELLS, "cells")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if reader.line_num > line + 2 and any(
                cell.count("\n") > 2 and separator in cell for cell in cells
            ):
                raise csv.Error("a quotation mark is not closed")
            rows.append(Row(line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"Line {line} of {path.name} cannot be read: {error}. Correct that line.") from error
    if separator == " ":
        _require_even(path, rows)
    return rows, f"text separated by {_SEPARATORS.get(separator, 'spaces')}"


def _require_even(path: Path, rows: list[Row]) -> None:
    """Spaces cannot mark an empty cell, so a short row would shift its values unseen."""
    numeric = [row for row in rows if row.cells and re.fullmatch(r"[-+.,\deE]+", row.cells[-1])]
    width = max((len(row.cells) for row in numeric[-50:]), default=0)
    start = next((i for i, row in enumerate(numeric) if len(row.cells) == width), 0)
    for row in numeric[start:]:
        if len(row.cells) != width:
            raise UserError(
                f"Line {row.line} of {path.name} has {len(row.cells)} values separated by spaces, and others "
                f"have {width}. Write NA for a gap, or separate the values with commas or tabs."
            )


def _workbook_rows(path: Path, content: bytes, sheet: str | None) -> tuple[list[Row], str]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if content.startswith(b"PK"):
            unpacked = sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(content)).infolist())
            _limit(path, unpacked, 5 * MAX_BYTES, "bytes when unpacked")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None and sheet not in book.sheet_names:
            raise UserError(f"{path.name} has no sheet '{sheet}'. Its sheets are {book.sheet_names}.")
        visible = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in ([sheet] if sheet else visible)
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{path.name} cannot be read as a workbook ({error}). Save it again.") from error
    filled = [name for name, rows in sheets.items() if any(isinstance(c, float) for r in rows for c in r)]
    filled = filled or [name for name, rows in sheets.items() if rows]
    if len(filled) > 1:
        raise UserError(f"{path.name} has several sheets with data: {filled}. Choose one with --sheet.")
    if not filled:
        return [], ""
    rows = [Row(i, [_cell_text(cell) for cell in cells]) for i, cells in enumerate(sheets[filled[0]], 1)]
    return rows, f"workbook, sheet '{filled[0]}'"


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return unicodedata.normalize("NFC", str(cell)).strip()
