"""A fitted metamodel, and how it is put into words."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.errors import listing
from viaspace.metamodelling.contracts import DIRECTIONS, Direction
from viaspace.metamodelling.prediction import predicted_table
from viaspace.metamodelling.trained import Trained
from viaspace.runs import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SIDES: dict[Direction, str] = {"inverse": "parameter", "classical": "output"}
"""The dimension that each direction predicts."""
RECOVERED = 0.8  # the R² that Tøndel et al. (2012) call reasonably high


@dataclass(frozen=True, repr=False, eq=False)
class Metamodel(Trained, Result):
    """Both directions of a metamodel. Every R² is on held-out runs, with parameters on their scales."""

    def predict(self, table: str | os.PathLike[str] | pd.DataFrame | dict[str, Any]) -> pd.DataFrame:
        """See `viaspace.predict`."""
        return predicted_table(self, table, None)

    def r2(self, direction: Direction) -> pd.Series:
        """For each parameter or variable; NaN for one that is the same in every run."""
        return self.data[f"{direction}_r2"].to_series()

    def mean_r2(self, direction: Direction, anywhere: bool = False) -> float:
        """Over the parameters, or the variables without the period; `anywhere` on the calibration runs."""
        r2 = self.data[f"{direction}_r2_anywhere"].to_series() if anywhere else self.r2(direction)
        return float((r2.drop(self.period_name, errors="ignore") if direction == "classical" else r2).mean())

    @property
    def not_recovered(self) -> list[str]:
        r2 = self.r2("inverse")
        return r2.index[r2 < RECOVERED].tolist()

    @property
    def warnings(self) -> list[str]:
        notes, runs = list(self.facts.get("notes", ())), self.facts["test_runs"]
        if constant := [name for side in DIRECTIONS for name, r2 in self.r2(side).items() if np.isnan(r2)]:
            notes.append(
                "These are the same in every held-out run, within the solver's error, and so have no R²: "
                f"{listing(map(str, constant))}."
            )
        if (runs + 1) * self.settings["coverage"] > runs:
            notes.append(
                f"{runs} held-out runs are too few to calibrate the intervals. Raise sweep.test_runs."
            )
        return notes

    def scores(self, direction: Direction) -> pd.DataFrame:
        r2 = self.r2(direction)
        errors = self.data[f"{direction}_r2_error"].values
        side = "parameter" if direction == "inverse" else "variable"
        return pd.DataFrame(
            {side: r2.index, "r2": r2.to_numpy(), "standard_error": np.where(r2.isna(), np.nan, errors)}
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """The figures as long tables, by the name of their CSV file."""
        tables = {f"r2-{direction}": self.scores(direction) for direction in DIRECTIONS}
        groups = {
            "sensitivities": ["loading_product", "effect"],
            "interactions": ["interaction"],
            "sobol": ["sobol_first_order", "sobol_first_order_error", "sobol_total", "sobol_total_error"],
        }
        for title, names in groups.items():
            if present := [name for name in names if name in self.data]:
                tables[title] = self.data[present].reset_coords(drop=True).to_dataframe().reset_index()
        return tables

    def figure(self, ax: Axes | None = None, direction: Direction = "inverse") -> Figure:
        """Predicted against true values of the held-out runs."""
        from viaspace.metamodelling.figures import predicted_against_true

        true, predicted = (self.data[f"{direction}_{name}"].values for name in ("true", "predicted"))
        return predicted_against_true(true, predicted, self.r2(direction).to_dict(), ax)

    def conditions(self) -> str:
        """What the inverse direction is given, as a phrase."""
        settings = self.settings
        variables = listing(settings["variables"], 6) if "variables" in settings else "all recorded variables"
        times = f" at {len(settings['times'])} times" if "times" in settings else ""
        noises = [
            f"{key.replace('_', ' ')} {f'{amount:g}' if isinstance(amount, float) else 'by variable'}"
            for key in ("noise", "absolute_noise")
            if (amount := settings[key])
        ]
        return f"{variables}{times}, {'with ' + ' and '.join(noises) if noises else 'without noise'}"

    def answer(self) -> str:
        answer = (
            f"On {self.facts['test_runs']:,} held-out runs of {self.facts['sweep']}, {self.name} has a "
            f"mean R² of {self.mean_r2('classical'):.3f} for the trajectories (classical) and "
            f"{self.mean_r2('inverse'):.3f} for the parameters (inverse)."
        )
        if "inverse_r2_anywhere" not in self.data:
            return answer
        classical, inverse = (self.mean_r2(each, anywhere=True) for each in DIRECTIONS[::-1])
        return f"{answer} At random points anywhere in the box it has {classical:.3f} and {inverse:.3f}."

    def recovery(self) -> str:
        if not self.not_recovered:
            return f"It recovers every parameter that varies with R² of at least {RECOVERED}."
        return (
            f"It does not recover {listing(self.not_recovered, 30)} (R² below {RECOVERED}). That is a "
            "limit of this metamodel on these measurements, and no proof that they cannot be identified."
        )

    def describe(self) -> str:
        lines = [self.answer(), f"The inverse is given {self.conditions()}.", self.recovery(), ""]
        for direction in DIRECTIONS:
            table = self.scores(direction).rename(columns={"r2": "R²", "standard_error": "±"})
            lines += [table.to_string(index=False, float_format="{:.3f}".format, na_rep="-"), ""]
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(
            lines + [f"Stored as '{self.name}' in {self.folder}"] * (self.folder is not None)
        ).rstrip()

    def summary(self) -> dict[str, Any]:
        directions: dict[str, Any] = {
            direction: {
                "mean_r2": self.mean_r2(direction),
                "mean_r2_anywhere": self.mean_r2(direction, f"{direction}_r2_anywhere" in self.data),
                "r2": self.r2(direction).to_dict(),
                "r2_error": dict(self.scores(direction).iloc[:, [0, 2]].to_numpy()),
                "choices": self.facts["choices"][direction],
            }
            for direction in DIRECTIONS
        }
        sobol = {
            name.removeprefix("sobol_"): self.data[name].to_pandas().to_dict()
            for name in map(str, self.data.data_vars)
            if name.startswith("sobol_")
        }
        return {
            "name": self.name,
            **directions,
            "not_recovered": self.not_recovered,
            "sobol": sobol or None,
            "training_runs": self.facts["training_runs"],
            "test_runs": self.facts["test_runs"],
            "settings": self.settings,
            "warnings": self.warnings,
            "folder": self.folder,
        }
