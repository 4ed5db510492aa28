"""A cost turns a simulation into a number. A point is viable when that is below the threshold."""

import numpy as np
from pydantic import Field, PositiveFloat

import viaspace


class Example(viaspace.Cost):
    """No variable rises above a ceiling."""

    name = "example"
    variables: list[str] | None = Field(None, description="What to watch; by default all variables.")
    ceiling: PositiveFloat = Field(5.0, description="The highest viable value.")
    until: PositiveFloat = Field(20.0, description="The end time.")

    def evaluate(self, simulation: viaspace.Simulation) -> float:
        course = simulation.sample(np.linspace(0, self.until, 201), self.variables)
        return float(course.max() / self.ceiling)  # a slope, unlike 0 or 1, leads the search to the region

    def rule(self) -> str:
        watched = ", ".join(self.variables or ["every variable"])
        return f"up to t = {self.until:g}, {watched} stays below {self.ceiling * self.threshold:g}"
