"""What the result of every analysis can do, and how it is stored."""

from __future__ import annotations

import dataclasses
import json
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from viaspace.runs import Result
from viaspace.studies.box import Box

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from viaspace.reports import Picture, Section

MOST_ROWS_PRINTED = 20


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Finding(Result):
    """Its fields are arrays, a box, or what JSON can hold. Tables and figures are derived from them."""

    title: ClassVar[str]
    settings: dict[str, Any]
    evaluations: int
    failures: int
    """Solver failures, time-outs and crashes. They count as not viable."""

    @abstractmethod
    def answer(self) -> str:
        """The result in a sentence or two."""

    @abstractmethod
    def method(self) -> str:
        """Its sentences in a methods paragraph."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that are saved as CSV, by name. The first is printed."""

    @abstractmethod
    def content(self) -> list[str | pd.DataFrame | Picture]:
        """What the report shows below the answer."""

    @property
    def warnings(self) -> list[str]:
        return []

    def figure(self) -> Figure:
        """The main figure. `viaspace.figures` has each one."""
        from viaspace.reports import Picture

        return next(item.figure for item in self.content() if isinstance(item, Picture))

    def section(self) -> Section:
        from viaspace.reports import Section

        return Section(self.title, [" ".join([self.answer(), *self._effort()]), *self.content()])

    def describe(self) -> str:
        table = next(iter(self.tables().values()), pd.DataFrame())
        shown = table.head(MOST_ROWS_PRINTED).to_string(index=False, na_rep="", float_format="{:.3g}".format)
        more = [f"and {len(table) - MOST_ROWS_PRINTED:,} more rows"] * (len(table) > MOST_ROWS_PRINTED)
        notes = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([self.answer(), *["", shown, *more, ""] * bool(len(table)), *self._effort(), *notes])

    def _repr_html_(self) -> str:
        from viaspace.reports import Section, fragment

        return fragment(self.answer(), [Section("", [*self.content(), *self._effort()])], self.warnings)

    def _effort(self) -> list[str]:
        return [f"{self.evaluations:,} evaluations, {self.failures:,} failed."] * bool(self.evaluations)

    def _summary(self, *names: str) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in (*names, "evaluations", "failures", "settings")}
        tables = {k: v.to_dict("records") for k, v in values.items() if isinstance(v, pd.DataFrame)}
        return {"answer": self.answer(), **values, **tables, "warnings": self.warnings}

    def dataset(self) -> xr.Dataset:
        import xarray as xr

        arrays, facts = {}, {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                arrays[field.name] = ([f"{field.name}_{axis}" for axis in range(value.ndim)], value)
            elif isinstance(value, Box):
                facts[field.name] = value.table()
            else:
                facts[field.name] = value
        return xr.Dataset(arrays, attrs={"facts": json.dumps(facts)})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        facts = json.loads(dataset.attrs["facts"])
        if "box" in facts:
            facts["box"] = Box.of_table(facts["box"])
        return cls(**facts | {str(name): array.values for name, array in dataset.items()})


def beside(box: Box, points: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
    """Further columns, then the points. A parameter may share a column's name."""
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(points, columns=box.names)], axis=1)
