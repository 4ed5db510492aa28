"""The run folder of `identify`."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from viaspace.identification.result import Identification
from viaspace.identification.run import Job
from viaspace.reports import Page
from viaspace.runs import RunFolder, RunKind


class IdentifyKind(RunKind[Identification]):
    def read(self, dataset: xr.Dataset, folder: RunFolder) -> Identification:
        return Identification(dataset, folder.path)

    def page(self, result: Identification, folder: RunFolder) -> Page:
        from viaspace.identification.report import page

        return page(result)

    def finish(
        self, folder: RunFolder, workers: int | None, executor: Any, settings: Mapping[str, Any]
    ) -> Identification:
        return Job.of_folder(folder).run(workers, executor, folder)
