"""The varied parameters and their ranges, and the three ways to write a point.

A *point* is on the parameters' scales (log10 where the scale is "log"), as users see it and as volume
is measured. Algorithms work in the unit *cube*. The model is given plain *values*.
"""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, FiniteFloat, model_validator

from viaspace.plugins import Options
from viaspace.studies.priors import Prior


class Parameter(Options):
    """One entry of a study's [parameters] table."""

    range: tuple[FiniteFloat, FiniteFloat] = Field(description="The lowest and highest value.")
    scale: Literal["log", "linear"] = Field("log", description="The scale of the volume; log is log10.")
    prior: Prior | None = Field(None, description="By default uniform over the range, on its scale.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high = self.range
        if low >= high:
            problem = "reversed. Put the lower bound first" if low > high else "equal. Widen the range"
            raise ValueError(f"the bounds [{low:g}, {high:g}] are {problem}.")
        if self.scale == "log" and low <= 0:
            raise ValueError(
                f"a log range must be positive, but [{low:g}, {high:g}] reaches zero. Give the values "
                'themselves, not their logarithms, or use scale = "linear".'
            )
        if self.prior:
            self.prior.cut(low, high)
        return self


class Box:
    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.parameters = dict(parameters)
        self.names = list(parameters)
        self.is_log = np.array([each.scale == "log" for each in parameters.values()], bool)
        self.low, self.high = self.points_of(
            np.reshape([each.range for each in parameters.values()], (-1, 2)).T
        )

    @classmethod
    def of_table(cls, table: Mapping[str, Any]) -> Self:
        return cls({name: Parameter(**entry) for name, entry in table.items()})

    def table(self) -> dict[str, Any]:
        """As a study's [parameters], and as run folders store it."""
        return {
            name: each.model_dump(mode="json", exclude_none=True) for name, each in self.parameters.items()
        }

    @property
    def dimension(self) -> int:
        return len(self.names)

    @property
    def log_volume(self) -> float:
        """The natural logarithm of the volume."""
        return float(np.log(self.high - self.low).sum())

    @property
    def has_priors(self) -> bool:
        return any(each.prior for each in self.parameters.values())

    def under_priors(self) -> "Box":
        """The same box, in whose cube uniform points follow the priors."""
        return _PriorBox(self.parameters) if self.has_priors else self

    def from_cube(self, cube: ArrayLike) -> np.ndarray:
        points = (self.high - self.low) * np.asarray(cube, float)
        points += self.low
        return np.minimum(points, self.high, out=points)

    def to_cube(self, points: ArrayLike) -> np.ndarray:
        return (np.asarray(points, float) - self.low) / (self.high - self.low)

    def values_of(self, points: ArrayLike) -> np.ndarray:
        values = np.array(points, float)
        return np.power(10.0, values, out=values, where=self.is_log)

    def points_of(self, values: ArrayLike) -> np.ndarray:
        points = np.array(values, float)
        with np.errstate(divide="ignore", invalid="ignore"):  # such a value is simply outside the box
            return np.log10(points, out=points, where=self.is_log)

    def snapped(self, points: np.ndarray) -> np.ndarray:
        """The points, with each coordinate that misses a face only by rounding put on it."""
        inside = points.clip(self.low, self.high)
        return np.where(np.abs(points - inside) <= 1e-9 * (self.high - self.low), inside, points)

    def contains(self, points: ArrayLike) -> np.ndarray:
        points = np.asarray(points, float)
        return ((points >= self.low) & (points <= self.high)).all(axis=-1)


class _PriorBox(Box):
    """The cube holds the quantiles of each prior."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        super().__init__(parameters)
        entries = enumerate(parameters.values())
        self._priors = {column: each.prior.cut(*each.range) for column, each in entries if each.prior}

    def from_cube(self, cube: ArrayLike) -> np.ndarray:
        points, cube = super().from_cube(cube), np.asarray(cube, float)
        for column, prior in self._priors.items():
            values = prior.values(cube[..., column])
            points[..., column] = np.log10(values) if self.is_log[column] else values
        return points.clip(self.low, self.high)

    def to_cube(self, points: ArrayLike) -> np.ndarray:
        cube, values = super().to_cube(points), self.values_of(points)
        for column, prior in self._priors.items():
            cube[..., column] = prior.quantiles(values[..., column])
        return cube
