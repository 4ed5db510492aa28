"""The search behind optimised multi-level binary replacement, as Tøndel et al. (2012) describe it.

A factor with 2^b levels is written as b two-level factors, its bits. In a fractional factorial of
2^m runs each bit is the parity of some of the m binary digits of the run's number. Which digits,
for every bit, is the confounding pattern.
"""

import numpy as np
from numpy.typing import NDArray

RESTARTS = 4
# Each further factor in an aliased effect makes it this much less likely to matter.
ORDER_DISCOUNT = 0.1


def binary_replacement(factors: int, levels: int, runs: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The level of each factor in each run, under the best confounding pattern found."""
    bits = levels.bit_length() - 1
    searches = [_descend(rng.integers(runs, size=(factors, bits)), runs) for _ in range(RESTARTS)]
    pattern = min(searches, key=lambda search: search[0])[1]
    # Any of the pattern's fractions is as good; the principal one always holds the lowest corner.
    fraction = rng.integers(levels, size=factors)
    return np.column_stack([_levels(masks, runs) for masks in pattern]) ^ fraction


def _descend(pattern: NDArray[np.int64], runs: int) -> tuple[float, NDArray[np.int64]]:
    """Give one bit at a time its best mask, until the aliasing stops falling.

    The aliasing is the summed importance of all effects that are confounded with the mean, which
    equals the mean over runs of a product with one term for each factor.
    """
    factors, bits = pattern.shape
    term = _importance_by_level(bits)
    aliasing = np.inf
    while True:
        product = np.prod([term[_levels(masks, runs)] for masks in pattern], axis=0)
        if product.mean() >= aliasing * (1 - 1e-12):
            return aliasing, pattern
        aliasing = product.mean()
        for factor in range(factors):
            product /= term[_levels(pattern[factor], runs)]
            for bit in range(bits):
                pattern[factor, bit] = 0
                cleared = _levels(pattern[factor], runs)
                contrast = product * (term[cleared] - term[cleared | 1 << bit])
                pattern[factor, bit] = np.argmin(_walsh_transform(contrast))
            product *= term[_levels(pattern[factor], runs)]


def _levels(masks: NDArray[np.int64], runs: int) -> NDArray[np.int64]:
    parities = np.bitwise_count(np.arange(runs)[:, None] & masks) & 1
    return parities @ (1 << np.arange(len(masks)))


def _importance_by_level(bits: int) -> NDArray[np.float64]:
    """One factor's term. An effect counts half as much for each step down to its finest bit."""
    effects = np.arange(1 << bits)
    importance = ORDER_DISCOUNT * (effects & -effects) / (1 << bits - 1)
    importance[0] = 1
    return _walsh_transform(importance)


def _walsh_transform(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """For every mask at once, the sum of `values` signed by the parity of index & mask."""
    for _ in range(len(values).bit_length() - 1):
        even, odd = values[0::2], values[1::2]
        values = np.concatenate([even + odd, even - odd])
    return values
