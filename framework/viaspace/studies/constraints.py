"""Which parameters a viable region constrains and which pairs trade off, read from its weighted points."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from viaspace.errors import listing
from viaspace.studies.shape import Shape
from viaspace.studies.weights import effective_size

FREE = 0.8  # the share of its range from which a parameter is not said to matter
WEAKEST = 0.3  # correlation that is called a trade-off
FALSE_ALARM = 0.01  # the chance that any of the independent pairs is called one
MOST_NAMED, MOST_PAIRS_NAMED = 6, 3


@dataclass(frozen=True, repr=False, eq=False)
class Constraints:
    shape: Shape

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The share of its range that each parameter can take, the most constrained first.

        That is `room_alone` while the others keep their values, and `room` if they may make up for it.
        """
        shape = self.shape
        room = np.array([_width(each, shape.weights) for each in shape.cube.T])
        alone = room * np.sqrt(_unexplained(shape.cube, shape.weights))
        table = pd.DataFrame({"parameter": shape.box.names, "room_alone": alone, "room": room})
        table["matters"] = alone < FREE
        return table.sort_values("room_alone", kind="stable", ignore_index=True)

    @property
    def constrained(self) -> pd.DataFrame:
        """The rows of `ranking` that matter."""
        return self.ranking[self.ranking["matters"]]

    @cached_property
    def trade_offs(self) -> pd.DataFrame:
        """The pairs that are correlated beyond chance, the closest first.

        `slope` is the change in the second that goes with a unit of the first, on their scales.
        """
        shape, box, size = self.shape, self.shape.box, effective_size(self.shape.weights)
        spread = np.sqrt(np.diag(shape.covariance)) + 1e-150
        first, second = np.triu_indices(box.dimension, 1)
        correlations = shape.covariance[first, second] / spread[first] / spread[second]
        deviations = -NormalDist().inv_cdf(FALSE_ALARM / 2 / max(len(first), 1))
        by_chance = np.tanh(deviations / np.sqrt(size - 3)) if size > 3 else np.inf  # Fisher's transformation
        clear = np.flatnonzero(np.abs(correlations) > max(WEAKEST, by_chance))
        clear = clear[np.argsort(-np.abs(correlations[clear]), kind="stable")]
        first, second, correlations, spread = (
            first[clear], second[clear], correlations[clear], spread * (box.high - box.low)
        )  # fmt: skip
        names = np.array(box.names)
        return pd.DataFrame(
            {
                "first": names[first],
                "second": names[second],
                "correlation": correlations,
                "slope": np.sign(correlations) * spread[second] / spread[first],
            }
        )

    def sentences(self) -> list[str]:
        """The ranking and the trade-offs, in a sentence each."""
        return [self._ranked(), *[self._traded()] * (self.shape.box.dimension > 1)]

    def _ranked(self) -> str:
        if (matter := self.constrained).empty:
            return "No single parameter was found to be constrained within its range."
        free = [name for name in self.shape.box.names if name not in set(matter["parameter"])]
        named = (f"{each.parameter} ({100 * each.room_alone:.2g}%)" for each in matter.itertuples())
        rest = f" No constraint was found on {listing(free, MOST_NAMED)}." * bool(free)
        return (
            "The parameters that matter most, with the share of its range that each can take on its own: "
            f"{listing(named, MOST_NAMED)}.{rest}"
        )

    def _traded(self) -> str:
        if self.trade_offs.empty:
            return "No two parameters clearly trade off."
        named = [
            f"{each.second} {'rises' if each.slope > 0 else 'falls'} as {each.first} rises "
            f"(correlation {each.correlation:.2f})"
            for each in self.trade_offs.head(MOST_PAIRS_NAMED).itertuples()
        ]
        more = len(self.trade_offs) - len(named)
        return f"Trade-offs: {'; '.join(named)}{f'; and {more:,} more' * (more > 0)}."


def _width(values: np.ndarray, weights: np.ndarray) -> float:
    """Of the uniform distribution with the same entropy, so that a gap between two peaks does not count."""
    size, span = effective_size(weights), np.ptp(values)
    shares = np.histogram(values, bins := int(np.clip(np.sqrt(size), 1, 40)), weights=weights)[0]
    shares = shares[shares > 0]
    entropy = -shares @ np.log(shares) + (len(shares) - 1) / (2 * size)  # with Miller's correction
    return float(min(span / bins * np.exp(entropy), 1.0))


def _unexplained(cube: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of each column's variance that a regression on the others and their squares leaves."""
    dimension, size = cube.shape[1], effective_size(weights)
    if size < 4 * dimension:
        return np.ones(dimension)
    centred = cube - weights @ cube
    terms = np.hstack([centred, centred**2 - weights @ centred**2]) * np.sqrt(weights)[:, None]
    terms /= np.linalg.norm(terms, axis=0) + 1e-150
    precision = np.linalg.inv(terms.T @ terms + 1e-13 * np.eye(2 * dimension))
    own, square = np.split(precision.diagonal(), 2)
    left = 1 / (own - precision.diagonal(dimension) ** 2 / square)  # without a column's own square
    return np.clip(left * (size - 1) / (size - 2 * dimension + 1), 0, 1)
