"""The contract of a cost."""

import numpy as np

from viaspace.driver import Task
from viaspace.testing.trial import Trial, require, require_same_in_worker


def states_rule(trial: Trial) -> None:
    """It accepts the study, and says what viable means."""
    rule = trial.study.calibrated_cost.rule()
    require(isinstance(rule, str) and rule, f"`rule` gives {rule!r}; return a clause.")


def covers_box(trial: Trial) -> None:
    """It gives a number or infinity all over the box, corners included."""
    require(_task(trial).evaluate(_points(trial)).ok.any(), "Every evaluation fails, or gives NaN.")


def repeats(trial: Trial) -> None:
    """A point's cost does not depend on what was evaluated before."""
    task, points = _task(trial), _points(trial)
    require(
        np.array_equal(
            task.evaluate(points).values, task.evaluate(points[::-1]).values[::-1], equal_nan=True
        ),
        "The same point gives two costs. Use no random numbers, and keep no state between calls.",
    )


def works_in_worker(trial: Trial) -> None:
    """It gives the same costs in a worker process."""
    require_same_in_worker(_task(trial), _points(trial))


def _task(trial: Trial) -> Task:
    return trial.study.task


def _points(trial: Trial) -> np.ndarray:
    box, own = trial.study.box, trial.study.own_point()
    cube = np.random.default_rng(0).random((20, box.dimension))
    return np.vstack([box.low, box.high, box.from_cube(cube), *([] if own is None else [own])])


CHECKS = (states_rule, covers_box, repeats, works_in_worker)
