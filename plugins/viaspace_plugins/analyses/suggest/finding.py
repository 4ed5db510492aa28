"""The measurements that would teach the most."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace import Finding, figures
from viaspace.errors import listing
from viaspace.reports import Picture

style = figures.style

LITTLE = 0.02  # nats
MOST_ROWS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Suggestions(Finding):
    """Candidate measurements with their expected information, in nats."""

    title = "What to measure next"
    about: str
    experiments: pd.DataFrame
    """The chosen ones in order, each with what it adds to the earlier, and the 90% range of its value."""
    candidates: pd.DataFrame
    """All of them, each with what it teaches alone."""
    noises: dict[str, str]
    """The σ that was assumed for each variable."""
    models: dict[str, float]
    """The probability of each model that was simulated."""
    points: int
    left_out: int
    """The points at which a simulation failed."""

    def answer(self) -> str:
        first, total = self.experiments.iloc[0], self.experiments["information"].sum()
        if first["information"] < LITTLE:
            return f"None of the {len(self.candidates):,} candidates would teach much about {self.about}."
        where = f" in {first['condition']}" * (self.candidates["condition"].nunique() > 1)
        together = f", and the {len(self.experiments)} below {total:.2g}" * (len(self.experiments) > 1)
        return (
            f"To learn about {self.about}, measure {first['observable']}{where} at time {first['time']:g}. "
            f"Of {len(self.candidates):,} candidates it teaches most, {first['information']:.2g} nats"
            f"{together}; {math.log(2):.2f} nats halve what is still possible."
        )

    @property
    def warnings(self) -> list[str]:
        return [f"{self.left_out:,} points are left out, as a simulation failed."] * bool(self.left_out)

    def _assumptions(self) -> str:
        noises = [f"{self.noises[name]} for {name}" for name in self.experiments["observable"].unique()]
        chances = [f"{chance:.1%} for '{name}'" for name, chance in self.models.items()]
        odds = f" The models' probabilities are {listing(chances)}." * (len(chances) > 1)
        return f"σ is taken to be {listing(noises)}.{odds}"

    def describe(self) -> str:
        return f"{super().describe()}\n{self._assumptions()}"

    def method(self) -> str:
        return (
            f"Measurements were chosen one by one for their expected information about {self.about}, which "
            f"nested Monte Carlo estimated over {self.points:,} points."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        ranked = self.candidates.sort_values("information", ascending=False, kind="stable")
        return {"experiments": self.experiments, "candidates": ranked}

    def summary(self) -> dict[str, Any]:
        return self.summary_of("about", "experiments", "noises", "models")

    def content(self) -> list[str | pd.DataFrame | Picture]:
        caption = "What each of the best candidates teaches alone. The numbers are the order of those chosen."
        return [self.experiments, self._assumptions(), Picture("suggest", self.figure(), caption)]

    def figure(self, ax: Axes | None = None) -> Figure:
        """The information of each variable and condition over time."""
        keys = ["observable", "condition"]
        grid = self.candidates.pivot_table("information", keys, "time", sort=False).sort_index(axis=1)
        picked = pd.MultiIndex.from_frame(self.experiments[keys])
        grid = grid.iloc[np.lexsort([-grid.max(axis=1), ~grid.index.isin(picked)])[:MOST_ROWS]]
        has_several = self.candidates["condition"].nunique() > 1
        names = [style.short(f"{name}, {where}" if has_several else name, 44) for name, where in grid.index]
        margin = 0.3 + style.CHARACTER * max(map(len, names))
        figure, (axes,) = style.panels(
            1, 1, style.WIDTH, 1 + 0.26 * max(len(grid), 3), left=margin, ax=ax, right=0.9
        )
        image = axes.imshow(grid, "Blues", vmin=0, aspect="auto", interpolation="none")
        places = zip(
            grid.columns.get_indexer(self.experiments["time"]), grid.index.get_indexer(picked), strict=True
        )
        for number, place in enumerate(places, 1):
            if place[1] >= 0:
                axes.text(
                    *place, str(number), ha="center", va="center", color=style.COLOURS[4], weight="bold"
                )
        ticks = np.arange(0, grid.shape[1], 1 + grid.shape[1] // 16)
        axes.set(xticks=ticks, xticklabels=[f"{each:g}" for each in grid.columns[ticks]])
        axes.set(yticks=range(len(grid)), yticklabels=names)
        axes.set_xlabel("time", size=style.FONT)
        figure.colorbar(image, axes.inset_axes((1.015, 0, 0.015, 1))).set_label("nats", size=style.FONT)
        return figure
