"""The kind of plugin that ranks structures against a pair of signals."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from viaspace.identification.equations import Structure
from viaspace.identification.waveform import Waveform
from viaspace.plugins import Component


class Verdict(IntEnum):
    """Whether a structure is consistent with the data and, if not, the first criterion that it fails."""

    ACCEPTED = 0
    OUTDONE = 1
    """It would be accepted, but another of the tested drivers explains the primary far better."""
    CHANCE = 2
    """It fits, but no better than an unrelated driver might, or the data cannot tell."""
    MISFIT = 3
    TIME_DOMAIN_ERROR = 4
    DEPTHS_DISAGREE = 5
    NEGATIVE_CONSTANT = 6
    IMAGINARY = 7
    UNTESTABLE = 8
    """The sampling resolves too few harmonics for its parameters."""
    OUT_OF_RANGE = 9
    NO_SOLUTION = 10

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Fits:
    """One row for each structure. NaN stands for what a structure lacks or an identifier does not give."""

    score: np.ndarray
    """Lower is better. Scores of one primary are compared across its drivers."""
    verdict: np.ndarray
    p_value: np.ndarray
    k: np.ndarray
    """One column for each term, as have the next three."""
    k_error: np.ndarray
    K: np.ndarray
    K_error: np.ndarray
    background: np.ndarray
    """The constants taken off the primary and the driver: two columns."""
    start: np.ndarray
    """The primary at time 0 on the equation's periodic solution, background included."""

    @classmethod
    def blank(cls, structures: Sequence[Structure]) -> "Fits":
        """Rows without a solution, for an identifier to fill."""
        count, terms = len(structures), max(len(structure.terms) for structure in structures)
        return cls(
            score=np.full(count, np.inf),
            verdict=np.full(count, float(Verdict.NO_SOLUTION)),
            p_value=np.full(count, np.nan),
            **{name: np.full((count, terms), np.nan) for name in ("k", "k_error", "K", "K_error")},
            background=np.zeros((count, 2)),
            start=np.full(count, np.nan),
        )

    def flat(self) -> np.ndarray:
        return np.concatenate([getattr(self, field.name).ravel() for field in fields(self)])

    def refilled(self, flat: np.ndarray) -> "Fits":
        """The inverse of `flat`, in the shapes of this table."""
        shaped = [getattr(self, field.name) for field in fields(self)]
        parts = np.split(flat, np.cumsum([array.size for array in shaped])[:-1])
        return Fits(*(part.reshape(array.shape).copy() for part, array in zip(parts, shaped, strict=True)))


class Identifier(Component):
    """Fit, score and judge each structure as the equation of a primary signal, given its driver."""

    kind = "identifier"

    @abstractmethod
    def fit(
        self, primary: Waveform, driver: Waveform, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Fits:
        """Fill `Fits.blank(structures)`. All randomness comes from `rng`."""

    def driver_margin(self) -> float:
        """By how much a driver's best score may exceed that of another before its equations are outdone."""
        return np.inf

    def false_discovery_limit(self) -> float | None:
        """The largest false-discovery estimate of a pair whose equations are accepted; None for any."""
        return None

    def best_scores(
        self,
        primary: Waveform,
        drivers: Sequence[Waveform],
        structures: Sequence[Structure],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """How well each driver, the measured one and then its surrogates, explains the primary at best.

        Only their order matters, so an identifier may use any quicker measure that treats all alike.
        """
        return np.array([self.fit(primary, driver, structures, rng).score.min() for driver in drivers])
