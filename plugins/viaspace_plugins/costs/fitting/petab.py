"""A PEtab problem as a cost."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

import viaspace
from viaspace.studies import Setup, as_inputs
from viaspace_plugins.costs.fitting.fit import Fit
from viaspace_plugins.costs.fitting.likelihood import Likelihood

if TYPE_CHECKING:
    from viaspace_plugins.costs.fitting.petab_files import Problem


class PEtab(Fit):
    """The model fits a PEtab problem (format 1 or 2), which also gives the model and the box.

    The cost is twice the negative log-likelihood above that of the best fit.
    """

    name = "petab"
    problem: str = Field(description="The problem's YAML file, relative to the study.")

    def supplies(self, base: Path) -> dict[str, Any]:
        problem = self._read(base)
        return super().supplies(base) | {"model": problem.model, "parameters": problem.contents.ranges}

    def likelihood(self, setup: Setup) -> Likelihood:
        return self._read(setup.base).contents.likelihood(setup)

    def subject(self) -> str:
        return Path(self.problem).name

    def packed(self, base: Path) -> tuple[Self, dict[str, bytes]]:
        files = as_inputs({name: text.encode() for name, text in self._read(base).files})
        return self.model_copy(update={"problem": next(iter(files))}), files

    def _read(self, base: Path) -> Problem:
        if importlib.util.find_spec("petab") is None:
            raise viaspace.UserError("PEtab needs its library: pip install 'viaspace[petab]'")
        from viaspace_plugins.costs.fitting.petab_files import read_problem

        return read_problem(base / self.problem)
