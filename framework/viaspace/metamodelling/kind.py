"""The run folder of a sweep."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from viaspace.metamodelling.sweeping import continue_sweep
from viaspace.metamodelling.swept import Sweep
from viaspace.reports import Page
from viaspace.runs import RunFolder, RunKind


class SweepKind(RunKind[Sweep]):
    def read(self, dataset: xr.Dataset, folder: RunFolder) -> Sweep:
        return Sweep.from_dataset(dataset, folder)

    def page(self, result: Sweep, folder: RunFolder) -> Page:
        from viaspace.metamodelling.report import page

        return page(result)

    def finish(
        self, folder: RunFolder, workers: int | None, executor: Any, settings: Mapping[str, Any]
    ) -> Sweep:
        return continue_sweep(folder, workers, executor)
