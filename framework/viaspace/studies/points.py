"""Tables of points that remember their scale, and the reading of labelled rows.

A row of log10 values looks like any other row of numbers. So a result's tables carry a note in their `attrs`,
which pandas hands on to their rows. It hands it on to `10 ** row` as well, so the note includes one column of
the table, and only a row that is found there is converted.
"""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from viaspace.errors import UserError, listing, suggestion
from viaspace.studies.box import Box

Points = ArrayLike | Mapping[str, Any] | pd.Series | pd.DataFrame
NOTE = "viaspace"


def points_table(
    box: Box, points: np.ndarray, *, plain: bool = False, fixed: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """Points on the box's scales as a table, or with `plain` their values. Other columns may be added.

    `fixed` are the study's values that `simulate` needs as well, to give a row's course.
    """
    logs = np.flatnonzero(box.is_log)
    table = pd.DataFrame(box.values_of(points) if plain else points, columns=box.names)
    first = np.sort(points[:, logs[:1]], None).astype("<f8")
    table.attrs[NOTE] = {
        "parameters": box.names,
        "log10": [box.names[column] for column in logs],
        "plain": plain,
        "fixed": dict(fixed or {}),
        "first_log10_column": base64.b64encode(first.tobytes()).decode(),
    }
    return table


def plain_values(row: Mapping[str, float] | pd.Series | pd.DataFrame | None) -> dict[str, float]:
    """Values by name. A row of a result gives its parameters' plain values, and its study's fixed ones."""
    if row is None or isinstance(row, Mapping):
        return dict(row or {})
    if not isinstance(row, pd.Series | pd.DataFrame):
        raise UserError("Give the parameters by name: as a dict, or as a table's row such as .iloc[0].")
    if len(table := _table(row)) != 1:
        raise UserError(f"One row is needed, but the table has {len(table):,}. Choose one with .iloc[0].")
    table, logs = _parameters(table, plain=True)
    values = {str(name): 10.0**each if name in logs else each for name, each in table.iloc[0].items()}
    return row.attrs.get(NOTE, {}).get("fixed", {}) | values


def points_in(box: Box, given: Any, what: str = "A point") -> np.ndarray:
    """One point or several as rows on the box's scales: by their labels, or without any by position."""
    given = _labelled(box, given)
    if isinstance(given, pd.Series | pd.DataFrame | Mapping):
        table = _table(given, what)
        if not pd.api.types.is_integer_dtype(table.columns):
            return _by_label(box, table, what)
        given = table.to_numpy()
    if isinstance(given, list | tuple) and any(
        isinstance(_labelled(box, row), pd.Series | Mapping) for row in given
    ):
        return np.vstack([points_in(box, row, what) for row in given])
    points = np.array(_numbers(given, what), ndmin=2)
    if not points.size:
        return np.empty((0, box.dimension))
    if points.shape[1:] != (box.dimension,):
        raise UserError(
            f"{what} needs {box.dimension} numbers, one for each parameter, not {points[0].size}."
        )
    return points


def _labelled(box: Box, given: Any) -> Any:
    """A row of `itertuples`, or an array of xarray, in a form whose labels are read."""
    if hasattr(given, "to_pandas"):
        return given.to_pandas()
    if set(getattr(given, "_fields", ())) & set(box.names):
        names = [name for name in given._fields if name != "Index" or name in box.names]
        if not any(name.startswith("_") for name in names):  # pandas numbers a name such as `J1.k`
            return {name: getattr(given, name) for name in names}
    return given


def _table(given: Any, what: str = "A point") -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, Mapping):
        return pd.DataFrame(np.atleast_2d(_numbers(list(given.values()), what).T), columns=list(given))
    table = given.to_frame().T
    table.attrs = given.attrs
    return table


def _by_label(box: Box, table: pd.DataFrame, what: str) -> np.ndarray:
    table, logs = _parameters(table, plain=False)
    labels = [str(label) for label in table.columns]
    for label in labels:
        if label not in box.names:
            raise UserError(f"{what} names '{label}', which is not varied. {suggestion(label, box.names)}")
    if sorted(labels) != sorted(box.names):
        raise UserError(f"{what} by name needs exactly the varied parameters: {listing(box.names)}.")
    numbers = _numbers(table.iloc[:, [labels.index(name) for name in box.names]], what)
    is_log = box.is_log if logs is None else np.isin(box.names, logs)
    points = np.where(is_log, numbers, box.points_of(numbers))
    np.power(10.0, numbers, out=points, where=is_log & ~box.is_log)
    return np.where(is_log == box.is_log, numbers, box.snapped(points))


def _parameters(table: pd.DataFrame, plain: bool) -> tuple[pd.DataFrame, Any]:
    """The columns of the parameters, and which hold log10 values.

    Numbers of no known origin are what the caller takes: `plain` values, or on its own scales (None).
    """
    if not (note := table.attrs.get(NOTE)):
        return table, [] if plain else None
    table, logs = table.loc[:, table.columns.isin(note["parameters"])], note["log10"]
    if not table.columns.isin(logs).any():
        return table, []
    if logs[0] in table:
        numbers, known = _numbers(table[logs[0]], "A point"), base64.b64decode(note["first_log10_column"])
        with np.errstate(divide="ignore", invalid="ignore"):
            readings: list[tuple[list[str], np.ndarray]] = [(logs, numbers), ([], np.log10(numbers))]
        for columns, points in readings[::-1] if note["plain"] else readings:
            if _are_among(points, np.frombuffer(known, "<f8")):
                return table, columns
    if note["plain"] == plain:
        return table, [] if plain else logs
    has, wanted = ("plain", "points") if note["plain"] else ("log10", "values")
    raise UserError(
        f"These numbers were derived from a table of {has} values, so their scale is in doubt. "
        f"Derive them from the result's `{wanted}` instead."
    )


def _are_among(numbers: np.ndarray, ascending: np.ndarray) -> bool:
    rounding = 1e-13
    above, below = (np.searchsorted(ascending, numbers + each) for each in (rounding, -rounding))
    return bool((above > below).all())


def _numbers(given: Any, what: str) -> np.ndarray:
    try:
        return np.asarray(given, float)
    except (TypeError, ValueError):
        raise UserError(f"{what} must be numbers, one for each parameter, in rows of one length.") from None
