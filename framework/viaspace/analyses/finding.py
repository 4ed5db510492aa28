"""What the result of every analysis can do, and how it is stored."""

from __future__ import annotations

import dataclasses
import json
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from viaspace.runs import RunResult
from viaspace.studies.box import Box

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from viaspace.reports import Picture, Section

MOST_ROWS_SHOWN = 20


@dataclasses.dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Finding(RunResult):
    """The result of an analysis. Subclass it as a frozen dataclass, and define `answer` and `tables`.

    Its fields are stored: arrays, data frames, boxes, or what JSON can hold.
    """

    title: ClassVar[str] = "Analysis"
    """The heading of its section in the report."""
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    evaluations: int = 0
    failures: int = 0
    """Solver failures, time-outs and crashes. An analysis gives only those that no driver has counted."""
    fixed: dict[str, float] = dataclasses.field(default_factory=dict)
    """The values that the study fixes."""

    @abstractmethod
    def answer(self) -> str:
        """The result in a sentence or two."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that are saved as CSV, by name. The first is printed."""

    def method(self) -> str:
        """Its sentences in a methods paragraph."""
        return ""

    def content(self) -> list[str | pd.DataFrame | Picture]:
        """What the report shows below the answer; by default the top of the first table."""
        from viaspace.reports import shortened_table

        first = [*self.tables().items()][:1]
        return [each for name, table in first for each in shortened_table(table, MOST_ROWS_SHOWN, name)]

    @property
    def warnings(self) -> list[str]:
        return []

    def section(self) -> Section:
        from viaspace.reports import Section

        return Section(self.title, [" ".join([self.answer(), *self._effort()]), *self.content()])

    def describe(self) -> str:
        lines = [self.answer()]
        for table in [*self.tables().values()][:1]:
            shown = table.head(MOST_ROWS_SHOWN)
            lines += ["", shown.to_string(index=False, na_rep="", float_format="{:.3g}".format)]
            lines += [f"and {len(table) - len(shown):,} more rows", ""][len(shown) == len(table) :]
        return "\n".join([*lines, *self._effort(), *(f"Warning: {each}" for each in self.warnings)])

    def summary(self) -> dict[str, Any]:
        """What `--json` prints; by default the answer and the rows of each table."""
        return self.summary_of(**self.tables())

    def summary_of(self, *attributes: str, **more: Any) -> dict[str, Any]:
        """A summary with these attributes and further entries. A table becomes a list of rows."""
        import pandas as pd

        values = {name: getattr(self, name) for name in (*attributes, "evaluations", "failures", "settings")}
        entries = {"answer": self.answer(), **more, **values, "warnings": self.warnings}
        return {k: v.to_dict("records") if isinstance(v, pd.DataFrame) else v for k, v in entries.items()}

    def points_table(self, box: Box, points: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
        """Further columns, then points on the box's scales. A row can be handed to `simulate`."""
        from viaspace.studies import points_table

        table = points_table(box, points, fixed=self.fixed)
        for place, (name, values) in enumerate(columns.items()):
            table.insert(place, name, values, allow_duplicates=True)
        return table

    def _repr_html_(self) -> str:
        from viaspace.reports import Section, fragment

        return fragment(self.answer(), [Section("", [*self.content(), *self._effort()])], self.warnings)

    def _effort(self) -> list[str]:
        return [f"{self.evaluations:,} evaluations, {self.failures:,} failed."] * bool(self.evaluations)

    def to_dataset(self) -> xr.Dataset:
        import pandas as pd
        import xarray as xr

        arrays, facts, types = {}, {}, {}
        for name, value in ((each.name, getattr(self, each.name)) for each in dataclasses.fields(self)):
            if isinstance(value, np.ndarray):
                arrays[name] = ([f"{name}_{axis}" for axis in range(value.ndim)], value)
            elif isinstance(value, Box):
                facts[name], types[name] = value.table(), "box"
            elif isinstance(value, pd.DataFrame):
                facts[name], types[name] = value.to_dict("split"), "table"
            else:
                facts[name] = value
        return xr.Dataset(
            arrays, attrs={"facts": json.dumps(facts, default=_plain), "types": json.dumps(types)}
        )

    def dataset(self) -> xr.Dataset:
        """Its fields, as they are stored."""
        return self.to_dataset()

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        import pandas as pd

        types = json.loads(dataset.attrs.get("types", '{"box": "box"}'))  # version 0.1 recorded none
        readers: dict[str, Any] = {"box": Box.of_table, "table": lambda parts: pd.DataFrame(**parts)}
        facts = {
            name: readers[types[name]](value) if name in types else value
            for name, value in json.loads(dataset.attrs["facts"]).items()
        }
        facts.update((name, array.values) for name, array in dataset.items())
        return cls(**facts)


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(
            f"A finding cannot store a {type(value).__name__}. Use arrays, tables or plain values."
        )
    return value.tolist()
