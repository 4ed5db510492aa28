"""A fit to a table of measurements, as bench data comes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field, NonNegativeFloat, PositiveFloat, field_validator

import viaspace
from viaspace.errors import listing
from viaspace.studies import Condition, Setup, as_inputs
from viaspace_plugins.costs.fitting.fit import Fit
from viaspace_plugins.costs.fitting.likelihood import Likelihood


class Noise(viaspace.Options):
    """σ is the root of the sum of the squares of both parts."""

    absolute: NonNegativeFloat = Field(0.0, description="In the units of the measurements.")
    relative: NonNegativeFloat = Field(0.0, description="As a share of each measurement.")


class Treatment(viaspace.Options):
    """How measurements relate to the model. An observable takes from its cost what it does not set."""

    noise: PositiveFloat | str | Noise = Field(
        "replicates",
        description='σ: a number, {absolute, relative}, a column\'s name, "replicates" or "fitted".',
    )
    scale: bool = Field(False, description="Whether the units are relative, so that a factor is fitted.")
    offset: bool = Field(False, description="Whether a background is fitted.")
    transformation: Literal["linear", "log", "log10"] = Field(
        "linear", description="The scale on which the noise is normal, and on which σ is given."
    )


class Observable(Treatment):
    formula: str | None = Field(
        None, description="What was measured, in the model's names; by default its name."
    )
    columns: list[str] | None = Field(
        None, min_length=1, description="Its columns, as names or patterns; by default the one of its name."
    )


class Data(Fit, Treatment):
    """The model fits a table of measurements.

    The cost is twice the negative log-likelihood above that of the best fit. Scales, offsets and a
    fitted σ are at their best for each point, so they add nothing to the box.
    """

    name = "data"
    file: str | dict[str, str] = Field(
        validation_alias=AliasChoices("file", "table"),
        description="The CSV, TSV or xlsx file, relative to the study; or one for each condition.",
    )
    observables: dict[str, Observable] = Field(
        {}, description="A formula or a table for each measured column; by default those named as variables."
    )
    conditions: dict[str, Condition] = Field({}, description="The values that each named condition sets.")
    condition_columns: list[str] | None = Field(
        None, description="The columns that tell conditions apart: by their names, or as a parameter's value."
    )
    preequilibrate: Condition | None = Field(
        None, description="Values under which each condition first comes to rest; they are lifted at time 0."
    )
    ignore: list[str] = Field([], description="Columns to leave out.")
    time: float | None = Field(
        None, ge=0, description="For a table without times: their time, or inf for rest."
    )
    time_factor: PositiveFloat = Field(1.0, description="The model's time units in one of the table's.")
    layout: dict[str, Any] = Field(
        {}, description="Answers for an ambiguous table, such as `decimal` or `sheet`."
    )

    @field_validator("observables", mode="before")
    @classmethod
    def _formulas(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        return {name: {"formula": each} if isinstance(each, str) else each for name, each in table.items()}

    def table(self) -> dict[str, Any]:
        own = {
            name: each.model_dump(mode="json", exclude_unset=True) for name, each in self.observables.items()
        }
        return super().table() | {"observables": own}

    def files(self) -> dict[str, str]:
        """By condition; a single file stands under the empty name."""
        return {"": self.file} if isinstance(self.file, str) else self.file

    def observable(self, name: str) -> Observable:
        inherited = {key: getattr(self, key) for key in Treatment.model_fields} | {"formula": name}
        own = self.observables.get(name, Observable.parse({}))
        return own.model_copy(update={k: v for k, v in inherited.items() if k not in own.model_fields_set})

    def likelihood(self, setup: Setup) -> Likelihood:
        from viaspace_plugins.costs.fitting.data_likelihood import data_likelihood

        return data_likelihood(self, setup)

    def subject(self) -> str:
        return listing(Path(file).name for file in self.files().values())

    def packed(self, base: Path) -> tuple[Self, dict[str, bytes]]:
        copies = {
            key: as_inputs({Path(file).name: (base / file).read_bytes()})
            for key, file in self.files().items()
        }
        names = {key: next(iter(copy)) for key, copy in copies.items()}
        files = {name: content for copy in copies.values() for name, content in copy.items()}
        return self.model_copy(update={"file": names.get("", names)}), files
