"""The [parts] and [analyses] tables of a study."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, FiniteFloat

from viaspace.errors import UserError
from viaspace.plugins import Options
from viaspace.plugins.component import Choice, Names

MOST_POINTS = 100_000
_RUNS_OWN = "by default the run's own, from 200 to 1,000."


class Part(Options):
    """One entry of a study's [parts] table."""

    remove: Names = Field(description="The part's parameters or reactions.")
    value: FiniteFloat = Field(0.0, description="Their value once it is gone; for a reaction, a factor.")
    stand_in: str | None = Field(None, description="A constant rate that may be raised in the part's place.")
    reach: FiniteFloat = Field(
        1.0, gt=0, description="The most it is raised by, in multiples of the removed parameters' sum."
    )


def parts_of(table: Any) -> dict[str, Part]:
    """A part is a table, or just what it removes."""
    if not isinstance(table, Mapping):
        raise UserError('The parts must be a table by name, such as feedback = { remove = ["k1"] }.')
    return {
        str(name): Part.parse(
            {"remove": entry} if isinstance(entry, str | list | tuple) else entry, f"parts.{name}"
        )
        for name, entry in table.items()
    }


class ClassifySettings(Options):
    """The [analyses.classify] table."""

    points: int | None = Field(None, ge=1, le=MOST_POINTS, description=f"Points to classify; {_RUNS_OWN}")


class RobustnessSettings(Options):
    """The [analyses.robustness] table."""

    points: int = Field(100, ge=1, le=MOST_POINTS, description="Points to start from, shared among classes.")
    walks: int = Field(10, ge=1, le=10_000, description="Walks from each point.")
    sigma: FiniteFloat = Field(0.01, gt=0, description="The standard deviation of a step in each parameter.")
    relative: bool = Field(
        False, description="Whether sigma is a share of each range, not a length on the parameter's scale."
    )
    max_steps: int = Field(2000, ge=1, description="A walk that lasts this long is stopped, as censored.")
    walls: Literal["reflect", "exit"] = Field("reflect", description="What a walk does at a face of the box.")
    margins: bool = Field(True, description="Whether to measure how far each parameter can move alone.")
    by_class: bool = Field(True, description="Whether to compare the classes, where there are parts.")


class ConnectivitySettings(Options):
    """The [analyses.connectivity] table."""

    points: int | None = Field(None, ge=2, le=20_000, description=f"Nodes of the graph; {_RUNS_OWN}")
    checks: int = Field(3, ge=1, le=1000, description="Evenly spaced points that must be viable on a line.")
    budget: int | None = Field(
        None, ge=1, description="The most evaluations for the components; by default 70,000, or 70 a node."
    )
    class_lines: int = Field(2000, ge=1, description="The most lines tried between two classes.")
    by_class: bool = Field(True, description="Whether to see which classes touch, where there are parts.")


class BandsSettings(Options):
    """The [analyses.bands] table."""

    variables: Names | None = Field(None, description="What to follow; by default up to six.")
    until: FiniteFloat | None = Field(
        None, gt=0, description="The end time; by default one that shows the behaviour."
    )
    times: int = Field(301, ge=2, le=100_000, description="How many evenly spaced times to keep.")
    points: int = Field(200, ge=1, le=MOST_POINTS, description="Viable points to simulate.")
    condition: dict[str, FiniteFloat] = Field({}, description="Values that the changed condition sets.")
    factors: dict[str, FiniteFloat] = Field(
        {}, description="Parameters, initial values or reaction rates that it multiplies."
    )


class RuleSettings(Options):
    """The [analyses.rule] table."""

    share: float = Field(
        0.03, ge=0, le=1, description="The check's evaluations, as a share of the run's; 0 turns it off."
    )
    points: int | None = Field(None, ge=4, description="A number of evaluations, in place of that share.")
    horizon_factor: FiniteFloat = Field(3.0, gt=0, description="What the cost's horizon is multiplied by.")
    tolerance_factor: float = Field(0.1, gt=0, le=1, description="What the solver's tolerances are, too.")


class GeometrySettings(Options):
    """The [analyses.geometry] table."""

    planes: list[tuple[str, str]] = Field([], description="Pairs of parameters whose density is drawn.")


class CompareSettings(Options):
    """The [analyses.compare] table."""

    structures: Choice | None = Field(
        None, description="An enumerator of the model's variants; by default the knock-outs of its parts."
    )
    reuse: int = Field(200, ge=0, description="Viable points of neighbouring structures to try as starts.")


class AnalysesSettings(Options):
    """The [analyses] table: one table for each analysis."""

    classify: ClassifySettings = Field(default_factory=lambda: ClassifySettings.parse({}))
    robustness: RobustnessSettings = Field(default_factory=lambda: RobustnessSettings.parse({}))
    connectivity: ConnectivitySettings = Field(default_factory=lambda: ConnectivitySettings.parse({}))
    bands: BandsSettings = Field(default_factory=lambda: BandsSettings.parse({}))
    rule: RuleSettings = Field(default_factory=lambda: RuleSettings.parse({}))
    geometry: GeometrySettings = Field(default_factory=lambda: GeometrySettings.parse({}))
    compare: CompareSettings = Field(default_factory=lambda: CompareSettings.parse({}))


def section(analyses: Any, name: str, options: Mapping[str, Any] | None = None) -> Any:
    """One analysis's settings from an [analyses] table, with a call's own `options` on top."""
    table = analyses if isinstance(analyses, Mapping) else {"": analyses}
    for key, entry in table.items():
        if key not in AnalysesSettings.model_fields or not isinstance(entry, Mapping):
            AnalysesSettings.parse(analyses, "analyses")
    given = {key: value for key, value in (options or {}).items() if value is not None}
    declared: Any = AnalysesSettings.model_fields[name].annotation
    return declared.parse({**table.get(name, {}), **given}, f"analyses.{name}")
