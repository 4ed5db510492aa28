"""The files of a data cost as signals, one set for each condition."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from viaspace import Model, UserError
from viaspace.errors import listing, meant, suggestion
from viaspace.studies import Condition
from viaspace.tables import Layout, Signals, read_grid, read_signals
from viaspace_plugins.costs.fitting.data import Data


@dataclass(frozen=True)
class Recorded:
    """What was measured in one condition."""

    label: str
    condition: Condition
    signals: Signals
    repeating: dict[str, list[str]]
    """Columns whose few values may tell rows of one time apart, with those values."""


def recorded(cost: Data, model: Model, base: Path) -> list[Recorded]:
    Layout.parse(cost.layout, "cost.layout")
    try:
        return [
            each for name, file in cost.files().items() for each in _of_file(cost, model, base / file, name)
        ]
    except UserError as error:
        if option := re.search(r" --([a-z-]+)", str(error)):
            raise UserError(
                f"{error} In a study, that is cost.layout.{option[1].replace('-', '_')}."
            ) from None
        raise


def _of_file(cost: Data, model: Model, path: Path, name: str) -> Iterator[Recorded]:
    grid = read_grid(path, sheet=cost.layout.get("sheet"), decimal=cost.layout.get("decimal"))
    ignored = {_column(each, grid.header, path) for each in cost.ignore if not name or each in grid.header}
    kept = [index for index, each in enumerate(grid.header) if each not in ignored]
    grid = replace(
        grid, header=[grid.header[j] for j in kept], rows=[[row[j] for j in kept] for row in grid.rows]
    )
    frame = grid.frame().set_axis(grid.header, axis=1)
    by = _condition_columns(cost, model, frame, path)
    if not name and not any(column for column in by if not model.has(column)) and cost.conditions:
        if len(cost.conditions) > 1:
            raise UserError(
                f"No column of {path.name} names the conditions {listing(cost.conditions)}. Say which does "
                "as cost.condition_columns, or give a table for each."
            )
        name = next(iter(cost.conditions))
    for column in by:
        if (empty := frame[column].isna() | (frame[column] == "")).any():
            raise UserError(
                f"Line {empty.idxmax()} of {path.name} has no '{column}'. Fill it in on every row."
            )
    for values, rows in frame.groupby(by, sort=False) if by else [((), frame)]:
        labels, condition = ([name], dict(_named(cost, name, path))) if name else ([], {})
        for column, value in zip(by, values, strict=True):
            text = value if isinstance(value, str) else f"{value:.12g}"
            is_value = model.has(column) and not isinstance(value, str)
            labels.append(f"{column} = {text}" if is_value else text)
            condition |= {column: float(value)} if is_value else _named(cost, text, path)
        yield _read(cost, ", ".join(labels), condition, rows.drop(columns=by), path)


def _column(name: str, header: list[str], path: Path) -> str:
    if (column := meant(name, header)) is None:
        raise UserError(f"{path.name} has no column '{name}'. {suggestion(name, header)}")
    return column


def _condition_columns(cost: Data, model: Model, frame: pd.DataFrame, path: Path) -> list[str]:
    """By default: one called 'condition', those that hold conditions' names, and those named as constants."""
    header = list(frame.columns)
    if cost.condition_columns is not None:
        return [_column(name, header, path) for name in cost.condition_columns]
    names = {name.casefold() for name in cost.conditions}
    constants = {name for name, each in model.quantities.items() if not each.changes} - set(cost.observables)
    return [
        column
        for column in header
        if header.count(column) == 1 and column.casefold() not in ("t", "time")
        if (column.casefold() == "condition" and (names or frame[column].nunique() > 1))
        or (column in constants and 2 * frame[column].nunique() <= len(frame))
        or (column in constants and cost.time is not None)
        or any(isinstance(cell, str) and cell.casefold() in names for cell in frame[column].unique())
    ]


def _named(cost: Data, label: str, path: Path) -> Condition:
    if (name := meant(label, cost.conditions)) is None:
        hint = f" {suggestion(label, cost.conditions)}" if cost.conditions else ""
        raise UserError(
            f"{path.name} has the condition '{label}', which [cost.conditions] lacks. Add what it sets, or "
            f'"{label}" = {{}} if nothing.{hint}'
        )
    return cost.conditions[name]


def _read(cost: Data, label: str, condition: Condition, rows: pd.DataFrame, path: Path) -> Recorded:
    layout = {key: value for key, value in cost.layout.items() if key not in ("sheet", "decimal")}
    lines, rows = rows.index, rows.reset_index(drop=True)
    if cost.time is not None:
        rows, layout = rows.assign(**{"(time)": 0.0}), layout | {"time_column": "(time)"}
    layout["pool_repeats"] = True
    try:
        signals = read_signals(rows, **layout)
    except UserError as error:
        in_file = re.sub(r"(?<=line )\d+(?= of)", lambda row: str(lines[int(row[0]) - 1]), str(error))
        raise UserError(in_file.replace("the DataFrame", path.name)) from None
    notes = " ".join(signals.notes)
    time_column = re.search("times in column '(.*?)'", notes)
    if not time_column and "times in the header" not in notes and "time_step" not in layout:
        raise UserError(
            f"{path.name} has no column of times. Name one 'time', or give cost.time for all its rows."
        )
    if signals.times[0] < 0:
        raise UserError(
            f"{path.name} has the time {signals.times[0]:g}, before the model starts. Count from 0."
        )
    times = signals.times * cost.time_factor if cost.time is None else np.full(len(signals.times), cost.time)
    repeating = {}
    if time_column and len(rows) > rows.iloc[:, list(rows.columns).index(time_column[1])].nunique():
        for column, cells in rows.items():
            is_plain = column == time_column[1] or re.match("rep", str(column), re.IGNORECASE)
            if not is_plain and 1 < cells.nunique() <= len(rows) / 2:
                repeating[str(column)] = [str(cell) for cell in cells.dropna().unique()]
    return Recorded(label, condition, replace(signals, times=times), repeating)
