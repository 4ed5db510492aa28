"""The geometry of a viable region, read from the weighted points of its run at no further cost."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.analyses.finding import Finding
from viaspace.analyses.opening import Run, exploration, opened
from viaspace.analyses.settings import section
from viaspace.errors import UserError, listing, suggestion
from viaspace.exploration.result import Exploration
from viaspace.exploration.uniform import effective_size
from viaspace.runs import RunFolder
from viaspace.studies.box import Box

if TYPE_CHECKING:
    from viaspace.reports import Picture

EDGE = 0.05  # of a range
PRESSED = 0.25  # the density at a face, as a share of that of a parameter that does not matter
MOST_MISSED = 7  # a gap this empty arises by chance once in a thousand
NAMED = 0.2  # the least loading that a direction's formula shows
MOST_SHOWN = 6


@dataclass(frozen=True, repr=False, eq=False)
class Geometry(Finding):
    title = "Shape of the region"
    box: Box
    points: np.ndarray
    weights: np.ndarray
    """They sum to 1."""

    @classmethod
    def of(cls, result: Exploration, planes: list[Any] | None = None) -> Geometry:
        weights = result.weights / result.weights.sum()
        return cls({"planes": planes or []}, 0, 0, result.box, result.weighted_points, weights)

    @cached_property
    def cube(self) -> np.ndarray:
        return self.box.to_cube(self.points)

    @cached_property
    def quantiles(self) -> np.ndarray:
        """The 2.5%, 25%, 50%, 75% and 97.5% points of each parameter, on its scale."""
        levels = [0.025, 0.25, 0.5, 0.75, 0.975]
        return np.column_stack(
            [np.quantile(each, levels, weights=self.weights, method="inverted_cdf") for each in self.points.T]
        )

    @cached_property
    def edge_densities(self) -> np.ndarray:
        """At each parameter's lower and upper bound; 1 for a parameter that does not matter."""
        return np.array([self.weights @ (self.cube < EDGE), self.weights @ (self.cube > 1 - EDGE)]) / EDGE

    @property
    def pressed(self) -> np.ndarray:
        """Whether the region is dense near each lower and upper bound, and does not stop short of it."""
        gaps = np.array([self.cube.min(axis=0), 1 - self.cube.max(axis=0)])
        missed = gaps * self.edge_densities * effective_size(self.weights)  # points expected in the gap
        return (self.edge_densities > PRESSED) & (missed < MOST_MISSED)

    @property
    def range_exponent(self) -> float:
        """The e in fraction ∝ width^e, were every range widened a little at both ends."""
        return float((self.edge_densities.mean(axis=0) - 1).sum())

    @property
    def ranges(self) -> pd.DataFrame:
        """Each parameter's viable range, in plain values."""
        low, _, median, _, high = self.quantiles
        marks = {
            "lower_bound": self.box.low,
            "least": self.points.min(axis=0),
            "2.5%": low,
            "median": median,
            "97.5%": high,
            "most": self.points.max(axis=0),
            "upper_bound": self.box.high,
        }
        faces = [["", "upper"], ["lower", "both"]]
        presses = [faces[lower][upper] for lower, upper in self.pressed.T.tolist()]
        values = {name: self.box.values_of(each) for name, each in marks.items()}
        return pd.DataFrame({"parameter": self.box.names, **values, "presses": presses})

    @cached_property
    def covariance(self) -> np.ndarray:
        """In the unit cube."""
        centred = self.cube - self.weights @ self.cube
        centred *= np.sqrt(self.weights)[:, None]
        return centred.T @ centred

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation along each principal axis, and the axes as rows, the stiffest first.

        They are in decades if every scale is logarithmic, and otherwise in shares of each range.
        """
        units = self.box.high - self.box.low if self.box.is_log.all() else np.ones(self.box.dimension)
        variances, vectors = np.linalg.eigh(self.covariance * np.outer(units, units))
        vectors = (
            vectors.T * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])[:, None]
        )
        return np.sqrt(variances.clip(min=0)), vectors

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

    def column(self, name: str) -> int:
        if name not in self.box.names:
            raise UserError(f"'{name}' is not a varied parameter. {suggestion(name, self.box.names)}")
        return self.box.names.index(name)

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

    @property
    def warnings(self) -> list[str]:
        lower, upper = self.pressed
        groups = {
            "the lower bound": lower & ~upper,
            "the upper bound": upper & ~lower,
            "both bounds": lower & upper,
        }
        names = np.array(self.box.names)
        faces = [f"{face} of {listing(names[chosen])}" for face, chosen in groups.items() if chosen.any()]
        return [
            f"The region presses against the box, at {'; '.join(faces)}. The volume holds for these ranges "
            "only; widen them if more is plausible."
        ] * bool(faces)

    def method(self) -> str:
        return "Stiff and sloppy directions are the principal axes of the viable points' covariance."

    def tables(self) -> dict[str, pd.DataFrame]:
        spreads, vectors = self.axes
        loadings = pd.DataFrame(vectors, columns=self.box.names)
        directions = pd.concat([pd.DataFrame({"spread": spreads}), loadings], axis=1)
        return {"ranges": self.ranges, "directions": directions}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        from viaspace import figures
        from viaspace.reports import Picture

        content: list[str | pd.DataFrame | Picture] = [
            Picture(
                "marginals",
                figures.marginals(self),
                "Each parameter's viable values over its whole range. The bar holds the central 95%; a "
                "mark at an end shows that the region presses against that bound.",
            ),
            self.ranges,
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
        return self._summary("ranges", "directions", "range_exponent") | {"axes": self.axes[1]}


def geometry(run: Run, **options: Any) -> Geometry:
    """Viable ranges, densities, and stiff and sloppy directions.

    `planes`, pairs of parameters, are drawn in the run's report from then on. `out` and `settings` are as
    for the other analyses.
    """
    if not any(options.values()):
        return stored_geometry(exploration(run))
    with opened(run, None, None, options) as region:
        found = Geometry.of(region.result, region.settings("geometry", options).planes)
        for x, y in found.planes:
            found.density(x, y)  # checks the names
        if region.folder is not None:
            region.folder.update_manifest(planes=found.settings["planes"])
        return found


def stored_geometry(result: Exploration) -> Geometry:
    """With the planes that were last asked for. It reads the study as text, which needs no plugin."""
    table, folder = result.study.table if result.study else {}, result.folder and RunFolder(result.folder)
    if folder and not table and folder.has("study.toml"):
        try:
            table = tomllib.loads((folder.path / "study.toml").read_text("utf-8"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError):
            table = {}
    planes = (folder and folder.manifest.get("planes")) or section(
        table.get("analyses", {}), "geometry"
    ).planes
    return Geometry.of(result, [plane for plane in planes if set(plane) <= set(result.box.names)])


def pressing(result: Exploration) -> list[str]:
    """The warning that a region presses against its box, if it does."""
    return Geometry.of(result).warnings if len(result.weights) else []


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
