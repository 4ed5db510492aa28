"""Test problems whose viable volume is known. Each is a cost that needs no model."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

import viaspace
from viaspace.studies import Setup


def ball_volume(dimension: int, radius: float = 1.0) -> float:
    return math.exp(dimension / 2 * math.log(math.pi * radius**2) - math.lgamma(dimension / 2 + 1))


class KnownVolume(viaspace.Cost):
    """`costs` takes one point or rows of them, within `bounds`; `volume` holds for a threshold of 1."""

    half_width: ClassVar[float] = 10.0
    dimension: int = Field(8, ge=2, le=200, description="The number of parameters.")

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return [(-self.half_width, self.half_width)] * self.dimension

    @property
    @abstractmethod
    def volume(self) -> float: ...

    @abstractmethod
    def costs(self, points: np.ndarray) -> np.ndarray: ...

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
        if setup.box.dimension != self.dimension:
            raise viaspace.UserError(
                f"cost.dimension is {self.dimension}, but the study lists {setup.box.dimension} parameters. "
                "Remove its [parameters] table."
            )
        return lambda values: float(self.costs(values))

    def supplies(self, base: Path) -> dict[str, Any]:
        ranges = {f"x{n}": {"range": list(pair), "scale": "linear"} for n, pair in enumerate(self.bounds, 1)}
        return {"parameters": ranges}

    def rule(self) -> str:
        exact = f" (the exact volume is {self.volume:.4g})" if self.threshold == 1 else ""
        return super().rule() + exact


class Shells(KnownVolume):
    """Tangent spherical shells with radii 0.3 and 0.5 (Zamora-Sillero et al. 2011, equations 14 and 15).

    The cost is in units of the paper's threshold, half the thickness of a shell.
    """

    name = "shells"
    count: int = Field(1, ge=1, le=10, description="How many shells lie in a row.")

    @property
    def volume(self) -> float:
        return self.count * (ball_volume(self.dimension, 0.5) - ball_volume(self.dimension, 0.3))

    def costs(self, points: np.ndarray) -> np.ndarray:
        centres = np.outer(np.arange(self.count), np.eye(self.dimension)[0])
        return np.abs(np.linalg.norm(points[..., None, :] - centres, axis=-1) - 0.4).min(axis=-1) / 0.1


class SloppyEllipsoid(KnownVolume):
    """A rotated ellipsoid whose axes span orders of magnitude."""

    name = "sloppy-ellipsoid"
    dimension: int = Field(12, ge=2, le=200, description="The number of parameters.")
    ratio: float = Field(1000.0, ge=1, description="The longest axis over the shortest.")

    @property
    def volume(self) -> float:
        return ball_volume(self.dimension, 5 / math.sqrt(self.ratio))

    def costs(self, points: np.ndarray) -> np.ndarray:
        radii = 5 * self.ratio ** -np.linspace(0, 1, self.dimension)
        return (((points - 1.0) @ _rotation(self.dimension) / radii) ** 2).sum(axis=-1)


class Banana(KnownVolume):
    """A long ellipsoid bent along a parabola, which keeps its volume."""

    name = "banana"

    @property
    def volume(self) -> float:
        return ball_volume(self.dimension, 0.4) * 10

    def costs(self, points: np.ndarray) -> np.ndarray:
        along, across = points[..., 0], points[..., 1] - 0.4 * points[..., 0] ** 2 + 3
        return (along / 4) ** 2 + (across**2 + (points[..., 2:] ** 2).sum(axis=-1)) / 0.4**2


class TwoBalls(KnownVolume):
    """Two separated balls that hold 90% and 10% of the volume. The small one has x1 > 0."""

    name = "two-balls"

    @property
    def volume(self) -> float:
        return ball_volume(self.dimension) / 0.9

    def costs(self, points: np.ndarray) -> np.ndarray:
        large = np.linalg.norm(points + 3.0, axis=-1)
        return np.minimum(large, np.linalg.norm(points - 4.0, axis=-1) * 9 ** (1 / self.dimension))


class CutBall(KnownVolume):
    """A ball on three faces of the box, which leave an eighth of it; two parameters do not matter."""

    name = "cut-ball"
    dimension: int = Field(10, ge=5, le=200, description="The number of parameters.")

    @property
    def volume(self) -> float:
        return ball_volume(self.dimension - 2, 2.0) / 8 * (2 * self.half_width) ** 2

    def costs(self, points: np.ndarray) -> np.ndarray:
        centre = self.half_width * np.pad([1.0, -1.0, 1.0], (0, self.dimension - 5))
        return np.linalg.norm(points[..., :-2] - centre, axis=-1) / 2


@cache
def _rotation(dimension: int) -> np.ndarray:
    """The orthogonal cosine transform, which mixes every axis with every other."""
    middles = np.arange(dimension) + 0.5
    return math.sqrt(2 / dimension) * np.cos(np.pi / dimension * np.outer(middles, middles))
