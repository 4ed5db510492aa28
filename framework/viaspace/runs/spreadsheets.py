"""CSV that a spreadsheet opens without running anything."""

import pandas as pd


def csv_text(table: pd.DataFrame) -> str:
    """The table without its index. Text that would start a formula gets a leading apostrophe."""
    safe = table.rename(columns=_as_text)
    for position, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, safe.iloc[:, position].map(_as_text))
    return safe.to_csv(index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    starts_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if starts_formula else cell
