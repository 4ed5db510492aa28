"""A cost as the terms that it is the sum of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Residuals:
    """The cost is the sum of the squared residuals, plus twice that of the logarithms of σ, plus `offset`."""

    terms: Callable[[np.ndarray, int], np.ndarray]
    """From rows of plain values to rows of `count` residuals and then `log_sigmas` logarithms; NaN where a
    simulation fails. Its second argument is the `group` of `CompiledModel.evaluate`."""
    count: int
    log_sigmas: int = 0
    """Only a likelihood whose noise depends on the parameters has any."""
    offset: float = 0.0
    largest: bool = False
    """Whether the cost is the largest size of a residual instead. The sum of squares then only guides."""

    @property
    def width(self) -> int:
        return self.count + self.log_sigmas

    def costs(self, terms: np.ndarray) -> np.ndarray:
        """The cost of each row of terms."""
        residuals, logarithms = terms[..., : self.count], terms[..., self.count :]
        if self.largest:
            return np.abs(residuals).max(axis=-1)
        return (residuals * residuals).sum(axis=-1) + 2 * logarithms.sum(axis=-1) + self.offset
