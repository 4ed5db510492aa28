"""Why a classical metamodel predicts poorly, in words."""

import numpy as np

from viaspace.errors import listing
from viaspace.metamodelling.curves import Curves

GOOD = 0.95  # a mean R² that needs no explanation
FEW = 0.02  # of the held-out runs
MANY_TURNS = 6
SUDDEN = 0.5  # of a run's range, from one recorded time to the next


def shortfall(true: Curves, predicted: np.ndarray, r2: np.ndarray, runs: int, parameters: int) -> str | None:
    """The commonest cause among the variables that miss, with its remedy."""
    if np.isnan(r2).all() or np.nanmean(r2) >= GOOD:
        return None
    poor = [index for index in np.argsort(r2) if r2[index] < GOOD]
    causes = [_cause(true.values[:, index], predicted[:, index], true.periods is None) for index in poor]
    cause = max(
        causes, key=lambda each: sum(1 - r2[i] for i, c in zip(poor, causes, strict=True) if c == each)
    )
    names = listing((true.names[i] for i, each in zip(poor, causes, strict=True) if each == cause), 6)
    explanations = {
        "turns": f"The time courses of {names} rise and fall many times, and drift out of step from run to "
        'run. Shorten sweep.until, or set sweep.record = "cycle" if they repeat.',
        "few": f"Most of the error in {names} comes from a few runs that are unlike the rest, as beyond a "
        "switch or with a spike. Narrow the ranges, or raise sweep.runs.",
        "sudden": f"{names} can change suddenly, at a time that differs from run to run. Narrow the ranges, "
        "or leave that out of sweep.variables.",
        "sparse": f"For {names}, {runs:,} runs are too few to follow {parameters} parameters over these "
        "ranges. Raise sweep.runs, vary fewer parameters, or narrow the ranges.",
    }
    return f"The classical R² is below {GOOD}. {explanations[cause]}"


def _cause(true: np.ndarray, predicted: np.ndarray, is_course: bool) -> str:
    errors = np.sort(np.square(true - predicted).sum(axis=1))[::-1]
    steps, ranges = np.diff(true), np.ptp(true, axis=1, keepdims=True)
    clear = np.sign(steps) * (np.abs(steps) > 1e-3 * ranges)
    turns = [np.count_nonzero(np.diff(each[each != 0])) for each in clear]
    if is_course and np.median(turns) >= MANY_TURNS:
        return "turns"
    if errors[: int(np.ceil(FEW * len(errors)))].sum() > errors.sum() / 2:
        return "few"
    if true.shape[1] > 20 and np.mean((np.abs(steps[:, 1:]) > SUDDEN * ranges).any(axis=1)) > 0.5:
        return "sudden"
    return "sparse"
