"""A step, a pulse or a list of doses, given to a model at rest."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

import viaspace
from viaspace import model
from viaspace.plugins import listed
from viaspace.studies import Experiment, Setup


class Stimulus(viaspace.Options):
    """The model comes to rest with its input at `before`. At time 0 the input moves to the dose."""

    input: str = Field(description="The parameter or species that is changed.")
    before: FiniteFloat = Field(description="Its value while the model comes to rest.")
    dose: Annotated[list[FiniteFloat], BeforeValidator(listed)] = Field(
        min_length=1, max_length=1000, description="Its value from time 0, or a rising list of such values."
    )
    duration: FiniteFloat | None = Field(
        None, gt=0, description="For a pulse: the time at which the input goes back."
    )
    wait: FiniteFloat | None = Field(
        None, gt=0, description="The time that the model has to come to rest; by default any."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(low >= high for low, high in pairwise(self.dose)):
            raise ValueError("the doses must rise. List each once, the lowest first.")
        return self

    def experiments(self, setup: Setup, **details: Any) -> list[Experiment]:
        """One for each dose."""
        if self.duration is not None:
            pulsed = model.with_change_at(setup.require_model(), self.input, self.duration, self.before)
            setup = replace(setup, model=pulsed)
        return [
            Experiment.stimulated(
                setup.under({self.input: dose}),
                {self.input: self.before},
                label=f"{self.input} = {dose:g}" * (len(self.dose) > 1),
                wait=self.wait,
                **details,
            )
            for dose in self.dose
        ]

    def in_words(self) -> str:
        doses = ", ".join(f"{dose:g}" for dose in self.dose)
        return (
            f"when {self.input} goes from {self.before:g} to {'each of ' * (len(self.dose) > 1)}{doses}"
            + (f" until t = {self.duration:g}" if self.duration else "")
            + ", starting from rest"
            + (f" (reached within a time of {self.wait:g})" if self.wait else "")
        )
