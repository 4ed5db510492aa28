"""Time series in a grid: which way the signals run, and where the times stand."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from viaspace.errors import UserError
from viaspace.plugins import Options

from .grid import Grid, read_grid, unique_names
from .numbers import Decimal, is_gap
from .signals import Signals
from .times import Dot, parse_time, parse_times

if TYPE_CHECKING:
    import pandas as pd

_TIME_NAME = re.compile(r"(elapsed[\s_]*)?time([\s_]*(points?|stamp))?(?![a-z]).*|zeit|temps|tiempo", re.I)
_UNIT_NAME = re.compile(
    r"(t|zt|ct|h|hrs?|hours?|min|minutes?|sec|seconds?|days?|weeks?|months?|years?|dates?|datetime|frames?)"
    r"\s*([(\[/].*)?",
    re.IGNORECASE,
)
_REPLICATE_NAME = re.compile(r"(rep|replicates?|repeat)([\s_]*(id|no|number))?", re.IGNORECASE)


class Layout(Options):
    """Answers for a table that can be read in more than one way."""

    signals_in: Literal["rows", "columns"] | None = Field(None, description="Which way the signals run.")
    time_column: str | None = Field(None, description="The name of the column that holds the times.")
    time_step: PositiveFloat | None = Field(
        None, description="The time between samples, for a table that has no times or only counts frames."
    )
    dot: Dot | None = Field(None, description="What the 1 of a header such as 2.1 is.")
    decimal: Decimal | None = Field(None, description="The decimal mark.")
    sheet: str | None = Field(None, description="The sheet of a workbook.")
    pool_repeats: bool = Field(False, description="Take signals of one name as replicates of one signal.")


def read_signals(
    table: "str | os.PathLike[str] | pd.DataFrame",
    *,
    signals_in: Literal["rows", "columns"] | None = None,
    time_column: str | None = None,
    time_step: float | None = None,
    dot: Literal["replicate", "decimal"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    sheet: str | None = None,
    pool_repeats: bool = False,
) -> Signals:
    """Read time series from a file or a DataFrame.

    Parameters
    ----------
    table : str, path or DataFrame
        Time series, with the signals in rows or in columns.
    signals_in : {"rows", "columns"}, optional
        Which way the signals run.
    time_column : str, optional
        The name of the column that holds the times.
    time_step : float, optional
        The time between samples, for a table that has no times or only counts frames.
    dot : {"replicate", "decimal"}, optional
        What the 1 of a header such as 2.1 is.
    decimal : {"point", "comma"}, optional
        The decimal mark.
    sheet : str, optional
        The sheet of a workbook.
    pool_repeats : bool
        Take signals of one name as replicates of one signal.

    Returns
    -------
    Signals
        Their names, times and values, with notes on how the table was read.

    Examples
    --------
    >>> import pandas as pd
    >>> from viaspace.tables import read_signals
    >>> read_signals(pd.DataFrame({"time": [0, 4, 8], "Per2": [1.0, 3.0, 2.0]})).names
    ['Per2']
    """
    layout = Layout.parse({key: each for key, each in locals().items() if key in Layout.model_fields})
    if isinstance(table, str | os.PathLike):
        grid = read_grid(table, sheet=layout.sheet, decimal=layout.decimal)
    else:
        grid = _grid_of_frame(table)
    grid = _promote_time_row(grid)
    notes = list(grid.notes)
    of_times = _time_column(grid, layout)
    if _runs_in_rows(grid, layout, of_times):
        names, times, values = _from_rows(grid, layout, notes)
    else:
        names, times, values = _from_columns(grid, layout, of_times, notes)
    if not names or not np.isfinite(values).any():
        raise UserError(f"{grid.source} holds no signal with numbers. Give it a time and a value column.")
    if layout.time_step:
        times = _in_steps(times, layout.time_step)
    if len(set(names)) < len(names):
        if layout.pool_repeats:
            names, times, values = _gather(np.repeat(names, len(times)), np.tile(times, len(names)), values)
        else:
            notes.append("repeated names are numbered; --pool-repeats takes them as replicates")
    order = np.argsort(times, kind="stable")
    distinct = np.unique(times)
    notes.append(f"{len(names)} signals at {len(distinct)} times from {distinct[0]:g} to {distinct[-1]:g}")
    if len(distinct) < len(times):
        notes.append(f"{len(times)} samples, as a repeated time is a replicate")
    if gaps := int(np.isnan(values).sum()):
        notes.append(f"{gaps} gaps")
    return Signals(unique_names(names), times[order], values[:, order], notes)


_Series = tuple[list[str], NDArray[np.float64], NDArray[np.float64]]


def _grid_of_frame(frame: "pd.DataFrame") -> Grid:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise UserError("A table is the path of a file, or a DataFrame that holds values.")
    if frame.index.name or not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index(names=frame.index.name or "", allow_duplicates=True)
    rows = [["" if pd.isna(cell) else str(cell) for cell in row] for row in frame.to_numpy(dtype=object)]
    lines = list(range(1, len(rows) + 1))
    return Grid("the DataFrame", [str(name) for name in frame.columns], rows, lines, "point", [])


def _promote_time_row(grid: Grid) -> Grid:
    """Under a header of sample names, or none, a row called 'time' is the real header."""
    for i, (label, *cells) in enumerate(grid.rows[:5]):
        named = _TIME_NAME.fullmatch(label) or label in ("ZT", "CT")
        if named and cells and all(parse_time(cell) is not None for cell in cells):
            rows, lines = (part[:i] + part[i + 1 :] for part in (grid.rows, grid.lines))
            return replace(grid, header=grid.rows[i], rows=rows, lines=lines)  # type: ignore[arg-type]
    return grid


def _time_column(grid: Grid, layout: Layout) -> int | None:
    """Find the column of times by its name or, failing that, by its values."""
    if layout.time_column is not None:
        names = [name.casefold() for name in grid.header]
        if layout.time_column.casefold() not in names:
            raise UserError(f"{grid.source} has no column '{layout.time_column}': {grid.header[:10]}.")
        return names.index(layout.time_column.casefold())
    for pattern in (_TIME_NAME, _UNIT_NAME):
        named = [j for j, name in enumerate(grid.header) if pattern.fullmatch(name)]
        if pattern is _UNIT_NAME:
            # T and H also name species.
            named = [j for j in named if len(grid.header[j]) > 1 or _counts_time(grid, j)]
        named = [j for j in named if parse_time(grid.header[j]) is None]
        if len(named) > 1:
            raise UserError(
                f"The columns {[grid.header[j] for j in named[:5]]} of {grid.source} could each hold the "
                "times. Choose one with --time-column."
            )
        if named:
            return named[0]
    first = next((j for j in range(len(grid.header)) if grid.is_numeric(j) or _counts_time(grid, j)), 0)
    if first <= 1 and _counts_time(grid, first):
        indexed = first == 0 and not grid.header[0] and _is_row_number(grid, 0)
        return 1 if indexed and len(grid.header) > 2 and _counts_time(grid, 1, evenly=True) else first
    last = len(grid.header) - 1
    return last if _counts_time(grid, last, evenly=True) else None


def _counts_time(grid: Grid, column: int, evenly: bool = False) -> bool:
    """Whether a column's values only rise, or are evenly spaced in any order."""
    times = [parse_time(cell) for cell in grid.column(column) if cell]
    if None in times or len(set(times)) < 3:
        return False
    values = np.array(times, dtype=float)
    steps = np.diff(np.unique(values))
    return bool(np.allclose(steps, steps[0], rtol=0.02) or (not evenly and (np.diff(values) >= 0).all()))


def _is_row_number(grid: Grid, column: int) -> bool:
    return any(grid.column(column) == [str(i + first) for i in range(len(grid.rows))] for first in (0, 1))


def _runs_in_rows(grid: Grid, layout: Layout, time_column: int | None) -> bool:
    if layout.signals_in or layout.time_column:
        return layout.signals_in == "rows"
    timed = [name for name in grid.header[1:] if parse_time(name) is not None]
    if len(timed) < 3 or (2 * len(timed) < len(grid.header) - 1 and time_column is not None):
        return False
    if time_column is None:
        # X1, X2, X3 with no labels beside them are names.
        return not (grid.is_numeric(0) and parse_time(grid.header[0]) is not None and timed[0][0].isalpha())
    name = grid.header[time_column]
    named = _TIME_NAME.fullmatch(name) or _UNIT_NAME.fullmatch(name)
    if not _counts_time(grid, time_column) and (not named or not grid.is_numeric(time_column)):
        return True
    if named:
        return False
    if all(re.match("ZT|CT", label, re.IGNORECASE) for label in timed) or time_column > 0:
        return True
    raise UserError(
        f"Both the header and the first column of {grid.source} could hold the times. "
        "Give --signals-in rows or --signals-in columns."
    )


def _from_rows(grid: Grid, layout: Layout, notes: list[str]) -> _Series:
    header, columns = grid.header, range(len(grid.header))
    if not any(header):
        raise UserError(f"{grid.source} has no header. Add a first row with the time of each column.")
    timed = [j for j in columns if parse_time(header[j]) is not None]
    if not timed and layout.time_step:
        timed = [j for j in columns[1:] if grid.is_numeric(j)]
        times = np.arange(len(timed), dtype=float)
    elif not timed:
        raise UserError(
            f"The header of {grid.source} holds no times, such as 4, ZT4 or CT18_rep2. "
            "Write them there, or give --time-step for evenly spaced columns."
        )
    else:
        times = parse_times([header[j] for j in timed], layout.dot, notes)
    others = [j for j in columns if j not in set(timed)]
    for j in others:
        meant = is_gap(header[j]) or re.search(r"^(ZT|CT|#|inf$)|(^|\s)\d", header[j], re.IGNORECASE)
        between = timed[0] < j < timed[-1] or (j > 0 and meant)
        if between and grid.is_numeric(j) and any(grid.column(j)):
            raise UserError(
                f"The header '{header[j]}' of column {j + 1} in {grid.source} is not a time, as its "
                "neighbours are. Write its time there, or remove the column."
            )
    label = next((j for j in others if not grid.is_numeric(j)), others[0] if others else None)
    labels = [""] * len(grid.rows) if label is None else grid.column(label)
    notes.append("signals in rows, times in the header")
    _note_unused(grid, [j for j in others if j != label], notes)
    names = [" ".join(name.split()) or f"row {i + 1}" for i, name in enumerate(labels)]
    return names, times, grid.numbers(timed)


def _from_columns(grid: Grid, layout: Layout, time_column: int | None, notes: list[str]) -> _Series:
    others = [j for j in range(len(grid.header)) if j != time_column]
    text = [j for j in others if not grid.is_numeric(j)]
    if time_column is None:
        if 0 in text and not layout.signals_in:
            raise UserError(
                f"{grid.source} has times neither in its header nor in a column. Write times such as 4, ZT4 "
                "or 2024-05-01 08:00, or give --signals-in and --time-step for evenly spaced samples."
            )
        notes.append("signals in columns; no time column, so rows count from 0 (--time-step sets the unit)")
        times = np.arange(len(grid.rows), dtype=float)
    else:
        notes.append(f"signals in columns, times in column '{grid.header[time_column] or time_column + 1}'")
        times = _column_times(grid, time_column, layout, notes)
    counters = [
        j
        for j in others
        if _REPLICATE_NAME.fullmatch(grid.header[j])
        or _TIME_NAME.fullmatch(grid.header[j])
        or (j == 0 and not grid.header[j] and time_column is not None and _is_index(grid, j))
    ]
    columns = [j for j in others if j not in text and j not in counters]
    names = [" ".join(grid.header[j].split()) or f"column {j + 1}" for j in columns]
    values = grid.numbers(columns).T
    groups = [j for j in text if j not in counters and 1 < len(set(grid.column(j))) <= len(grid.rows) / 3]
    if len(np.unique(times)) == len(times):
        groups = []
    _note_unused(grid, [j for j in others if j not in columns and j not in groups], notes)
    if not groups or not columns:
        return names, times, values
    notes.append(f"one signal for each value of {', '.join(repr(grid.header[j]) for j in groups)}")
    labels = [" ".join(row[j] for j in groups) for row in grid.rows]
    long_names = [f"{label} {name}" if len(names) > 1 else label for name in names for label in labels]
    return _gather(np.array(long_names), np.tile(times, len(names)), values)


def _is_index(grid: Grid, column: int) -> bool:
    return all(cell.isdigit() for cell in grid.column(column))


def _column_times(grid: Grid, column: int, layout: Layout, notes: list[str]) -> NDArray[np.float64]:
    cells = grid.column(column)
    numeric = grid.is_numeric(column) and layout.dot != "replicate"
    for cell, line in zip(cells, grid.lines, strict=True):
        if is_gap(cell) or (not numeric and parse_time(cell) is None):
            raise UserError(
                f"'{cell[:40]}' on line {line} of {grid.source} is not a time. "
                "Write times such as 4, ZT4, 1:30 or 2024-05-01 08:00."
            )
    return grid.numbers([column])[:, 0] if numeric else parse_times(cells, layout.dot, notes)


def _note_unused(grid: Grid, columns: list[int], notes: list[str]) -> None:
    if columns:
        notes.append(f"not used: column {', '.join(repr(grid.header[j] or j + 1) for j in columns)}")


def _in_steps(times: NDArray[np.float64], step: float) -> NDArray[np.float64]:
    if not np.array_equal(times, np.round(times)) or np.diff(np.unique(times)).min(initial=np.inf) != 1:
        raise UserError("The table has times of its own, which do not count frames. Leave out --time-step.")
    return times * step


def _gather(names: NDArray[np.str_], times: NDArray[np.float64], values: NDArray[np.float64]) -> _Series:
    """Turn single measurements into signals; those of one name and time become replicates."""
    import pandas as pd

    long = pd.DataFrame({"name": names, "time": times, "value": values.ravel()})
    long["replicate"] = long.groupby(["name", "time"]).cumcount()
    wide = long.pivot(index="name", columns=["time", "replicate"], values="value").loc[long["name"].unique()]
    return list(wide.index), wide.columns.get_level_values("time").to_numpy(float), wide.to_numpy(float)
