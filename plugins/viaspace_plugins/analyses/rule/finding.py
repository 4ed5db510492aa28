"""The volume that a stricter rule loses and gains."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from viaspace import Finding


@dataclass(frozen=True, repr=False, eq=False)
class RuleShift(Finding):
    """`lost`, `gained` and `shift` are shares of the measured volume."""

    title = "Dependence on the rule"
    change: str
    """What was changed, as a phrase."""
    volume: float
    lost: float
    gained: float
    """NaN, and so is the shift, if the estimator kept no non-viable draws."""
    error: float
    """One standard error of the shift."""
    viable_tried: int
    volume_rel_error: float
    failed: float = 0.0
    """The share at which the stricter simulation failed. It is neither lost nor kept."""

    @property
    def shift(self) -> float:
        """NaN if most of the volume could not be judged."""
        return math.nan if self.failed > 0.5 else self.gained - self.lost

    def answer(self) -> str:
        if self.failed > 0.5:
            return (
                f"With {self.change}, the simulation fails on {self.failed:.0%} of the volume, so the shift "
                "is not known."
            )
        unknown = (
            f" On {100 * self.failed:.2g}% of it the simulation then fails, and gives no verdict."
            * bool(self.failed)
        )
        if math.isnan(self.gained):
            return (
                f"With {self.change}, {self.lost:.1%} ± {self.error:.1%} of the volume is lost; this "
                f"estimator keeps no non-viable draws, so what is gained is not known.{unknown}"
            )
        return (
            f"With {self.change}, the volume changes by {self.shift:+.1%} ± {self.error:.1%}, "
            f"to {self.volume * (1 + self.shift):.3g}.{unknown}"
        )

    @property
    def warnings(self) -> list[str]:
        size = self.lost if math.isnan(self.shift) else abs(self.shift)
        note = "The rule moves the volume by more than its sampling error. Quote the two together."
        return [note] * (size > max(self.volume_rel_error, 2 * self.error))

    def method(self) -> str:
        return (
            f"To test the rule, {self.viable_tried:,} viable and {self.evaluations - self.viable_tried:,} "
            f"non-viable draws of the estimator were evaluated again with {self.change}, and the change in "
            "volume was estimated from their weights and their chances of being chosen."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("lost", "gained", "shift", "error", "failed")
        return {"shift": pd.DataFrame([{name: getattr(self, name) for name in names}])}

    def content(self) -> list[Any]:
        return ["As shares of the measured volume:", *super().content()]

    def summary(self) -> dict[str, Any]:
        return self.summary_of("shift", "error", "lost", "gained", "failed", "change")
