"""Designs in which every run has its own value of every parameter."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from viaspace.metamodelling import Design

if TYPE_CHECKING:
    from viaspace.studies import Setup


class Sobol(Design):
    """A scrambled Sobol sequence, which is most even when the number of runs is a power of two."""

    name = "sobol"

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        from scipy.stats import qmc

        return qmc.Sobol(setup.box.dimension, rng=rng).random_base2((runs - 1).bit_length())[:runs]


class LatinHypercube(Design):
    """A Latin hypercube: one run in each equal slice of each parameter's range."""

    name = "latin-hypercube"

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        from scipy.stats import qmc

        return qmc.LatinHypercube(setup.box.dimension, rng=rng).random(runs)
