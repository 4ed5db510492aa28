"""Replicates that are each followed through time, such as seedlings or wells.

They differ in brightness and drift, and those differences persist from one time to the next. Taken for
independent noise they would drown a rhythm, so such replicates count through their mean.
"""

from dataclasses import replace

import numpy as np

from viaspace.tables import Signals


def followed_replicates(signals: Signals) -> dict[int, np.ndarray]:
    """Replicates × distinct times, for each signal whose replicates keep their distances from their mean."""
    times, starts, counts = np.unique(signals.times, return_index=True, return_counts=True)
    if counts.max() < 2:
        return {}
    columns = np.repeat(np.arange(len(times)), counts)
    series = np.full((len(signals.names), counts.max(), len(times)), np.nan)
    series[:, np.arange(len(columns)) - starts[columns], columns] = signals.values
    distances = np.nan_to_num(series - signals.averaged().values[:, None])
    products = distances[..., 1:] * distances[..., :-1]
    memory = products.sum(axis=(1, 2)) / (np.square(distances).sum(axis=(1, 2)) + 1e-300)
    freedom = np.count_nonzero(products, axis=(1, 2)) * (1 - 1 / counts.max())
    is_followed = (memory > 0.5) & (memory * np.sqrt(freedom) > 3)  # standard errors of independent noise
    return {
        int(row): series[row][np.isfinite(series[row]).any(axis=1)] for row in np.flatnonzero(is_followed)
    }


def merged(signals: Signals, followed: dict[int, np.ndarray]) -> Signals:
    """The signals with one value for each time in place of those replicates."""
    values, starts = signals.values.copy(), np.unique(signals.times, return_index=True)[1]
    for row, replicates in followed.items():
        series = np.ma.masked_invalid(replicates)
        offsets = (series - series.mean(axis=0)).mean(axis=1, keepdims=True)  # or a gap would move the mean
        values[row] = np.nan
        values[row, starts] = (series - offsets).mean(axis=0).filled(np.nan)
    return replace(signals, values=values)
