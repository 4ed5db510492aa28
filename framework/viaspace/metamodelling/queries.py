"""A user's table as the input of a metamodel: points of the box, or series."""

import os
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from viaspace.errors import UserError, listing, meant, suggestion
from viaspace.metamodelling.curves import own_name
from viaspace.metamodelling.resampling import Series
from viaspace.metamodelling.trained import Trained
from viaspace.studies.points import NOTE, points_in
from viaspace.tables import read_signals, read_table

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]
LABELS = ("run", "sample", "id", "name", "label", "condition")


def read_query(
    table: Table, metamodel: Trained, sheet: str | None
) -> tuple[list[Any], np.ndarray | list[Series]]:
    """A label for each input, and the inputs."""
    if isinstance(table, pd.Series | pd.DataFrame) and NOTE in table.attrs:  # a result's, perhaps as log10
        points = points_in(metamodel.box, table)
        return list(range(1, len(points) + 1)), points
    frame = _frame(table, sheet)
    if (blank := (frame.isna() | frame.isin(["", "-"])).all(axis=1)).any() and not blank.all():
        frame = frame[~blank]
    parameters, variables = metamodel.box.names, metamodel.facts["variables"]
    taken = [*parameters, *variables]
    label = next(filter(None, (_find(own_name(name, taken), frame.columns, taken) for name in LABELS)), None)
    clock = {key: _find(own_name(key, variables), frame.columns, taken) for key in ("phase", "time")}
    if not metamodel.facts["align"]:
        clock["phase"] = None
    column = clock["phase"] or clock["time"]
    if column and (label or pd.api.types.is_numeric_dtype(frame[column])):
        runs = _series(frame, column, column == clock["phase"], label, metamodel)
        return [each.label for each in runs], runs
    found = [name for name in parameters if _find(name, frame.columns, taken)]
    if len(found) == len(parameters) or set(found) - set(variables):
        return frame[label].tolist() if label else list(range(1, len(frame) + 1)), _points(frame, metamodel)
    try:
        signals = read_signals(table if isinstance(table, str | os.PathLike) else frame, sheet=sheet)
        if not any(_find(name, signals.names, taken) for name in variables):
            raise UserError(f"Its columns are {listing(signals.names, 6)}.")
    except UserError as error:
        raise UserError(
            f"The table needs a column for each parameter ({listing(parameters)}), or a time column and the "
            f"variables ({listing(variables, 6)}). {error}"
        ) from None
    rows = pd.DataFrame(signals.values.T, columns=signals.names).assign(**{"(time)": signals.times})
    return [1], _series(rows, "(time)", False, None, metamodel)


def _frame(table: Table, sheet: str | None) -> pd.DataFrame:
    if isinstance(table, str | os.PathLike):
        return read_table(table, sheet=sheet)
    if isinstance(table, Mapping | pd.Series):
        table = pd.DataFrame(dict(table), index=None if any(map(np.ndim, dict(table).values())) else [0])
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise UserError(
            "A table is the path of a file, or a DataFrame or dictionary that holds values by name."
        )
    frame = table.reset_index() if any(table.index.names) else table
    return frame.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _find(name: str, columns: Collection[str], taken: Collection[str]) -> str | None:
    """The column of this name, or else in another letter case, unless the model has that name too."""
    if f"{name} (2)" in columns or list(columns).count(name) > 1:
        raise UserError(f"The table has two columns '{name}'. Remove one.")
    return meant(name, [each for each in columns if each == name or each not in taken])


def _numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    """NaN stands for a gap."""
    cells = frame[column]
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~np.isfinite(numbers) & cells.notna().to_numpy()).any():
        raise UserError(
            f"'{cells[wrong].iloc[0]}' in column '{column}', {frame.index.name} {frame.index[wrong][0]}, "
            "is not a finite number. Correct it."
        )
    return numbers


def _points(frame: pd.DataFrame, metamodel: Trained) -> np.ndarray:
    box, columns = metamodel.box, []
    for name in box.names:
        if (column := _find(name, frame.columns, box.names)) is None:
            others = [each for each in frame.columns if each not in box.names]
            hint = suggestion(name, others) if others else ""
            raise UserError(
                f"There is no value for '{name}'. Give all of {listing(box.names, 30)}. "
                f"{hint if hint.startswith('Did') else ''}".strip()
            )
        columns.append(_numbers(frame, column))
    values = np.column_stack(columns)
    points = box.points_of(values)
    for row, column in np.argwhere(~np.isfinite(points))[:1]:
        place = f"'{box.names[column]}' on {frame.index.name} {frame.index[row]}"
        if np.isnan(values[row, column]):
            raise UserError(f"{place} has no value. Fill it in, or remove that row.")
        raise UserError(
            f"{place} is {values[row, column]:g}, but its scale is logarithmic. "
            "Give positive values themselves, not their logarithms."
        )
    return points


def _series(
    frame: pd.DataFrame, clock: str, is_phase: bool, label: str | None, metamodel: Trained
) -> list[Series]:
    """Each run's measurements. A repeated time is a replicate, and replicates are averaged."""
    known = metamodel.facts["variables"]
    wanted = [*known, metamodel.period_name] if metamodel.facts["align"] else known
    columns = {name: column for name in wanted if (column := _find(name, frame.columns, known))}
    times = _numbers(frame, clock)
    runs, labels = pd.factorize(frame[label].replace("", None)) if label else (np.zeros(len(frame), int), [1])
    for name, missing in ((clock, np.isnan(times)), (label, runs < 0)):
        if missing.any():
            raise UserError(
                f"The {name} on {frame.index.name} {frame.index[missing][0]} is missing. Fill it in."
            )
    numbers = pd.DataFrame(
        {name: _numbers(frame, column) for name, column in columns.items()}, range(len(frame))
    )
    averaged = numbers.groupby([runs, times]).mean()
    edges = np.flatnonzero(np.diff(averaged.index.get_level_values(0))) + 1
    parts = (
        np.split(averaged.index.get_level_values(1).to_numpy(), edges),
        np.split(averaged.to_numpy(), edges),
    )
    return [
        Series(name, times, dict(zip(columns, values.T, strict=True)), is_phase)
        for name, times, values in zip(labels, *parts, strict=True)
    ]
