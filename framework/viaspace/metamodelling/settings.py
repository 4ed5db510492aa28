"""The [sweep] and [metamodel] tables of a study."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from viaspace.metamodelling.contracts import Design, Metamodeller
from viaspace.plugins import Options, build
from viaspace.plugins.component import Choice, Names, listed

MOST_RUNS = 1 << 21


Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Times = Annotated[
    list[Amount], Field(min_length=1), BeforeValidator(listed), AfterValidator(lambda x: sorted(set(x)))
]


class SweepSettings(Options):
    design: Choice = Field("sobol", description="What chooses the points: a name or a table with `use`.")
    runs: int = Field(2048, ge=4, le=MOST_RUNS, description="How many runs to train on.")
    test_design: Choice | None = Field(
        None, description="What chooses the held-out points; by default they lie at random in the box."
    )
    test_runs: int | None = Field(
        None, ge=2, le=MOST_RUNS, description="How many runs to hold out; by default a quarter as many."
    )
    record: Literal["cycle", "time-course"] | None = Field(
        None, description="One limit cycle or a time course; by default a cycle if the model oscillates."
    )
    variables: Names | None = Field(None, description="What to record; by default all that changes.")
    points: int = Field(200, ge=2, le=10_000, description="Equal steps through the cycle or time course.")
    until: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="When a time course ends; by default when it has settled.",
    )
    times: Times | None = Field(None, description="The times of a time course, instead of equal steps.")
    align: str | None = Field(
        None, description="A cycle starts at this variable's minimum; by default the most sinusoidal one's."
    )
    horizon: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="The time by which a cycle must be reached; by default 300 periods.",
    )
    tolerance: float = Field(2e-5, gt=0, lt=0.1, description="How closely a cycle repeats, in amplitudes.")
    seed: int = Field(0, ge=0, description="The same seed gives the same result.")
    timeout: float = Field(60.0, gt=0, description="Seconds after which one run is given up.")

    def designs(self) -> tuple[Design, Design | None]:
        test = None if self.test_design is None else build("design", self.test_design, "sweep.test_design")
        return build("design", self.design, "sweep.design"), test

    def table(self) -> dict[str, Any]:
        """Every setting spelled out, so that later defaults cannot change a stored run."""
        named = zip(("design", "test_design"), self.designs(), strict=True)
        designs = {key: design.table() for key, design in named if design is not None}
        return designs | self.model_dump(exclude={"design", "test_design"}, exclude_none=True)


class MetamodelSettings(Options):
    method: Choice = Field("local-ridge", description="The metamodeller: a name or a table with `use`.")
    variables: Names | None = Field(None, description="The variables that are measured; by default all.")
    times: Times | None = Field(
        None, description="When they are measured; a cycle may be at any phase at the first."
    )
    noise: Amount | dict[str, Amount] = Field(
        0.0, description="The standard deviation of a measurement as a share of its value, or one by name."
    )
    absolute_noise: Amount | dict[str, Amount] = Field(
        0.0, description="A further standard deviation in the variable's own unit, or one by name."
    )
    coverage: float = Field(
        0.95, gt=0, lt=1, description="The share of held-out values inside the intervals."
    )
    sobol: bool = Field(False, description="Whether to compute Sobol indices through the metamodel.")
    seed: int = Field(0, ge=0, description="The same seed gives the same result.")

    def metamodeller(self) -> Metamodeller:
        return build("metamodeller", self.method, "metamodel.method")

    def table(self) -> dict[str, Any]:
        return {"method": self.metamodeller().table()} | self.model_dump(
            exclude={"method"}, exclude_none=True
        )
