"""Signals that only rise, fall or pulse once. They are unlike any noise, and yet no rhythm."""

import numpy as np
import pandas as pd

from viaspace.identification.grouping import LEAST_CYCLES

TWICE, FEW_CYCLES = 1.8, 3  # from TWICE cycles on, a peak that recurs is seen twice
WELL_EXPLAINED = 0.7
MOST_TURNS = 2  # as in a pulse with an undershoot; and one more where no whole cycle fits
FEW_SIGNALS = 5
RIPPLE, LEAST_RIPPLE = 0.05, 1e-4
"""The share of its variance that a transient may have beside one peak: with few cycles, and with more."""


def are_transients(
    values: np.ndarray,
    cycles: np.ndarray,
    explained: np.ndarray,
    is_significant: np.ndarray,
    is_period_given: bool,
) -> np.ndarray:
    """For rows in the order of time, with NaN for gaps. `cycles` and `explained` are those of their fits.

    A pulse that ends where it began may be one cycle. It counts as that on the user's word, or if most of the
    table's other rhythms are single cycles.
    """
    steps = pd.DataFrame(values.T).ffill().diff()
    ripples = np.minimum(_beside_one_peak(values), _beside_one_peak(-values))
    is_transient = ripples <= np.where(cycles < FEW_CYCLES, RIPPLE, LEAST_RIPPLE)
    is_transient &= steps.var().to_numpy() < np.nanvar(values, axis=1)  # a lone outlier is noise
    is_transient |= _turns(steps) <= MOST_TURNS + (cycles < 1)
    is_transient &= (cycles < TWICE) | (explained < WELL_EXPLAINED)  # or it is a rhythm on a slope
    is_single = cycles < LEAST_CYCLES
    others = is_single[is_significant & ~is_transient]
    if is_period_given or others.sum() > max(len(others) / 2, FEW_SIGNALS):
        rows = np.flatnonzero(is_transient & is_single)
        is_transient[rows] = [not _ends_meet(values[row]) for row in rows]
    return is_transient


def _turns(steps: pd.DataFrame) -> np.ndarray:
    """How often each column's steps change their sign. Those within a solver's error do not count."""
    sizes = steps.abs()
    signs = (steps / sizes).where(sizes > 1e-5 * sizes.max()).ffill()
    return (signs.diff().abs() > 0).sum().to_numpy()


def _beside_one_peak(values: np.ndarray) -> np.ndarray:
    """The share of each row's variance in its dips below the lowest curve above it that has one peak."""
    rising, falling = np.fmax.accumulate(values, axis=1), np.fmax.accumulate(values[:, ::-1], axis=1)[:, ::-1]
    return np.nanvar(np.minimum(rising, falling) - values, axis=1) / np.nanvar(values, axis=1)


def _ends_meet(row: np.ndarray) -> bool:
    """Whether the step from the last value back to the first is much like the others."""
    row = row[np.isfinite(row)]
    return abs(row[-1] - row[0]) <= min(2 * np.abs(np.diff(row)).max(), 0.75 * np.ptp(row))
