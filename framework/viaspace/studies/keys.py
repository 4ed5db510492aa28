"""The top-level keys of a study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FiniteFloat, PositiveInt, field_validator

from viaspace.errors import UserError
from viaspace.model import Model, SolverOptions
from viaspace.plugins import Options
from viaspace.studies.box import Box
from viaspace.studies.parameters import undotted
from viaspace.studies.setup import Setup

Table = dict[str, Any]


class ValueKeys(Options):
    """The keys of a study that bear on a single simulation."""

    missing_values: FiniteFloat | None = Field(
        None, description="The value of all that the model gives none."
    )
    fixed: dict[str, FiniteFloat] = Field({}, description="Values that replace the model's own.")
    simulation: Table = Field({}, description="The solver's settings.")

    @field_validator("fixed", mode="before")
    @classmethod
    def _undotted(cls, table: Any) -> Any:
        return dict(undotted(table)) if isinstance(table, Mapping) else table

    def setup(self, model: Model | None, base: Path = Path(), varied: tuple[str, ...] = ()) -> Setup:
        """With an empty box. A missing value stays missing where it is `varied`."""
        fixed = self.fixed
        if model is not None:
            given = [model.settable(name).name for name in (*fixed, *filter(model.has, varied))]
            if twice := [name for name in given if given.count(name) > 1]:
                raise UserError(f"'{twice[0]}' is given twice. Vary it or fix it, under one name.")
            if self.missing_values is not None:
                fixed = {name: self.missing_values for name in model.missing if name not in given} | fixed
        return Setup(model, Box({}), fixed, SolverOptions.parse(self.simulation, "simulation"), base)


class StudyKeys(ValueKeys):
    """The top level of a study."""

    model: str | None = Field(
        None, description="A model file, relative to the study, a BioModels id or a bundled name."
    )
    parameters: Table | None = Field(None, description="The varied parameters; by default they are chosen.")
    vary: PositiveInt | Literal["all"] = Field(
        30, description='Without `parameters`: the most constants to vary, by their influence, or "all".'
    )
    cost: Table = Field(
        {}, description="What counts as working: `use` names a cost, the rest are its options."
    )
    explore: Table = Field({}, description="The settings of `explore`.")
    parts: Table = Field({}, description="The parts of the model that `classify` removes.")
    analyses: Table = Field({}, description="The settings of the analyses of a viable space.")
    sweep: Table = Field({}, description="The settings of `sweep`.")
    metamodel: Table = Field({}, description="The settings of `metamodel`.")
