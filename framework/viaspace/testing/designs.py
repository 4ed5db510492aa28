"""The contract of a design."""

import numpy as np

from viaspace.exploration.search import Search
from viaspace.testing.trial import Trial, require, require_repeatable


def keeps_bounds(trial: Trial) -> None:
    """It gives about as many points as are asked for, in the unit cube."""
    dimension = trial.study.box.dimension
    for runs in (512, 1024):
        cube = _drawn(trial, runs)
        require(cube.shape[1:] == (dimension,), f"For {dimension} parameters its shape is {cube.shape}.")
        require(Search.contains(cube).all(), "Some of its numbers are not between 0 and 1.")
        require(runs / 4 <= len(cube) <= 4 * runs, f"Asked for {runs:,} points, it gives {len(cube):,}.")


def repeats(trial: Trial) -> None:
    """The same seed gives the same points."""
    require_repeatable(lambda: _drawn(trial, 512), "the rng that is given")


def varies_all(trial: Trial) -> None:
    """It varies every parameter; each on its own, if it says that it is `independent`."""
    cube = _drawn(trial, 1024)
    require(np.ptp(cube, axis=0).all(), "A parameter has one value in all runs.")
    correlation = np.abs(np.triu(np.atleast_2d(np.corrcoef(cube.T)), 1)).max()
    require(
        not trial.component.independent or correlation < 5 / np.sqrt(len(cube)),
        f"Two parameters correlate by {correlation:.2f}. If that is meant, set `independent = False`.",
    )


def _drawn(trial: Trial, runs: int) -> np.ndarray:
    return np.asarray(trial.component.draw(runs, trial.study.setup, np.random.default_rng(0)), float)


CHECKS = (keeps_bounds, repeats, varies_all)
