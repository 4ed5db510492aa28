"""The kind of plugin that ranks structures against a signal and its drivers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

import numpy as np

from viaspace.errors import UserError
from viaspace.identification.equations import Structure
from viaspace.identification.waveform import Waveform
from viaspace.plugins import Component

Drivers = Sequence[Waveform]
"""In the order y, z, y3, ... of the formulas."""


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
    SCREENED_OUT = 11
    """It was not fitted: chance explains its pair, and other structures were more promising."""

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
    """One column for each term, as have the next three. K is a term's first constant."""
    k_error: np.ndarray
    K: np.ndarray
    K_error: np.ndarray
    background: np.ndarray
    """The constants taken off the primary and each driver."""
    start: np.ndarray
    """The primary at time 0 on the equation's periodic solution, background included."""
    further: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Structures × terms × each term's constants after its first."""
    further_error: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def blank(cls, structures: Sequence[Structure]) -> "Fits":
        """Rows without a solution, for an identifier to fill."""
        count, terms = len(structures), max(len(structure.terms) for structure in structures)
        further = max(max(len(term.scales) for each in structures for term in each.terms) - 1, 0)
        return cls(
            score=np.full(count, np.inf),
            verdict=np.full(count, float(Verdict.NO_SOLUTION)),
            p_value=np.full(count, np.nan),
            **{name: np.full((count, terms), np.nan) for name in ("k", "k_error", "K", "K_error")},
            background=np.zeros((count, 1 + max(each.driver_count for each in structures))),
            start=np.full(count, np.nan),
            **{name: np.full((count, terms, further), np.nan) for name in ("further", "further_error")},
        )

    def put(
        self,
        row: int,
        structure: Structure,
        values: Mapping[str, float],
        errors: Mapping[str, float] | None = None,
    ) -> None:
        """Enter a structure's coefficients by the names of `Structure.coefficients`.

        A term whose k is 0 is left out of the equation, so a sparse regression needs only one structure.
        """
        places = structure.coefficients
        for given, suffix in ((values, ""), (errors or {}, "_error")):
            k, K, further = (getattr(self, name + suffix)[row] for name in ("k", "K", "further"))
            for name, value in given.items():
                term, place = places[name]
                (k, K, *further.T)[place][term] = value

    def flat(self) -> np.ndarray:
        return np.concatenate([getattr(self, each.name).ravel() for each in fields(self)])

    def refilled(self, flat: np.ndarray) -> "Fits":
        """The inverse of `flat`, in the shapes of this table."""
        shaped = [getattr(self, each.name) for each in fields(self)]
        parts = np.split(flat, np.cumsum([array.size for array in shaped])[:-1])
        return Fits(*(part.reshape(array.shape).copy() for part, array in zip(parts, shaped, strict=True)))


class Identifier(Component):
    """Fit, score and judge each structure as the equation of a primary signal, given its drivers.

    Define `fit_jointly`, or `fit` if it takes one driver only.
    """

    kind = "identifier"

    def model_post_init(self, context: Any) -> None:
        if not self.takes_several_drivers() and type(self).fit is Identifier.fit:
            raise UserError(f"The identifier '{self.name}' lacks the method fit or fit_jointly. Define one.")

    def takes_several_drivers(self) -> bool:
        return type(self).fit_jointly is not Identifier.fit_jointly

    def fit(
        self, primary: Waveform, driver: Waveform, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Fits:
        """`fit_jointly` with one driver."""
        return self.fit_jointly(primary, [driver], structures, rng)

    def fit_jointly(
        self, primary: Waveform, drivers: Drivers, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Fits:
        """Fill `Fits.blank(structures)`, within each `Term.limit`. All randomness comes from `rng`."""
        return self.fit(primary, drivers[0], structures, rng)

    def fit_promising(
        self,
        primary: Waveform,
        drivers: Drivers,
        structures: Sequence[Structure],
        rng: np.random.Generator,
        count: int,
    ) -> Fits:
        """The same where chance explains the pair, so that all but the best `count` may be `SCREENED_OUT`."""
        return self.fit_jointly(primary, drivers, structures, rng)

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

    def best_joint_scores(
        self,
        primary: Waveform,
        sets: Sequence[Drivers],
        structures: Sequence[Structure],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """`best_scores` for sets of drivers: the measured ones, and then those with one a surrogate."""
        if len(sets[0]) == 1:
            return self.best_scores(primary, [driver for (driver,) in sets], structures, rng)
        return np.array([self.fit_jointly(primary, each, structures, rng).score.min() for each in sets])
