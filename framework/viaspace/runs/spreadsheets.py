"""CSV that a spreadsheet opens without running anything."""

import numpy as np
import pandas as pd
from pydantic_core import to_json

ROWS_AT_ONCE = 10_000


def csv_text(table: pd.DataFrame) -> str:
    """The table without its index. Text that would start a formula gets a leading apostrophe."""
    starts = range(0, max(len(table), 1), ROWS_AT_ONCE)
    return "".join(_lines(table.iloc[start : start + ROWS_AT_ONCE], header=not start) for start in starts)


def _lines(table: pd.DataFrame, header: bool) -> str:
    safe = table.rename(columns=_as_text)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column.dtype):
            safe.isetitem(position, column.map(_as_text))
        elif column.dtype == float and len(column) and np.isfinite(column).all():
            # The shortest digits that read back exactly, as pandas writes them, in a fraction of its time.
            digits = to_json(column.tolist()).decode()[1:-1].split(",")
            safe.isetitem(position, pd.Series(digits, column.index, object))
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _as_text(cell: object) -> object:
    starts_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if starts_formula else cell
