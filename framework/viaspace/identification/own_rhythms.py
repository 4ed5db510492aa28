"""The rhythm table: each signal's own period, phase, amplitude and q-value."""

import numpy as np
import pandas as pd

from viaspace.identification.cosinor import cosinor
from viaspace.identification.evidence import evidence
from viaspace.identification.grouping import RHYTHMIC, false_discovery_rates
from viaspace.identification.replicates import followed_replicates, merged
from viaspace.tables import Signals

FAINT = "faint"
"""The status of a signal that has a rhythm, but too little of a shared period to be paired."""
SIGNIFICANT = 0.05
MANY = 100
COLUMNS = ("period", "period_error", "phase", "amplitude", "p_value", "q_value")


def with_own_rhythms(groups: pd.DataFrame, signals: Signals, period: float | None) -> pd.DataFrame:
    """The table of groups, in which `period` becomes `shared_period`, with each signal's own rhythm."""
    table = groups.rename(columns={"period": "shared_period"}).assign(**dict.fromkeys(COLUMNS, np.nan))
    table = table[
        ["signal", "status", *COLUMNS, "shared_period", "harmonics", "explained", "irregular"]
    ].copy()
    if not len(rows := np.flatnonzero(groups["p_value"].notna())):
        return table
    signals = merged(signals, followed_replicates(signals))
    used = np.isfinite(signals.values[rows]).any(axis=0)
    times, values = signals.times[used], signals.values[rows][:, used]
    shared = groups["period"].to_numpy()[rows]
    p_values, likeliest = evidence(times, values, period, shared)
    starts = np.full((1, len(rows)), period) if period else np.array([likeliest, shared])
    own = cosinor(times, values, starts, is_fixed=bool(period))
    q_values = false_discovery_rates(p_values)
    if len(rows) >= MANY:  # the share of signals without a rhythm (Storey, Taylor and Siegmund 2004)
        q_values *= min(2 * ((p_values > 0.5).sum() + 1) / len(rows), 1)
        q_values = np.maximum(q_values, p_values)
    table.loc[rows, list(COLUMNS)] = np.column_stack([*own[1:], p_values, q_values])
    table.loc[~table["status"].isin([RHYTHMIC, "arrhythmic"]), list(COLUMNS[:4])] = np.nan
    table.loc[(table["status"] == "arrhythmic") & (table["q_value"] <= SIGNIFICANT), "status"] = FAINT
    return table
