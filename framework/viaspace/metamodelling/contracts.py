"""The contracts of design and metamodeller plugins."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from viaspace.plugins import Component

if TYPE_CHECKING:
    from viaspace.metamodelling.curves import Curves
    from viaspace.studies import Setup

Direction = Literal["inverse", "classical"]
"""Trajectories → parameters, or parameters → trajectories."""
DIRECTIONS: tuple[Direction, ...] = ("inverse", "classical")

Explanation = dict[str, tuple[tuple[str, ...], np.ndarray]]
"""Arrays for the report, each with the names of its dimensions."""


class Design(Component):
    """Chooses the points of a sweep."""

    kind: ClassVar[str] = "design"
    independent: ClassVar[bool] = True
    """Whether the parameters vary independently over the whole box, as Sobol indices need."""

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        """About `runs` points in the unit cube of `setup.box`, one in each row."""
        raise NotImplementedError(f"The design '{self.name}' does not define draw.")


@dataclass(frozen=True)
class TrainingData:
    """Runs as a metamodeller sees them."""

    points: np.ndarray
    """Runs × parameters, on the parameters' scales."""
    inputs: Curves
    """What the inverse direction is given."""
    outputs: Curves
    """What the classical direction predicts."""

    def pair(self, direction: Direction) -> tuple[np.ndarray, np.ndarray]:
        """X and Y."""
        if direction == "inverse":
            return self.inputs.values, self.points
        return self.points, self.outputs.values


Lesson = TrainingData
"""Another name for `TrainingData`."""


class Metamodeller(Component):
    """Builds a scikit-learn estimator for each direction. Most need to define only `estimator`."""

    kind: ClassVar[str] = "metamodeller"

    def estimator(self, direction: Direction, seed: int) -> Any:
        """A new regressor. It is given matrices, unless its tags declare `three_d_array`.

        If its `predict` takes `return_std`, intervals follow that deviation from run to run.
        """
        raise NotImplementedError(f"The metamodeller '{self.name}' does not define estimator.")

    def view(self, curves: Curves, direction: Direction) -> Curves:
        """What of the trajectories this direction works on. Each run must be treated on its own."""
        return curves.with_period()

    def fit(self, training: TrainingData, seed: int) -> dict[Direction, Any]:
        estimators = {direction: self.estimator(direction, seed) for direction in DIRECTIONS}
        for direction, estimator in estimators.items():
            estimator.fit(*(accepted_by(estimator, array) for array in training.pair(direction)))
        return estimators

    def fit_inverse(self, training: TrainingData, seed: int) -> Any:
        """The inverse alone, as `predict` trains it for the variables and times of a user's series."""
        if type(self).estimator is Metamodeller.estimator:
            return self.fit(training, seed)["inverse"]
        estimator = self.estimator("inverse", seed)
        estimator.fit(*(accepted_by(estimator, array) for array in training.pair("inverse")))
        return estimator

    def explain(
        self, estimators: Mapping[Direction, Any], training: TrainingData, test: TrainingData, seed: int
    ) -> Explanation:
        """Clusters, loadings and sensitivities, under the names that the manual lists."""
        return {}

    def choices(self, estimator: Any) -> dict[str, Any]:
        """What the estimator chose for itself, as plain values to print."""
        return {}

    def to_arrays(self, estimators: Mapping[Direction, Any]) -> dict[str, np.ndarray]:
        """The fitted estimators as arrays of numbers or text. With none, `predict` fits them again."""
        return {}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> dict[Direction, Any]:
        raise NotImplementedError(f"The metamodeller '{self.name}' defines to_arrays but not from_arrays.")

    def predictor(self, arrays: Mapping[str, np.ndarray], direction: Direction) -> Any:
        """What `predict` uses of the stored arrays. It may be quicker to load than the whole estimator."""
        return self.from_arrays(arrays)[direction]


def accepted_by(estimator: Any, array: np.ndarray) -> np.ndarray:
    if not hasattr(estimator, "fit"):  # a stored predictor
        return array
    from sklearn.utils import get_tags

    return array if get_tags(estimator).input_tags.three_d_array else array.reshape(len(array), -1)
