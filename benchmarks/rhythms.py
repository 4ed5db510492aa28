"""Planted rhythms that `inspect_data` finds, beside JTK_CYCLE's method and a Lomb-Scargle test.

    python benchmarks/rhythms.py [--first-seed 5000]

Each table has 600 signals, of which 150 have a rhythm with a period from 23 to 25 h. The two peers search
periods from 20 to 28 h. viaspace is told nothing. The script writes the manual's tables.
"""

import argparse

import numpy as np
import pandas as pd
from pages import write_table
from scipy.signal import lfilter, lombscargle
from scipy.stats import false_discovery_control, norm

import viaspace

SIGNALS, PLANTED, RATE, TABLES = 600, 150, 0.05, 4
SEARCHED = range(20, 29)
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


def jtk(times, values):
    """Kendall's S against cosines of each period and lag, with Bonferroni's correction (Hughes et al. 2010).

    The null distribution is the normal one with the variance for ties, and a continuity correction.
    """
    step = times[1] - times[0]
    lags = [(period, lag) for period in SEARCHED if period % step == 0 for lag in np.arange(0, period, step)]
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


def lomb_scargle(times, values):
    """The highest peak with a floating mean, by its exact F test and the number of independent periods."""
    frequencies = np.linspace(1 / max(SEARCHED), 1 / min(SEARCHED), 20)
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


def inspected(times, values):
    frame = pd.DataFrame(values.T, columns=[f"s{i}" for i in range(len(values))])
    return viaspace.inspect_data(frame.assign(time=times)).table


def planted(first_seed):
    ranked, called = [], []
    for name, case in CASES.items():
        results, covered = [], []
        for seed in range(first_seed, first_seed + TABLES):
            times, values, periods = table(*case, np.random.default_rng(seed))
            own, peers = inspected(times, values), (each(times, values) for each in (jtk, lomb_scargle))
            results.append(
                [scores(own["p_value"].to_numpy(), own["q_value"].to_numpy()), *map(scores, peers)]
            )
            is_near = (own["period"] - periods).abs() < 2 * own["period_error"]
            covered += is_near[:PLANTED][own["q_value"] <= RATE].tolist()
        true, false, matched = np.mean(results, axis=0).T
        ranked.append({"Series": name} | _by_method(matched / PLANTED))
        called.append(
            {"Series": name}
            | _by_method(true / PLANTED)
            | {"False among viaspace's": f"{false[0] / (true[0] + false[0]):.1%}"}
            | {"Its periods within two errors": f"{np.mean(covered):.0%}"}
        )
    write_table("identify", "rhythms-ranked", ranked)
    write_table("identify", "rhythms-called", called)


def _by_method(shares, digits=0):
    names = ("viaspace", "JTK_CYCLE's method", "Lomb–Scargle")
    return {name: f"{share:.{digits}%}" for name, share in zip(names, shares, strict=True)}


def mere_noise(seed):
    """A table of 1,000 signals without any rhythm, every 2 h for 48 h."""
    times, (steps, errors) = np.arange(0.0, 48, 2), np.random.default_rng(seed).normal(size=(2, 1000, 24))
    noises = {
        "Independent": steps,
        "An autocorrelation of 0.5": lfilter([1], [1, -0.5], steps),
        "A random walk": steps.cumsum(axis=1),
        "A random walk, measured with an error": steps.cumsum(axis=1) + 1.5 * errors,
        "A smooth drift": steps.cumsum(axis=1).cumsum(axis=1),
    }
    rows = []
    for name, values in noises.items():
        own = inspected(times, values)
        tests = own["p_value"], jtk(times, values), lomb_scargle(times, values)
        shares = _by_method([np.mean(each <= RATE) for each in tests], 1)
        rows.append(
            {"Noise": name}
            | shares
            | {"Signals that viaspace would pair": (own["status"] == "rhythmic").sum()}
        )
    write_table("identify", "noise", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=5000)
    first = parser.parse_args().first_seed
    planted(first)
    mere_noise(first)
