"""What every command's result can do."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Result(ABC):
    """The answer of a command. A subclass defines `summary` and `describe`, and whatever else it has."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def describe(self) -> str:
        """What the command prints for a person, the answer first."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """The result as tables, by name, the main one first. A run folder holds each as a CSV file."""
        import pandas as pd

        facts = self.summary()
        tables = {
            key: pd.DataFrame(rows)
            for key, rows in facts.items()
            if isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)
        }
        single = {key: each for key, each in facts.items() if not pd.api.types.is_list_like(each)}
        return tables | {"summary": pd.DataFrame([single])}

    def figure(self, ax: Axes | None = None) -> Figure:
        """The main figure, drawn in the place of `ax` if one is given. By default it shows the main table."""
        from viaspace.reports import table_figure

        return table_figure(next(iter(self.tables().values())), ax)

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.describe())}</pre>"


class RunResult(Result):
    """A result that a run folder holds."""

    @abstractmethod
    def to_dataset(self) -> xr.Dataset:
        """All that its kind of run needs to read it back."""

    @property
    def is_finished(self) -> bool:
        """False if `resume` would go on with it."""
        return True
