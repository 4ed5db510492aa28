"""Measurements, and the scale on which each has its noise."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

LOG_BASES = {"linear": 0.0, "log": 1.0, "log10": math.log(10)}
"""What divides the natural logarithm; 0 for no transformation."""


@dataclass(frozen=True)
class Measurements:
    """Columns of equal length."""

    observable: np.ndarray
    experiment: np.ndarray
    """The place of each one's experiment in a list."""
    time: np.ndarray
    value: np.ndarray
    log_base: np.ndarray
    is_laplace: np.ndarray
    start: np.ndarray | float = 0.0
    """When each one's experiment starts by the clock of the data. `time` counts from there."""

    @cached_property
    def logs(self) -> np.ndarray:
        return np.flatnonzero(self.log_base)

    def transformed(self, values: np.ndarray) -> np.ndarray:
        """On the scale of the noise. A prediction of nothing is very far off, but keeps the cost finite."""
        if not len(logs := self.logs):
            return values
        result = np.array(values, float)
        floored = np.maximum(values[..., logs], 1e-30 * self.value[logs])
        result[..., logs] = np.log(floored) / self.log_base[logs]
        return result

    @cached_property
    def target(self) -> np.ndarray:
        return self.transformed(self.value)

    @property
    def checksum(self) -> str:
        """Of the values alone, as models of the same data may name and time them differently."""
        return hashlib.sha256(np.sort(self.value.astype(float)).tobytes()).hexdigest()[:16]

    @cached_property
    def constant(self) -> float:
        """The part of twice the negative log-likelihood that no parameter changes."""
        stretch = 2 * np.log((self.value * self.log_base)[self.logs]).sum()
        return float(np.where(self.is_laplace, 2 * math.log(2), math.log(2 * math.pi)).sum() + stretch)
