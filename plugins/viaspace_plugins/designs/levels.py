"""Designs on equally spaced levels, which include both ends of each range."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from viaspace import UserError
from viaspace.metamodelling import Design
from viaspace_plugins.designs.confounding import binary_replacement

if TYPE_CHECKING:
    from viaspace.studies import Setup


class OMBR(Design):
    """Optimised multi-level binary replacement: a fractional factorial of the levels' binary digits."""

    name = "ombr"
    levels: Literal[2, 4, 8, 16, 32, 64] = Field(8, description="The levels of each parameter.")

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        factors = setup.box.dimension
        least = max(self.levels, 1 << factors.bit_length())
        if runs & (runs - 1) or runs < least:
            raise UserError(
                f"An OMBR design of {factors} parameters needs a power of two, at least {least}, as its "
                f"number of runs, not {runs}. Set sweep.runs to {max(least, 1 << (runs - 1).bit_length())}."
            )
        if runs >= self.levels**factors:
            return _grid(self.levels, factors)
        return binary_replacement(factors, self.levels, runs, rng) / (self.levels - 1)


class RandomLevels(Design):
    """Each parameter at one of its levels, drawn at random: the test set of Tøndel et al. (2012)."""

    name = "random-levels"
    levels: int = Field(8, ge=2, description="The levels of each parameter.")

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.levels, size=(runs, setup.box.dimension)) / (self.levels - 1)


class Factorial(Design):
    """Every combination of levels."""

    name = "factorial"
    levels: int | None = Field(
        None, ge=2, description="The levels of each; by default as many as the runs allow."
    )

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        factors = setup.box.dimension
        levels = self.levels or max(2, int(runs ** (1 / factors) + 1e-9))
        if levels**factors > runs:
            raise UserError(
                f"A factorial of {factors} parameters at {levels} levels has {levels**factors:,} runs, but "
                f"sweep.runs is {runs:,}. Raise that, or take a fraction with the design 'ombr'."
            )
        return _grid(levels, factors)


def _grid(levels: int, factors: int) -> np.ndarray:
    return np.indices((levels,) * factors).reshape(factors, -1).T / (levels - 1)
