"""Features of a time course in ranges."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

import viaspace
from viaspace import dynamics, model
from viaspace.studies import CompiledExperiments, Condition, Experiment, Setup
from viaspace_plugins.costs.features.feature import Feature
from viaspace_plugins.costs.features.reading import FeatureCosts, Window
from viaspace_plugins.costs.features.stimulus import Stimulus
from viaspace_plugins.costs.ranges import Requirement, in_words

if TYPE_CHECKING:
    from viaspace.model import Formula

FEWEST_DOSES = 4  # for a steepness: both ends, and two between them


class Features(Requirement):
    """Features of the time course lie in ranges: amplitude, peak, phase, the response to a stimulus."""

    name = "features"
    features: list[Feature] = Field(
        min_length=1,
        examples=[[{"feature": "peak", "variable": "X", "range": [1, 5]}]],
        description="Tables of `feature`, `variable` and `range`.",
    )
    after: NonNegativeFloat = Field(0.0, description="The time from which features are read.")
    until: PositiveFloat | None = Field(
        None, description="The end time; by default one that shows the behaviour."
    )
    preequilibrate: Condition | None = Field(
        None, description="Values under which the model first comes to rest; they are lifted at time 0."
    )
    stimulus: Stimulus | None = Field(
        None, description="A step, a pulse or a list of doses: `input`, `before`, `dose`, `duration`, `wait`."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        stimulus, names = self.stimulus, {each.feature for each in self.features}
        if stimulus and self.preequilibrate is not None:
            raise ValueError("a `stimulus` starts from rest by itself. Remove `preequilibrate`.")
        if names & {"sensitivity", "precision"} and not (
            stimulus and stimulus.before and stimulus.before not in stimulus.dose
        ):
            raise ValueError(
                "sensitivity and precision are relative to the change of the input. Give a `stimulus` whose "
                "`before` is neither 0 nor a dose, or use a fold-change."
            )
        if "steepness" in names and not (
            stimulus and len(stimulus.dose) >= FEWEST_DOSES and stimulus.dose[0] > 0
        ):
            raise ValueError(f"a steepness needs a `stimulus` with {FEWEST_DOSES} or more positive doses.")
        return self

    def resolved(self, setup: Setup) -> Self:
        until = self.until
        if until is None and any(each.until is None for each in self.features):
            stimulus = self.stimulus
            dosed = setup.reference({stimulus.input: stimulus.dose[-1]} if stimulus else None)
            pulse = stimulus.duration if stimulus else None
            until = self.after + (pulse or 0) + dynamics.survey(dosed).span
        return self.model_copy(update={"until": until})

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        cost = self.resolved(setup)
        windows = [cost._window(each) for each in self.features]
        for each, (after, until) in zip(self.features, windows, strict=True):
            if not after < until < math.inf:
                raise viaspace.UserError(
                    f"The {each.feature} of {each.variable} is read from {after:g} until {until:g}. "
                    "Give an `until` that is finite and later than `after`."
                )
        return FeatureCosts(
            CompiledExperiments(cost.experiments(setup)),
            list(zip(self.features, windows, strict=True)),
            self._formulas(setup),
            setup.solver or model.SolverOptions(),
            self.stimulus,
            self._lifted(setup),
        )

    def experiments(self, setup: Setup) -> list[Experiment]:
        until, shown = max(self._window(each)[1] for each in self.features), self._formulas(setup)
        if self.stimulus:
            return self.stimulus.experiments(setup, until=until, observables=shown)
        return [Experiment.stimulated(setup, self.preequilibrate, until=until, observables=shown)]

    def rule(self) -> str:
        clauses = [
            f"{each.in_words()} is {in_words(each.range)}"
            + " (t = {:g} to {:g})".format(*self._window(each)) * (each.feature != "baseline")
            for each in self.features
        ]
        if self.stimulus:
            return f"{' and '.join(clauses)}, {self.stimulus.in_words()}"
        return " and ".join(clauses) + ", starting from rest" * (self.preequilibrate is not None)

    def _lifted(self, setup: Setup) -> dict[str, float] | None:
        """The resting values of the inputs that relative features read; None if there is no rest to read."""
        resting = {self.stimulus.input: self.stimulus.before} if self.stimulus else self.preequilibrate
        relative = [each.variable for each in self.features if each.is_relative]
        if resting is None or not relative:
            return None
        loaded, formulas, lifted = setup.require_model(), self._formulas(setup), {}
        read = {each for text in relative for name in formulas[text].names for each in loaded.inputs(name)}
        for name, value in resting.items():
            if loaded.settable(name).name in read:
                if not isinstance(value, float):
                    raise viaspace.UserError(
                        f"A feature's variable is computed from '{name}'. Give that a number in "
                        "cost.preequilibrate, so that its value before the stimulus is known."
                    )
                lifted[name] = value
        return lifted

    def _formulas(self, setup: Setup) -> dict[str, Formula]:
        texts = [text for each in self.features for text in (each.variable, each.reference) if text]
        return {text: model.Formula(text, setup.require_model()) for text in texts}

    def _window(self, feature: Feature) -> Window:
        return self.after if feature.after is None else feature.after, feature.until or self.until or math.inf
