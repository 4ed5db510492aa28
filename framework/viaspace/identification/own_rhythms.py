"""The rhythm table: each signal's own period, phase, amplitude and q-value."""

import numpy as np
import pandas as pd

from viaspace.errors import listing
from viaspace.identification.cosinor import cosinor
from viaspace.identification.evidence import evidence
from viaspace.identification.grouping import LEAST_CYCLES, RHYTHMIC, false_discovery_rates
from viaspace.identification.options import DataOptions
from viaspace.identification.replicates import followed_replicates, merged
from viaspace.identification.transients import are_transients
from viaspace.tables import Signals

FAINT = "faint"
"""The status of a signal that has a rhythm, but too little of a shared period to be paired."""
SIGNIFICANT = 0.05
PAIRED = 10  # times `rhythm_level`: the largest q-value of a signal that is paired
MANY = 100
COLUMNS = ("period", "period_error", "phase", "amplitude", "p_value", "q_value")


def with_own_rhythms(
    groups: pd.DataFrame, measured: Signals, signals: Signals, options: DataOptions
) -> tuple[pd.DataFrame, list[str]]:
    """The table of groups, whose `period` becomes `shared_period`, with each signal's own rhythm; and doubts.

    The test is made on the `measured` signals, as removing a drift can make a rhythm out of noise.
    """
    table = groups.rename(columns={"period": "shared_period"}).assign(**dict.fromkeys(COLUMNS, np.nan))
    table = table[
        ["signal", "status", *COLUMNS, "shared_period", "harmonics", "explained", "irregular"]
    ].copy()
    if not len(rows := np.flatnonzero(groups["p_value"].notna())):
        return table, []
    period, shared = options.period, groups["period"].to_numpy()[rows]
    measurements = _series(measured, rows)
    p_values, likeliest = evidence(*measurements, period, shared)
    times, values = _series(signals, rows)
    starts = np.full((1, len(rows)), period) if period else np.array([likeliest, shared])
    own = cosinor(times, values, starts, is_fixed=bool(period))
    span, is_significant = np.ptp(times), false_discovery_rates(p_values) <= SIGNIFICANT
    cycles = span / own.period
    p_values[are_transients(measurements[1], cycles, own.explained, is_significant, bool(period))] = 1
    q_values = false_discovery_rates(p_values)
    if len(rows) >= MANY:  # the share of signals without a rhythm (Storey, Taylor and Siegmund 2004)
        q_values *= min(2 * ((p_values > 0.5).sum() + 1) / len(rows), 1)
        q_values = np.maximum(q_values, p_values)
    table.loc[rows, list(COLUMNS)] = np.column_stack([*own[2:], p_values, q_values])
    table.loc[~table["status"].isin([RHYTHMIC, "arrhythmic"]), list(COLUMNS[:4])] = np.nan
    is_noise = (table["status"] == RHYTHMIC) & (table["q_value"] > PAIRED * options.rhythm_level)
    is_one_cycle = span < LEAST_CYCLES * table["shared_period"]
    if period:  # one cycle is much like a drift, so there the user's word counts
        is_noise &= ~is_one_cycle
    doubts = [
        f"{listing(names, 6)} may hold one cycle of {each:.4g}, or a drift. If it is a cycle, give --period."
        for each, names in table[is_noise & is_one_cycle].groupby("shared_period")["signal"]
    ]
    table.loc[is_noise, ["status", "shared_period", "harmonics"]] = "arrhythmic", np.nan, 0
    table.loc[(table["status"] == "arrhythmic") & (table["q_value"] <= SIGNIFICANT), "status"] = FAINT
    return table, doubts


def _series(signals: Signals, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times at which any of these signals has a value, and their values."""
    signals = merged(signals, followed_replicates(signals))
    used = np.isfinite(signals.values[rows]).any(axis=0)
    return signals.times[used], signals.values[rows][:, used]
