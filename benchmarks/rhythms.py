"""Planted rhythms that `inspect_data` finds, beside JTK_CYCLE's method and a Lomb-Scargle test.

    python benchmarks/rhythms.py [--tables 3] [--first-seed 0] [--period]

Each table has 600 signals, of which 150 have a rhythm with a period from 23 to 25 h. The two peers search
periods from 20 to 28 h. viaspace is told nothing, unless --period tells all three that it is 24 h.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lombscargle
from scipy.stats import false_discovery_control, norm

import viaspace

SIGNALS, PLANTED, RATE = 600, 150, 0.05
# The step and length in hours, the sharpness of the peak, the share of gaps, the signal-to-noise ratio.
CASES = {
    "Cosines, every 2 h for 48 h": (2, 48, 0, 0, 1.0),
    "Spiky, every 2 h for 48 h": (2, 48, 5, 0, 1.2),
    "Gapped: a quarter missing": (2, 48, 1, 0.25, 1.2),
    "Short: every 4 h for 48 h": (4, 48, 0, 0, 2.0),
    "Short: every 2 h for 24 h": (2, 24, 1, 0, 2.0),
    "Spiky, gapped, every 3 h": (3, 48, 3, 0.15, 2.0),
}


def table(step, length, sharpness, gaps, ratio, rng):
    """Levels are log-normal, and the noise has the heavy tails of Student's t with 5 degrees of freedom."""
    times, periods = np.arange(0.0, length, step), rng.uniform(23, 25, (SIGNALS, 1))
    waves = np.cos(2 * np.pi * (times / periods + rng.random((SIGNALS, 1))))
    shapes = np.exp(sharpness * waves) if sharpness else waves
    shapes = (shapes - shapes.mean(axis=1, keepdims=True)) / shapes.std(axis=1, keepdims=True)
    sizes = ratio * rng.uniform(0.5, 1.5, (SIGNALS, 1)) * (np.arange(SIGNALS) < PLANTED)[:, None]
    noise = rng.standard_t(5, shapes.shape) / np.sqrt(5 / 3)
    values = (
        np.exp(rng.normal(5, 1, (SIGNALS, 1)))
        * np.maximum(1 + 0.1 * sizes * shapes, 0.1)
        * np.exp(0.1 * noise)
    )
    values[rng.random(values.shape) < gaps] = np.nan
    return times, values, periods[:, 0]


def jtk(times, values, periods):
    """Kendall's S against cosines of each period and lag, with Bonferroni's correction (Hughes et al. 2010).

    The null distribution is the normal one with the variance for ties, and a continuity correction.
    """
    step = times[1] - times[0]
    lags = [(period, lag) for period in periods if period % step == 0 for lag in np.arange(0, period, step)]
    references = np.array([np.cos(2 * np.pi * (times - lag) / period).round(9) for period, lag in lags])
    p_values = []
    for row in values:
        own, known = row[np.isfinite(row)], references[:, np.isfinite(row)]
        signs, n = np.sign(known[:, :, None] - known[:, None]), len(own)
        ties = (signs == 0).sum(axis=2)
        variance = (n * (n - 1) * (2 * n + 5) - ((ties - 1) * (2 * ties + 5)).sum(axis=1)) / 18
        statistic = (signs * np.sign(own[:, None] - own)).sum(axis=(1, 2)) / 2
        p_values.append(2 * norm.sf((np.abs(statistic) - 1) / np.sqrt(variance)).min() * len(lags))
    return np.minimum(p_values, 1)


def lomb_scargle(times, values, periods):
    """The highest peak with a floating mean, by its exact F test and the number of independent periods."""
    frequencies = np.linspace(1 / max(periods), 1 / min(periods), 1 if len(periods) == 1 else 20)
    p_values = []
    for row in values:
        present = np.isfinite(row)
        power = lombscargle(
            times[present], row[present], 2 * np.pi * frequencies, normalize=True, floating_mean=True
        )
        p_values.append(
            (1 - np.max(power)) ** ((present.sum() - 3) / 2) * (1 + np.ptp(frequencies) * np.ptp(times))
        )
    return np.minimum(p_values, 1)


def scores(p_values, q_values=None):
    """Planted and false signals at q ≤ 0.05; and planted ones in the longest list that is truly 5% false."""
    is_planted = np.arange(SIGNALS) < PLANTED
    found = (false_discovery_control(p_values) if q_values is None else q_values) <= RATE
    hits = np.cumsum(is_planted[np.lexsort((is_planted, p_values))])
    within = hits >= (1 - RATE) * np.arange(1, SIGNALS + 1)
    return (found & is_planted).sum(), (found & ~is_planted).sum(), hits[within].max(initial=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--period", action="store_true")
    given = parser.parse_args()
    searched, covered = [24] if given.period else range(20, 29), []
    print(
        "| Series | Method | Found at q ≤ 0.05 | False among those | Found at a true 5% |",
        "|---" * 5,
        sep="\n",
    )
    for name, case in CASES.items():
        results = []
        for seed in range(given.first_seed, given.first_seed + given.tables):
            times, values, periods = table(*case, np.random.default_rng(seed))
            frame = pd.DataFrame(values.T, columns=[f"s{i}" for i in range(SIGNALS)]).assign(time=times)
            own = viaspace.inspect_data(frame, period=24 if given.period else None).table
            peers = (each(times, values, searched) for each in (jtk, lomb_scargle))
            results.append(
                [scores(own["p_value"].to_numpy(), own["q_value"].to_numpy()), *map(scores, peers)]
            )
            is_near = (own["period"] - periods).abs() < 2 * own["period_error"]
            covered += is_near[:PLANTED][own["q_value"] <= RATE].tolist()
        for method, (true, false, matched) in zip(
            ("viaspace", "JTK", "Lomb–Scargle"), np.mean(results, 0), strict=True
        ):
            shares = true / PLANTED, false / max(true + false, 1e-9), matched / PLANTED
            print(f"| {name} | {method} | {shares[0]:.0%} | {shares[1]:.1%} | {shares[2]:.0%} |", flush=True)
    if not given.period:
        print(f"{np.mean(covered):.0%} of {len(covered)} periods lie within two errors of the truth.")


if __name__ == "__main__":
    main()
