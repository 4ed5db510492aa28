"""One fitted equation."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from viaspace.identification.equations import DRIVERS, Structure
from viaspace.identification.identifier import Verdict

JOINER = " & "
"""Between the names of several drivers."""


@dataclass(frozen=True)
class Candidate:
    """An equation for `primary`, driven by `drivers`."""

    primary: str
    drivers: tuple[str, ...]
    rank: int
    structure: Structure
    equivalent_structures: tuple[Structure, ...]
    """Other ways to write the same equation."""
    score: float
    verdict: Verdict
    p_value: float
    values: np.ndarray
    """Terms × (k, then each constant); NaN where a term has fewer."""
    errors: np.ndarray
    background: np.ndarray
    """The constants taken off the primary and each driver."""
    start: float
    """The primary at the first time of the table, on the equation's solution."""

    @property
    def driver(self) -> str:
        return JOINER.join(self.drivers)

    @property
    def k(self) -> np.ndarray:
        """One for each term, as are `K`, a term's first constant, and their errors."""
        return self.values[:, 0]

    @property
    def k_error(self) -> np.ndarray:
        return self.errors[:, 0]

    @property
    def K(self) -> np.ndarray:
        return self.values[:, 1]

    @property
    def K_error(self) -> np.ndarray:
        return self.errors[:, 1]

    @property
    def coefficients(self) -> dict[str, float]:
        """By the names in `structure`, such as k1 and K2."""
        return {name: float(self.values[place]) for name, place in self.structure.coefficients.items()}

    @property
    def twins(self) -> tuple[Structure, ...]:
        """`equivalent_structures`, under the name that the tables and `summary` give them."""
        return self.equivalent_structures

    @property
    def accepted(self) -> bool:
        return self.verdict == Verdict.ACCEPTED

    @property
    def equation(self) -> str:
        plain = [
            name if re.fullmatch(r"[^\W\d]\w*", name) else f"[{name}]"
            for name in (self.primary, *self.drivers)
        ]
        shifted = (
            f"({name} - {b:.4g})" if b else name for name, b in zip(plain, self.background, strict=True)
        )
        signals, text = dict(zip(("x", *DRIVERS), shifted, strict=False)), ""
        for i in np.argsort(self.k < 0, kind="stable"):
            term = self.structure.terms[i]
            constants = {
                name: f"{value:.4g}" for name, value in zip(term.scales, self.values[i, 1:], strict=False)
            }
            text += (" - " if self.k[i] < 0 else " + ") + term.written(
                f"{abs(self.k[i]):.4g}", signals | constants
            )
        return f"d{plain[0]}/dt = {text.removeprefix(' + ').strip()}"

    @property
    def estimates(self) -> str:
        """The parameters with their standard errors, in the order of `equation`."""
        order, values = (
            np.argsort(self.k < 0, kind="stable"),
            np.column_stack([abs(self.k), self.values[:, 1:]]),
        )
        pairs = zip(values[order].ravel(), self.errors[order].ravel(), strict=True)
        return ", ".join(f"{value:.4g} ± {error:.2g}" for value, error in pairs if np.isfinite(error))

    def __repr__(self) -> str:
        return f"<{self.equation} ({self.verdict})>"

    def summary(self) -> dict[str, Any]:
        def number(value: float) -> float | None:
            return float(value) if np.isfinite(value) else None

        terms = [
            {"type": term.type, "r": term.r, "s": term.s, "formula": term.formula}
            | {name: number(getattr(self, name)[i]) for name in ("k", "k_error", "K", "K_error")}
            | {"drivers": [self.drivers[place] for place in term.drivers]}
            for i, term in enumerate(self.structure.terms)
        ]
        roles = ["primary", "driver", *(f"driver{n}" for n in range(2, len(self.background)))]
        return {
            "rank": self.rank,
            "equation": self.equation,
            "accepted": self.accepted,
            "verdict": str(self.verdict),
            "score": number(self.score),
            "p_value": number(self.p_value),
            "terms": terms,
            "coefficients": {
                name: {"value": number(self.values[place]), "error": number(self.errors[place])}
                for name, place in self.structure.coefficients.items()
            },
            "background": dict(zip(roles, map(number, self.background), strict=True)),
            "twins": [str(each) for each in self.equivalent_structures],
        }

    def row(self) -> dict[str, Any]:
        """As one row of a table."""
        summary = self.summary()
        row = {"primary": self.primary, "driver": self.driver}
        row |= {key: summary[key] for key in ("rank", "equation", "verdict", "score", "p_value")}
        for i, term in enumerate(summary["terms"], 1):
            row |= {f"term{i}": term["formula"], f"type{i}": term["type"]}
            row |= {
                name.replace("_", f"{i}_") if "_" in name else f"{name}{i}": term[name]
                for name in ("k", "k_error", "K", "K_error")
            }
        for name, each in summary["coefficients"].items():
            row |= {name: each["value"], f"{name}_error": each["error"]}
        row |= {f"{role}_background": value for role, value in summary["background"].items()}
        return row | {"twins": "; ".join(summary["twins"])}
