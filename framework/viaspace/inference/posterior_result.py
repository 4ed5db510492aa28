"""The result of `posterior`, and how it is put into words."""

from __future__ import annotations

import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.errors import command, listing
from viaspace.exploration.result import Exploration
from viaspace.runs import RunFolder, RunResult
from viaspace.studies import BestFit

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from viaspace.reports import Page

SAMPLES_FILE = "posterior.nc"


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(RunResult):
    """Samples of a fit's parameters, and the evidence for its model."""

    draws: Exploration
    """The estimator's own result. Its points follow the posterior, and its fraction is the evidence."""
    best_fit: BestFit

    @property
    def folder(self) -> Path | None:
        return self.draws.folder

    @property
    def log_evidence(self) -> float:
        """The natural logarithm of the likelihood, with all its constants, averaged over the prior."""
        return self.draws.log_fraction

    @property
    def log_evidence_error(self) -> float:
        """One standard error."""
        return self.draws.rel_error

    @property
    def samples(self) -> pd.DataFrame:
        """Equally weighted, in plain values and in random order."""
        return self.draws.values.iloc[:, :-1]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each parameter's median and central 95%, and how wide that is as a share of the prior's."""
        box, (low, _, median, _, high) = self.draws.box, self.draws.shape.quantiles
        first, last = box.under_priors().from_cube(np.tile([[0.025], [0.975]], box.dimension))
        columns = dict(zip(("median", "low", "high"), box.values_of([median, low, high]), strict=True))
        return pd.DataFrame(
            {"parameter": box.names, **columns, "width_over_prior": (high - low) / (last - first)}
        )

    def answer(self) -> str:
        trusted = "" if self.draws.ending == "converged" else ", but the run has not converged"
        return (
            f"The posterior of {self.draws.name} has {len(self.samples):,} samples. Its log evidence is "
            f"{self.log_evidence:.2f} ± {self.log_evidence_error:.2g} (one standard error){trusted}."
        )

    @property
    def warnings(self) -> list[str]:
        draws, notes = self.draws, [*self.draws.doubts, *self.draws.remarks]
        if draws.ending in ("budget", "wall time"):
            more = ["--set", "explore.budget=N"] * (draws.ending == "budget")
            goes_on = command("resume", self.folder or "RUN", *more)
            notes.insert(
                0, f"The run ended on its {draws.ending}, so its samples are in doubt. {goes_on} goes on."
            )
        if draws.failed_share > draws.rel_error:
            notes.append(f"{draws.failures:,} simulations failed, and count as having no likelihood.")
        if names := np.array(draws.box.names)[draws.shape.pressed.any(axis=0)].tolist():
            notes.append(f"The posterior reaches a bound of {listing(names)}, so it depends on those ranges.")
        return notes

    def describe(self) -> str:
        table = self.table.to_string(index=False, float_format="{:.4g}".format)
        lines = [self.answer(), "", table, "", *(f"Warning: {each}" for each in self.warnings)]
        return "\n".join(lines + [f"Run folder: {self.folder}"] * (self.folder is not None))

    def summary(self) -> dict[str, Any]:
        own = {
            key: getattr(self, key) for key in ("log_evidence", "log_evidence_error", "warnings", "folder")
        }
        return own | {
            **{key: getattr(self.draws, key) for key in ("name", "ending", "evaluations", "failures")},
            "parameters": self.table.set_index("parameter").to_dict("index"),
            "samples": len(self.samples),
            "negative_log_likelihood": self.best_fit.value / 2,
            "aic": self.best_fit.aic,
            "bic": self.best_fit.bic,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """`parameters`, `samples`, and those of the cost."""
        return {"parameters": self.table, "samples": self.samples} | self.draws.cost_tables

    def to_datatree(self) -> xr.DataTree:
        """The samples in plain values, as one chain in the groups that ArviZ reads."""
        import xarray as xr

        def group(columns: dict[str, Any]) -> xr.Dataset:
            arrays = {name: (("chain", "draw"), np.asarray(each)[None]) for name, each in columns.items()}
            return xr.Dataset(arrays, {"chain": [0], "draw": np.arange(len(self.samples))}, facts)

        facts = {"inference_library": "viaspace", "log_marginal_likelihood": self.log_evidence}
        columns = {f"{name}{'_' * (name in ('chain', 'draw'))}": each for name, each in self.samples.items()}
        total = -(self.draws.values.iloc[:, -1] + self.best_fit.reference) / 2
        return xr.DataTree.from_dict(
            {"posterior": group(columns), "sample_stats": group({"total_log_likelihood": total})}
        )

    def to_netcdf(self) -> memoryview:
        """`to_datatree` as the bytes of a file."""
        image = io.BytesIO()
        self.to_datatree().to_netcdf(image, engine="h5netcdf")
        return image.getbuffer()

    def figure(self, ax: Axes | None = None) -> Figure:
        """The posterior of each parameter over its range."""
        from viaspace.figures import marginals

        return marginals(self.draws, ax=ax)

    def _content(self) -> list[Any]:
        from viaspace.reports import Picture

        caption = "Each parameter's posterior over its whole range. The bar holds the central 95%."
        return [self.table, Picture("marginals", self.figure(), caption)]

    def _repr_html_(self) -> str:
        from viaspace.reports import Section, fragment

        return fragment(self.answer(), [Section("", self._content())], self.warnings)

    def page(self, folder: RunFolder) -> Page:
        from viaspace.analyses.reading import stored_findings
        from viaspace.figures import pair_plot
        from viaspace.reports import Page, Picture, Section, software

        draws, content, found = self.draws, self._content(), stored_findings(folder).values()
        if draws.box.dimension > 1:
            content.append(Picture("pairs", pair_plot(draws), "The samples in planes of two parameters."))
        given = [name for name, each in draws.box.parameters.items() if each.prior]
        methods = [
            f"The posterior of {draws.box.dimension} parameters and the evidence were estimated by the "
            f"method '{draws.estimator}', from the optima of a search (seed {draws.settings['seed']}, "
            f"{draws.evaluations:,} evaluations). Priors were uniform over each range, on its scale"
            f"{f', but for those of {listing(given)}' * bool(given)}.",
            *dict.fromkeys(each.method() for each in found),
            software(folder),
        ]
        sections = [Section("The parameters", content), *(each.section() for each in found)]
        sections += [*draws.sections()[1:], Section("Methods", [" ".join(methods)])]
        return Page(f"Posterior of {draws.name}", self.answer(), sections, self.warnings)

    @property
    def is_finished(self) -> bool:
        return self.draws.is_finished

    def to_dataset(self) -> xr.Dataset:
        headline = {"log_evidence": self.log_evidence, "best_fit": json.dumps(self.best_fit._asdict())}
        return self.draws.dataset_with(headline)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, folder: RunFolder) -> Posterior:
        draws = Exploration.from_dataset(dataset, folder.path, folder.manifest["fixed"])
        return cls(draws, BestFit(**json.loads(dataset.attrs["best_fit"])))
