"""The share of the viable points that still work without each reaction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from viaspace import Finding, figures
from viaspace.errors import listing
from viaspace.reports import Picture

MOST_NAMED = 6
MOST_DRAWN = 30


@dataclass(frozen=True, repr=False, eq=False)
class Dispensable(Finding):
    """At how many of the points each reaction's loss left the model `viable`, or its simulation `failed`."""

    title = "Dispensable reactions"
    names: list[str]
    viable: np.ndarray
    failed: np.ndarray

    @property
    def reactions(self) -> pd.DataFrame:
        """The share of the points that work without each reaction, the most dispensable first.

        `low` and `high` are an exact 95% interval. A failed simulation gives no verdict, and so widens it.
        """
        count, most = self.settings["points"], self.viable + self.failed
        table = {
            "reaction": self.names,
            "works_without": self.viable / count,
            "low": np.where(self.viable > 0, betaincinv(self.viable, count - self.viable + 1, 0.025), 0),
            "high": np.where(most < count, betaincinv(most + 1, count - most, 0.975), 1),
            "failed": self.failed / count,
        }
        by = ["works_without", "failed"]
        return pd.DataFrame(table).sort_values(by, ascending=False, kind="stable", ignore_index=True)

    def answer(self) -> str:
        table, tried = self.reactions, f"{self.settings['points']:,} viable points tried"
        spared, others = table[table["works_without"] > 0], table[table["works_without"] == 0]
        unknown, needed = others["reaction"][others["failed"] > 0], others["reaction"][others["failed"] == 0]
        if len(needed) == len(table):
            return f"No reaction is dispensable: each is needed at all {tried}."
        named = (f"{each.reaction} ({100 * each.works_without:.3g}%)" for each in spared.itertuples())
        sentences = [
            f"Dispensable reactions, with the share of the {tried} that work without each: "
            f"{listing(named, MOST_NAMED)}."
            if len(spared)
            else f"No reaction was dispensable at the {tried}."
        ]
        if len(needed):
            sentences.append(f"Needed at all of them: {listing(needed, MOST_NAMED)}.")
        if len(unknown):
            sentences.append(f"Without {listing(unknown, MOST_NAMED)}, simulations fail and give no verdict.")
        return " ".join(sentences)

    def method(self) -> str:
        return (
            f"Each reaction was turned off on its own at {self.settings['points']:,} uniform viable points, "
            "and counted as dispensable at those that stayed viable."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"reactions": self.reactions}

    def content(self) -> list[Any]:
        if not (self.viable.any() or self.failed.any()):
            return []
        caption = (
            "The share of the viable points that still work when one reaction is turned off and nothing is "
            "adjusted, with its 95% interval. Two that are each dispensable may not be so together."
        )
        if len(self.names) > MOST_DRAWN:
            return [caption, self.reactions.round(2)]
        return [Picture("dispensable", self.figure(), caption)]

    def figure(self, ax: Axes | None = None) -> Figure:
        """A bar for each of the most dispensable reactions."""
        table = self.reactions.head(MOST_DRAWN)
        ends = table["low"].to_numpy(), table["high"].to_numpy()
        return figures.style.share_bars(
            table["reaction"].tolist(), table["works_without"].to_numpy(), ends, ax
        )
