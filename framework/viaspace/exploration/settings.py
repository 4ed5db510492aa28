"""The [explore] table of a study."""

import datetime
import math
import re
from typing import Any

from pydantic import Field, field_validator

from viaspace.errors import UserError
from viaspace.plugins import Options, build
from viaspace.plugins.component import Choice

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
DEAR = 0.003  # seconds; what an evaluation counts for in the default budget, at most
OWN_SECONDS = 2e-5  # that a quick estimator and the driver add to an evaluation
CHANGEABLE = ("rel_error", "budget", "effort", "points", "timeout", "wall_time")
"""The settings that a run can be continued under, as they leave its path alone."""


class ExploreSettings(Options):
    rel_error: float = Field(0.05, gt=0, lt=1, description="Stop at this relative standard error.")
    budget: int | None = Field(
        None, ge=1, description="Stop before more evaluations than this; by default `effort` sets it."
    )
    effort: float = Field(
        100, gt=0, le=1e6, description="The default budget, as minutes of one core's work. No clock is read."
    )
    sampler: list[Choice] = Field(
        ["chains"], description="What finds the region: a name, a table with `use`, or a list run in turn."
    )
    estimator: Choice = Field("auto", description="What measures it: a name or a table with `use`.")
    points: int | None = Field(
        None, ge=0, description="How many uniform viable points to give; by default at least 1,000."
    )
    start: list[list[float] | dict[str, float]] | str = Field(
        [], description="Points that may be viable, on the parameters' scales, or an earlier run's folder."
    )
    own_values: bool = Field(True, description="Whether to try the model's own values as a start.")
    seed: int = Field(0, ge=0, description="The same seed gives the same result.")
    timeout: float = Field(60.0, gt=0, description="Seconds after which one evaluation is given up.")
    wall_time: float | None = Field(
        None, gt=0, description='Stop, resumably, after this long: seconds, "90 min", "8 h" or "7:30:00".'
    )
    batch_size: int = Field(
        0, ge=0, description="The least number of points to evaluate at once, for a cluster."
    )

    @field_validator("sampler", mode="before")
    @classmethod
    def _listed(cls, choice: Any) -> Any:
        if isinstance(choice, dict):  # options alone are those of the default
            choice = {"use": "chains"} | choice
        return choice if isinstance(choice, list | tuple) else [choice]

    @field_validator("wall_time", mode="before")
    @classmethod
    def _in_seconds(cls, given: Any) -> Any:
        if isinstance(given, datetime.time):  # TOML reads 07:30:00 as a time of day
            given = given.isoformat("seconds")
        if not isinstance(given, str):
            return given
        if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", given.strip()):
            return sum(
                int(part or 0) * SECONDS[unit] for part, unit in zip(clock.groups(), "dhms", strict=True)
            )
        if span := re.fullmatch(
            r"(\d*\.?\d+) *(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?)", given.strip().lower()
        ):
            return float(span[1]) * SECONDS[span[2][0]]
        raise ValueError(f'"{given}" is no duration. Write seconds, or "90 min", "8 h", "2 d" or "7:30:00".')

    def most_evaluations(self, seconds_each: float = math.inf) -> int:
        """The budget. Its default has one digit, so that a small change in the work seldom moves it."""
        return self.budget or max(int(float(f"{60 * self.effort / min(seconds_each, DEAR):.0e}")), 1)

    def method(self, dimension: int, work: float, is_weighted: bool = False) -> tuple[Any, int]:
        """The estimator that does the job, and its budget. `work` is as in `Problem`."""
        ample = self.most_evaluations(work + OWN_SECONDS)
        estimator = self.volume_estimator().chosen(dimension, work, ample, is_weighted)
        if is_weighted and not estimator.takes_weights:
            raise UserError(
                f"The estimator '{estimator.name}' cannot weigh by a likelihood. Choose 'bridge'."
            )
        return estimator, ample if estimator.asks_for_millions else self.most_evaluations()

    def samplers(self) -> list[Any]:
        return [build("sampler", choice, "explore.sampler") for choice in self.sampler]

    def volume_estimator(self) -> Any:
        return build("estimator", self.estimator, "explore.estimator")

    def table(self) -> dict[str, Any]:
        """Every setting spelled out, so that later defaults cannot change a stored run."""
        methods = {
            "sampler": [each.table() for each in self.samplers()],
            "estimator": self.volume_estimator().table(),
        }
        return self.model_dump(exclude=set(methods), exclude_none=True) | methods
