"""One entry of a study's list of features."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

import viaspace
from viaspace_plugins.costs.ranges import Range

Level = Literal["peak", "trough", "final", "mean"]
Shape = Literal["amplitude", "peak-time", "adaptation", "phase", "settling-time"]
Response = Literal["baseline", "fold-change", "sensitivity", "precision", "steepness"]


class Feature(viaspace.Options):
    """One number that is read off a time course, and its range."""

    feature: Literal[Level, Shape, Response] = Field(description="What is measured.")
    variable: str = Field(description="A variable or formula.")
    range: Range = Field(description="Its lowest and highest viable value.")
    reference: str | None = Field(None, description="For a phase: the variable whose peak comes first.")
    of: Level | None = Field(
        None, description="For a fold change or a steepness: the response; by default the final value."
    )
    band: float | None = Field(
        None, gt=0, lt=1, description="For a settling time: the share of the response left; by default 0.05."
    )
    after: NonNegativeFloat | None = Field(None, description="The start of its window, if not the cost's.")
    until: PositiveFloat | None = Field(None, description="The end of its window, if not the cost's.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.feature == "phase") != (self.reference is not None):
            raise ValueError("a phase needs a `reference` variable, and no other feature takes one.")
        if self.feature == "phase" and not self.range[1] - self.range[0] <= 1:
            raise ValueError("a phase is a share of the period, so its range is at most 1 wide: [0.2, 0.3].")
        if self.of is not None and self.feature not in ("fold-change", "steepness"):
            raise ValueError("only a fold change and a steepness take `of`. Remove it.")
        if self.band is not None and self.feature != "settling-time":
            raise ValueError("only a settling time takes a `band`. Remove it.")
        return self

    @property
    def is_relative(self) -> bool:
        """Whether it needs the value before the stimulus."""
        return self.feature in ("baseline", "fold-change", "sensitivity", "precision")

    def in_words(self) -> str:
        name = f"{self.feature}{f' of the {self.of}' if self.of else ''}"
        return (
            f"the {name.replace('-', ' ').replace('final', 'final value')} of {self.variable}"
            + (f" after {self.reference}" if self.reference else "")
            + (f" (to {100 * self.band:g}%)" if self.band else "")
        )
