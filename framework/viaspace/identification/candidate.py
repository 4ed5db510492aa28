"""One fitted equation."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from viaspace.identification.equations import Structure
from viaspace.identification.identifier import Verdict


@dataclass(frozen=True)
class Candidate:
    """An equation for `primary`, driven by `driver`. The arrays hold one value for each term."""

    primary: str
    driver: str
    rank: int
    structure: Structure
    equivalent_structures: tuple[Structure, ...]
    """Other ways to write the same equation."""
    score: float
    verdict: Verdict
    p_value: float
    k: np.ndarray
    k_error: np.ndarray
    K: np.ndarray
    K_error: np.ndarray
    background: np.ndarray
    """The constants taken off the primary and the driver."""
    start: float
    """The primary at the first time of the table, on the equation's solution."""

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
            name if re.fullmatch(r"[^\W\d]\w*", name) else f"[{name}]" for name in (self.primary, self.driver)
        ]
        x, y = (f"({name} - {b:.4g})" if b else name for name, b in zip(plain, self.background, strict=True))
        text = ""
        for i in np.argsort(self.k < 0, kind="stable"):
            term = self.structure.terms[i].written(
                f"{abs(self.k[i]):.4g}", {"x": x, "y": y, "K": f"{self.K[i]:.4g}"}
            )
            text += (" - " if self.k[i] < 0 else " + ") + term
        return f"d{plain[0]}/dt = {text.removeprefix(' + ').strip()}"

    @property
    def estimates(self) -> str:
        """The parameters with their standard errors, in the order of `equation`."""
        pairs = [
            pair
            for i in np.argsort(self.k < 0, kind="stable")
            for pair in ((abs(self.k[i]), self.k_error[i]), (self.K[i], self.K_error[i]))
        ]
        return ", ".join(f"{value:.4g} ± {error:.2g}" for value, error in pairs if np.isfinite(error))

    def __repr__(self) -> str:
        return f"<{self.equation} ({self.verdict})>"

    def summary(self) -> dict[str, Any]:
        def number(value: float) -> float | None:
            return float(value) if np.isfinite(value) else None

        terms = [
            {"type": term.type, "r": term.r, "s": term.s, "formula": term.formula}
            | {name: number(getattr(self, name)[i]) for name in ("k", "k_error", "K", "K_error")}
            for i, term in enumerate(self.structure.terms)
        ]
        return {
            "rank": self.rank,
            "equation": self.equation,
            "accepted": self.accepted,
            "verdict": str(self.verdict),
            "score": number(self.score),
            "p_value": number(self.p_value),
            "terms": terms,
            "background": dict(zip(("primary", "driver"), map(number, self.background), strict=True)),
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
        row |= {f"{role}_background": value for role, value in summary["background"].items()}
        return row | {"twins": "; ".join(summary["twins"])}
