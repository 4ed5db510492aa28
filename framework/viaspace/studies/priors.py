"""What is believed of a parameter before the data: a distribution of its plain value, cut to its range."""

import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from viaspace.plugins import Options

KEYS = {
    "normal": ("mean", "sd"),
    "log-normal": ("median", "factor"),
    "uniform": (),
    "log-uniform": (),
    "laplace": ("median", "width"),
    "log-laplace": ("median", "factor"),
    "cauchy": ("median", "width"),
    "exponential": ("mean",),
    "gamma": ("mean", "sd"),
    "rayleigh": ("width",),
}
POSITIVE = ("log-normal", "log-uniform", "log-laplace", "exponential", "gamma", "rayleigh")
LEAST_SHARE = 0.001  # a range that lies wholly in so small a tail contradicts its prior


class Prior(Options):
    """The `prior` of an entry of [parameters]."""

    distribution: Literal[tuple(KEYS)] = Field(  # type: ignore[valid-type]
        description="By default normal with `mean` and `sd`, and log-normal with `median` and `factor`."
    )
    mean: FiniteFloat | None = Field(None, description="Of a normal, exponential or gamma prior.")
    sd: FiniteFloat | None = Field(None, gt=0, description="The standard deviation of a normal or gamma one.")
    median: FiniteFloat | None = Field(None, description="Of a log-normal, Laplace or Cauchy one.")
    factor: FiniteFloat | None = Field(None, gt=1, description="The width of a log- one, as a factor.")
    width: FiniteFloat | None = Field(
        None, gt=0, description="The scale of a Laplace, Cauchy or Rayleigh one."
    )

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        if isinstance(given, dict) and "distribution" not in given:
            return given | {"distribution": "log-normal" if {"median", "factor"} & set(given) else "normal"}
        return {"distribution": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        keys, given = KEYS[self.distribution], set(self.model_dump(exclude_none=True)) - {"distribution"}
        if given != set(keys):
            raise ValueError(f"a {self.distribution} prior takes {' and '.join(keys) or 'no numbers'}.")
        if self.distribution in POSITIVE and keys and getattr(self, keys[0]) <= 0:
            raise ValueError(f"the {keys[0]} of a {self.distribution} prior must be positive.")
        return self

    def cut(self, low: float, high: float) -> "Truncated":
        """Within a range; `ValueError` if the two contradict each other."""
        if self.distribution in POSITIVE and (high <= 0 or (low <= 0 and self.distribution == "log-uniform")):
            raise ValueError(f"a {self.distribution} prior is for positive values. Raise the range above 0.")
        found = Truncated(self._whole(low, high), self.distribution.startswith("log-"), low, high)
        starts_at_zero = self.distribution in ("exponential", "gamma", "rayleigh")
        if found.first > 1 - LEAST_SHARE or found.last < (1e-300 if starts_at_zero else LEAST_SHARE):
            side, share = ("below", found.first) if found.first > 0.5 else ("above", 1 - found.last)
            raise ValueError(
                f"the prior lies outside the range [{low:g}, {high:g}]: {share:.1%} of it is {side}. Move "
                "one of them. A prior's numbers are plain values, not their logarithms."
            )
        return found

    def span(self) -> tuple[float, float]:
        """A range that holds all but two millionths of a prior that is not uniform."""
        whole = Truncated(self._whole(0, 1), self.distribution.startswith("log-"), -math.inf, math.inf)
        low, high = whole.values(np.array([1e-6, 1 - 1e-6])).tolist()
        return low, high

    def _whole(self, low: float, high: float) -> Any:
        """The distribution of the value, or for a log- one that of its logarithm."""
        from scipy import stats

        first, second = [*(getattr(self, key) for key in KEYS[self.distribution]), low, high][:2]
        if self.distribution.startswith("log-"):
            first, second = math.log(first), math.log(second)
        match self.distribution.removeprefix("log-"):
            case "uniform":
                return stats.uniform(first, second - first)
            case "exponential":
                return stats.expon(scale=first)
            case "gamma":
                return stats.gamma((first / second) ** 2, scale=second**2 / first)
            case "rayleigh":
                return stats.rayleigh(scale=first)
            case name:
                return {"normal": stats.norm, "laplace": stats.laplace, "cauchy": stats.cauchy}[name](
                    first, second
                )


class Truncated:
    """A distribution within a range, as the map between its plain values and their quantiles."""

    def __init__(self, whole: Any, is_log: bool, low: float, high: float) -> None:
        self._whole, self._is_log, self._low, self._high = whole, is_log, low, high
        self.first, self.last = self._below(np.array([low, high])).tolist()

    def values(self, quantiles: np.ndarray) -> np.ndarray:
        found = self._whole.ppf((self.first + (self.last - self.first) * quantiles).clip(0, 1))
        return (np.exp(found) if self._is_log else found).clip(self._low, self._high)

    def quantiles(self, values: np.ndarray) -> np.ndarray:
        return (self._below(values) - self.first) / (self.last - self.first)

    def _below(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return self._whole.cdf(np.log(np.maximum(values, 0)) if self._is_log else values)
