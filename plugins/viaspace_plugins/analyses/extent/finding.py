"""The ends of a viable region along each parameter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from viaspace import Finding
from viaspace.errors import listing
from viaspace.studies import Box


@dataclass(frozen=True, repr=False, eq=False)
class Extent(Finding):
    """The least and the greatest viable value that were found of some parameters."""

    title = "Extent of the region"
    box: Box
    names: list[str]
    ends: np.ndarray
    """Every parameter of the box × its lower and upper end, on its scale."""
    sampled: np.ndarray
    """The same among the run's own points."""
    unsettled: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """In plain values."""
        (least, most), (low, high) = self.box.values_of(self.ends.T), self.box.values_of(self.sampled.T)
        faces = np.column_stack([self.ends[:, 0] <= self.box.low, self.ends[:, 1] >= self.box.high]).tolist()
        columns = {"least": least, "most": most, "least_sampled": low, "most_sampled": high}
        bound = [[["", "upper"], ["lower", "both"]][lower][upper] for lower, upper in faces]
        table = pd.DataFrame({"parameter": self.box.names, **columns, "reaches_bound": bound})
        return table[table["parameter"].isin(self.names)].reset_index(drop=True)

    def answer(self) -> str:
        table, columns = self.table, np.isin(self.box.names, self.names)
        ratios = (np.diff(self.ends) / np.maximum(np.diff(self.sampled), 1e-300))[columns, 0]
        widest = table.iloc[int(ratios.argmax())]
        return (
            f"The region ends inside the range on both sides for {(table['reaches_bound'] == '').sum()} of "
            f"{len(table)} parameters. It passes its sample furthest in {widest['parameter']}, which is "
            f"viable from {widest['least']:.4g} to {widest['most']:.4g}."
        )

    @property
    def warnings(self) -> list[str]:
        note = f"The search did not settle for {listing(self.unsettled)}. Raise --budget, or name fewer."
        return [note] * bool(self.unsettled)

    def method(self) -> str:
        return "The extent along a parameter is how far it could be moved with the others optimised."

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"ends": self.table}

    def content(self) -> list[Any]:
        return [self.table]
