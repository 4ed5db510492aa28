"""The ranges, densities and principal axes of a viable region."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace import Exploration, Finding, figures
from viaspace.exploration import Shape
from viaspace.reports import Picture
from viaspace.studies import Box, effective_size

NAMED = 0.2  # the least loading that a direction's formula shows
MOST_SHOWN = 6


@dataclass(frozen=True, repr=False, eq=False)
class Geometry(Shape, Finding):
    """A region's weighted viable points, as ranges, densities and directions."""

    title = "Shape of the region"
    ends: np.ndarray | None = None
    """Parameters × the least and the most, if `extent` has found them. Otherwise the points' own stand in."""

    @classmethod
    def of(cls, result: Exploration, planes: list[Any] | None = None) -> Geometry:
        return cls(result.box, result.shape.points, result.shape.weights, settings={"planes": planes or []})

    @property
    def ranges(self) -> pd.DataFrame:
        """Each parameter's viable range, in plain values."""
        low, _, median, _, high = self.quantiles
        marks = {
            "lower_bound": self.box.low,
            "least": self.points.min(axis=0) if self.ends is None else self.ends[:, 0],
            "2.5%": low,
            "median": median,
            "97.5%": high,
            "most": self.points.max(axis=0) if self.ends is None else self.ends[:, 1],
            "upper_bound": self.box.high,
        }
        faces = [["", "upper"], ["lower", "both"]]
        presses = [faces[lower][upper] for lower, upper in self.pressed.T.tolist()]
        values = {name: self.box.values_of(each) for name, each in marks.items()}
        return pd.DataFrame({"parameter": self.box.names, **values, "presses": presses})

    @property
    def directions(self) -> pd.DataFrame:
        """The principal axes as combinations of parameters, the stiffest first."""
        spreads, vectors = self.axes
        formulas = [_formula(vector, self.box) for vector in vectors]
        return pd.DataFrame(
            {"direction": np.arange(len(spreads)) + 1, "spread": spreads, "combination": formulas}
        )

    @property
    def planes(self) -> list[tuple[str, str]]:
        """The chosen pairs of parameters, or else the most closely correlated pair."""
        if self.settings["planes"] or self.box.dimension < 2:
            return [(x, y) for x, y in self.settings["planes"]]
        spread = np.sqrt(np.diag(self.covariance)) + 1e-150
        x, y = np.triu_indices(self.box.dimension, 1)
        best = np.abs(self.covariance[x, y] / spread[x] / spread[y]).argmax()
        return [(self.box.names[x[best]], self.box.names[y[best]])]

    def density(self, x: str, y: str, bins: int = 20) -> pd.DataFrame:
        """The share of the volume in each bin of a plane of the box. Rows are the bins of `y`."""
        columns = [self.column(y), self.column(x)]
        limits = np.column_stack([self.box.low, self.box.high])[columns].tolist()
        shares, edges = np.histogramdd(self.points[:, columns], bins, limits, weights=self.weights)
        middles = [
            pd.Index((each[1:] + each[:-1]) / 2, name=n) for each, n in zip(edges, (y, x), strict=True)
        ]
        return pd.DataFrame(shares, *middles)

    def answer(self) -> str:
        spreads, vectors = self.axes
        unit = "decades" if self.box.is_log.all() else "(each parameter as a share of its range)"
        if self.box.dimension == 1 or not self._has_axes:
            low, high = self.ranges.loc[0, ["2.5%", "97.5%"]]
            return (
                f"The central 95% of the viable values of {self.box.names[0]} lie in [{low:.3g}, {high:.3g}]."
            )
        return (
            f"The region is narrowest along {_formula(vectors[0], self.box)}, with a standard deviation of "
            f"{spreads[0]:.2g} {unit}, and {spreads[-1] / spreads[0]:.3g} times as wide along "
            f"{_formula(vectors[-1], self.box)}."
        )

    @property
    def _has_axes(self) -> bool:
        return effective_size(self.weights) > self.box.dimension + 1 and self.axes[0][0] > 0

    def method(self) -> str:
        return "Stiff and sloppy directions are the principal axes of the viable points' covariance."

    def tables(self) -> dict[str, pd.DataFrame]:
        spreads, vectors = self.axes
        loadings = pd.DataFrame(vectors, columns=self.box.names)
        directions = pd.concat([pd.DataFrame({"spread": spreads}), loadings], axis=1)
        return {"ranges": self.ranges, "directions": directions}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        content: list[str | pd.DataFrame | Picture] = [
            Picture(
                "marginals",
                self.figure(),
                "Each parameter's viable values over its whole range. The band around a curve is two "
                "standard errors, so a bump within it is noise. The bar holds the central 95%; a mark at an "
                "end shows that the region reaches that bound.",
            ),
            self.ranges,
            *["`least` and `most` are those of the sample; `viaspace extent` finds the true ones."]
            * (self.ends is None),
        ]
        for number, (x, y) in enumerate(self.planes, 1):
            caption = f"The smoothed density of viable points in the plane of {x} and {y}."
            content.append(Picture(f"density-{number}", figures.density(self, x, y), caption))
        if self.box.dimension > 1 and self._has_axes:
            table = self.directions
            caption = (
                "The principal axes, from stiff to sloppy: their spread, and what each parameter adds to "
                "them. A curved region can be thinner than its stiffest straight axis shows."
            )
            content.append(Picture("directions", figures.directions(self), caption))
            content.append(
                table if len(table) <= 2 * MOST_SHOWN else table.drop(table.index[MOST_SHOWN:-MOST_SHOWN])
            )
        return content

    def summary(self) -> dict[str, Any]:
        return self.summary_of("ranges", "directions", "range_exponent", axes=self.axes[1])

    def figure(self, ax: Axes | None = None) -> Figure:
        """The distribution of each parameter over its range."""
        return figures.marginals(self, ax=ax)


def _formula(vector: np.ndarray, box: Box) -> str:
    """The main loadings: a product of powers if every scale is logarithmic, and otherwise a sum."""
    order = np.argsort(-np.abs(vector), kind="stable")
    shown = [n for n in order[:5] if abs(vector[n]) >= min(NAMED, abs(vector[order[0]]) / 2)]
    more = " (and others)" * bool((vector[shown] ** 2).sum() < 0.8)
    if box.is_log.all():
        return " · ".join(f"{box.names[n]}^{vector[n]:.2f}" for n in shown) + more
    terms = [
        f"{'−' if vector[n] < 0 else '+'} {abs(vector[n]):.2f} {'log ' * bool(box.is_log[n])}{box.names[n]}"
        for n in shown
    ]
    return " ".join(terms).removeprefix("+ ") + more
