"""The rank tests of Zamora-Sillero et al. 2011, and the errors of shares."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

MOST_GROUPS = 6  # compared in pairs
MOST_LABELLED = 5000


def rank_sums(groups: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Wilcoxon's two-sided rank-sum test for each pair of the first groups."""
    from scipy.stats import mannwhitneyu

    rows = []
    for first, second in itertools.combinations(list(groups)[:MOST_GROUPS], 2):
        a, b = groups[first], groups[second]
        test = mannwhitneyu(a, b)
        rows.append((first, second, test.statistic / (len(a) * len(b)), test.pvalue))
    return pd.DataFrame(rows, columns=["first", "second", "chance_first_higher", "p"])


def signed_rank(values: np.ndarray, centre: float) -> float:
    """The p-value of Wilcoxon's two-sided signed-rank test against `centre`."""
    from scipy.stats import wilcoxon

    return float(wilcoxon(values - centre).pvalue) if (values != centre).any() else 1.0


def holm(p: np.ndarray) -> np.ndarray:
    """P-values adjusted for their number (Holm 1979)."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def share_errors(
    sample: np.ndarray, labels: np.ndarray, draws: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The standard error of each label's share of a uniform `sample` that came from weighted `draws`.

    A class that the run reached by a few heavy draws is less sure than its count in the sample suggests.
    So the draws, each labelled as its nearest sample point, add their own variance to the binomial one.
    """
    from scipy.spatial.distance import cdist

    shares = np.bincount(labels) / len(labels)
    heaviest = np.argsort(-weights, kind="stable")[:MOST_LABELLED]
    scale = sample.std(axis=0) + 1e-300
    nearest = labels[cdist(draws[heaviest] / scale, sample[:MOST_LABELLED] / scale).argmin(axis=1)]
    squares = (weights / weights.sum()) ** 2
    inside = np.bincount(nearest, squares[heaviest], len(shares))
    shares_seen = np.bincount(nearest, weights[heaviest], len(shares)) / weights[heaviest].sum()
    inside += shares_seen * (squares.sum() - squares[heaviest].sum())
    of_draws = inside * (1 - shares) ** 2 + (squares.sum() - inside) * shares**2
    binomial = shares * (1 - shares)
    of_sample = binomial * max(1 / len(labels) - 1 / len(draws), 0)
    return np.sqrt(np.maximum(of_draws + of_sample, binomial / len(labels)))
