"""Many runs of one model through time, as a built-in cost sees them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from viaspace.model import Model


class Steps(NamedTuple):
    """Courses of unequal length, end to end: run i has the rows from `starts[i]` to `starts[i + 1]`.

    A run's first row is where it stood, so none is empty. That of a failed run holds NaN as its values.
    """

    times: np.ndarray
    values: np.ndarray
    """Rows × variables."""
    starts: np.ndarray


class Runs(ABC):
    """One model at several sets of values. Every array has the runs as its first axis.

    Each call goes on from each run's own `time`, which starts at 0. A run fails when the solver does, or
    when something that is read is not finite. It then stays where it is and gives NaN, until `restart`.
    """

    model: Model
    rows: np.ndarray
    """Which rows of the values given to `CompiledModel.evaluate` these runs are."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    @abstractmethod
    def time(self) -> np.ndarray:
        """How far each run has come."""

    @property
    @abstractmethod
    def failed(self) -> np.ndarray:
        """Whether each run has failed."""

    @abstractmethod
    def keep(self, which: np.ndarray) -> Self:
        """Some of these runs, at least one, by a mask or by position. They are the same runs, not copies."""

    @abstractmethod
    def fail(self, which: np.ndarray, reason: str) -> None:
        """Count the runs in this mask as failed."""

    @abstractmethod
    def restart(self) -> None:
        """Go back to time 0 and the initial state."""

    @abstractmethod
    def start_from(self, names: Sequence[str], values: np.ndarray) -> None:
        """Restart with these values in place of the initial ones. Events at time 0 act on them."""

    @abstractmethod
    def sample(self, times: ArrayLike, variables: Sequence[str], *, finite: bool = True) -> np.ndarray:
        """Runs × times × variables, at ascending times: the same for all, or one row for each run.

        Times may repeat. Without `finite`, a value that is not finite is given as it is, and fails no run.
        """

    @abstractmethod
    def steps(self, until: ArrayLike, variables: Sequence[str], most: int) -> Steps:
        """The courses up to each run's `until`, or up to about `most` rows each.

        Rows follow the solver's steps, so no spike slips between them, and a parabola through three gives
        a peak. An event gives a row before it and a row after it.
        """

    @abstractmethod
    def advance(self, until: ArrayLike) -> None:
        """Go on to each run's `until` without output. A run that is there already stays."""

    @abstractmethod
    def get(self, names: Sequence[str]) -> np.ndarray:
        """Runs × names: the current values of species, parameters, compartments or reaction rates."""

    @abstractmethod
    def set(self, names: Sequence[str], values: np.ndarray) -> None:
        """Change values from now on, in this order. Initial assignments are not run again."""

    @property
    @abstractmethod
    def states(self) -> list[str]:
        """What the solver integrates, in the order of `amounts`, `place`, `rates` and `jacobian`."""

    @abstractmethod
    def amounts(self) -> np.ndarray:
        """Runs × states, with species as amounts, in which conservation laws are linear."""

    @abstractmethod
    def scales(self) -> np.ndarray:
        """Runs × states: the positive amounts on which the solver's absolute tolerances are built."""

    @abstractmethod
    def place(self, amounts: np.ndarray) -> None:
        """Move each run to these amounts. Its time stays, and no event fires."""

    @abstractmethod
    def rates(self) -> np.ndarray:
        """Runs × states: how fast the amounts change now. One that is not finite fails no run."""

    @abstractmethod
    def stoichiometry(self) -> np.ndarray | None:
        """States × `model.reactions`; None if a rate rule moves a state or an entry is computed."""

    def jacobian(self, differences: np.ndarray) -> np.ndarray:
        """Runs × rates × amounts, here by moving each amount by its entry in `differences`."""
        amounts, rates = self.amounts(), self.rates()
        columns = np.empty((amounts.shape[1], *rates.shape))
        for index, column in enumerate(columns):
            moved = amounts.copy()
            moved[:, index] += differences[:, index]
            self.place(moved)
            column[:] = self.rates()
        self.place(amounts)
        return (columns - rates).transpose(1, 2, 0) / differences[:, None, :]

    def deviation(
        self,
        times: np.ndarray,
        variables: Sequence[str],
        reference: np.ndarray,
        allowed: np.ndarray,
        hopeless: float = np.inf,
    ) -> np.ndarray:
        """Each run's largest distance from `reference` (times × variables), in units of `allowed`.

        A run that is beyond `hopeless` when its solver stalls need not be tried by another solver.
        """
        with np.errstate(over="ignore"):
            return (np.abs(self.sample(times, variables) - reference) / allowed).max(axis=(1, 2))

    def has_reached(self, time: ArrayLike) -> np.ndarray:
        """Whether `time` has come; the solver may end a rounding error short of it."""
        return self.time >= np.multiply(time, 1 - 1e-12)
