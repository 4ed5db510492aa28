"""Which measurements would teach the most."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, FiniteFloat

import viaspace
from viaspace.plugins import Flag, Names
from viaspace.studies import Condition

if TYPE_CHECKING:
    from viaspace_plugins.analyses.suggest.finding import Suggestions

Time = Annotated[FiniteFloat, Field(ge=0)]


class Suggest(viaspace.Analysis):
    """Rank the next measurements by what they would teach.

    A candidate is an observable, a condition and a time. Its information is about all the parameters, or
    about one prediction, or about which of several models is right. Each choice takes the earlier ones as
    made. The finding has the chosen `experiments`, and all `candidates` with what each teaches alone.
    """

    name = "suggest"
    finding = "viaspace_plugins.analyses.suggest.finding:Suggestions"
    predicts = True
    example = """
        >>> import viaspace
        >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": {"range": [0.5, 2]}},
        ...          "cost": {"use": "time-course", "until": 5}, "explore": {"rel_error": 0.2}}
        >>> run = viaspace.run(study, workers=1)
        >>> found = viaspace.suggest(run, 1, times=[0.1, 1, 5], absolute_noise=0.05, workers=1)
        >>> found.experiments[["observable", "time"]].values.tolist()
        [['A', 1.0]]
    """
    count: int = Field(5, ge=1, le=100, description="How many measurements to choose.")
    variables: Annotated[Names | None, Flag("--variable", "ID")] = Field(
        None, description="What can be measured, also as formulas; by default every observable and species."
    )
    experiments: Annotated[Names | None, Flag("--experiment", "NAME")] = Field(
        None, description="Which of the study's conditions can be repeated; by default up to twelve."
    )
    conditions: Annotated[dict[str, Condition], Flag("--condition", "NAME={ID=VALUE}")] = Field(
        {}, description="New conditions, each as changes to the first of those."
    )
    times: Annotated[list[Time] | None, Flag("--time", "T")] = Field(
        None, min_length=1, max_length=1000, description="When; by default at 14 times up to `until`."
    )
    until: FiniteFloat | None = Field(None, gt=0, description="The last of those; by default the study's.")
    noise: FiniteFloat | None = Field(
        None, ge=0, description="σ as a share of the value; by default that of the data, or else 0.1."
    )
    absolute_noise: FiniteFloat | None = Field(
        None, gt=0, description="A σ that is added in squares; by default 1% of a variable's usual peak."
    )
    prediction: Annotated[str | None, Flag("--prediction", "FORMULA")] = Field(
        None, description="Learn about this variable, formula or parameter, and not about all parameters."
    )
    prediction_time: Time | None = Field(None, description="Its time; by default the last.")
    prediction_condition: str | None = Field(None, description="Its condition; by default the first.")
    rivals: Annotated[list[str], Flag("--rival", "RUN")] = Field(
        [], description="Runs of other models: learn which is right. A comparison brings its own."
    )
    points: int = Field(1000, ge=50, le=10_000, description="How many points of each model to simulate.")

    def analyse(self, region: viaspace.Region) -> Suggestions:
        from viaspace_plugins.analyses.suggest.choosing import suggested

        return suggested(region, self)
