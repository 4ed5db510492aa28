"""The shape of a viable region, read from weighted points at no further cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viaspace.errors import UserError, listing, suggestion
from viaspace.studies.box import Box
from viaspace.studies.weights import effective_size

EDGE = 0.05  # of a range
DENSE = 0.25  # the density at a face, as a share of that of a parameter that does not matter
MOST_MISSED = 7  # a gap this empty arises by chance once in a thousand
MOST_NAMED = 4  # parameters in a warning; the table of ranges has them all


@dataclass(frozen=True, repr=False, eq=False)
class Shape:
    """Viable points which, with their weights, stand for the uniform distribution on the region."""

    box: Box
    points: np.ndarray
    weights: np.ndarray
    """They sum to 1."""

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
        """Whether the region reaches each lower and upper bound: it is dense there, with no gap."""
        gaps = np.array([self.cube.min(axis=0), 1 - self.cube.max(axis=0)])
        missed = gaps * self.edge_densities * effective_size(self.weights)  # points expected in the gap
        return (self.edge_densities > DENSE) & (missed < MOST_MISSED)

    @property
    def range_exponent(self) -> float:
        """The e in fraction ∝ width^e, were every range widened a little at both ends."""
        return float((self.edge_densities.mean(axis=0) - 1).sum())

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
        signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])
        return np.sqrt(variances.clip(min=0)), vectors.T * signs[:, None]

    def column(self, name: str) -> int:
        if name not in self.box.names:
            raise UserError(f"'{name}' is not a varied parameter. {suggestion(name, self.box.names)}")
        return self.box.names.index(name)

    @property
    def warnings(self) -> list[str]:
        """That the region reaches a bound of its box, if it does."""
        if not len(self.weights):
            return []
        lower, upper = self.pressed
        if (count := np.count_nonzero(lower | upper)) > MOST_NAMED:
            which = "every parameter" if count == len(lower) else f"{count} of the {len(lower)} parameters"
            faces = [f"a bound of {which}"]
        else:
            groups = {
                "the lower bound": lower & ~upper,
                "the upper bound": upper & ~lower,
                "both bounds": lower & upper,
            }
            names = np.array(self.box.names)
            faces = [f"{face} of {listing(names[chosen])}" for face, chosen in groups.items() if chosen.any()]
        if not faces:
            return []
        return [
            f"The region reaches {'; '.join(faces)}, so the volume holds for these ranges only; widen them "
            "if more is plausible."
        ]
