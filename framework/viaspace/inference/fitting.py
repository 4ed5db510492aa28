"""The call that fits a study, and its kind of run."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from viaspace.driver import Cluster, Execution, shared_workers
from viaspace.exploration.settings import ExploreSettings
from viaspace.exploration.study_runs import (
    calibration_for,
    created_folder,
    explore_settings,
    replace_study,
    stored_study,
)
from viaspace.inference.fit_result import Fit
from viaspace.inference.studies import INNER, require_effect
from viaspace.runs import RunFolder, RunKind, store
from viaspace.studies import Study, load_study

if TYPE_CHECKING:
    import xarray as xr

    from viaspace.reports import Page
    from viaspace.studies.loading import StudySource


def fit(
    study: StudySource,
    *,
    profiles: bool = True,
    seed: int | None = None,
    workers: int | None = None,
    executor: Cluster | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Fit:
    """Find the parameters that fit the data best, and how closely the data determine each.

    Parameters
    ----------
    study : str, path, dict or Study
        A PEtab problem, or a study whose cost is a fit to data.
    profiles : bool
        Whether to find each parameter's profile-likelihood interval, at the level `cost.confidence`.
    seed : int, optional
        The same seed gives the same result; by default the study's, or 0.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.
    out : str or path, optional
        A run folder to write. Without one, nothing is written.
    settings : dict, optional
        Study keys to set, as for ``--set``, such as ``{"cost.effort": 30}``.

    Returns
    -------
    Fit
        Its `negative_log_likelihood`, the `table` of values, intervals and verdicts, the `descents` of the
        search, and the `profiles`.

    Examples
    --------
    >>> import pathlib, viaspace
    >>> _ = pathlib.Path("decay.csv").write_text("time,A\\n1,0.62\\n2,0.36\\n4,0.14\\n")
    >>> found = viaspace.fit({
    ...     "model": "A -> ; k * A; A = 1; k = 1",
    ...     "parameters": {"k": [0.01, 100]},
    ...     "cost": {"use": "data", "file": "decay.csv", "noise": 0.02},
    ... }, workers=1)
    >>> found.table.round(2)
      parameter  value   low  high     verdict
    0         k    0.5  0.46  0.53  determined
    """
    study = load_study(study, settings)
    chosen = explore_settings(study, seed)
    require_effect(study)
    if out is None:
        return _fitted(study, chosen, profiles, Execution(workers, executor, chosen.timeout), None)
    folder = created_folder(study, chosen, out, "fit", profiles=profiles)
    with folder.writing():
        return _fitted(study, chosen, profiles, Execution(workers, executor, chosen.timeout), folder)


class FitKind(RunKind[Fit]):
    changeable = ("cost.effort", "explore.timeout")

    def read(self, dataset: xr.Dataset, folder: RunFolder) -> Fit:
        return replace(Fit.from_dataset(dataset), folder=str(folder.path))

    def page(self, result: Fit, folder: RunFolder) -> Page:
        return result.page(folder)

    def finish(
        self, folder: RunFolder, workers: int | None, executor: Cluster | None, settings: Mapping[str, Any]
    ) -> Fit:
        study = replace(stored_study(folder, settings), name=folder.manifest["name"])
        chosen = study.section("explore", ExploreSettings)
        if settings:
            replace_study(folder, study, chosen, finished=False)
            shutil.rmtree(folder.path / INNER, ignore_errors=True)  # it began from the old optima
        execution = Execution(workers, executor, chosen.timeout)
        return _fitted(study, chosen, folder.manifest["profiles"], execution, folder)


@shared_workers()
def _fitted(
    study: Study, settings: ExploreSettings, profiles: bool, execution: Execution, folder: RunFolder | None
) -> Fit:
    from scipy.special import chdtri

    cost: Any = study.uncalibrated_cost
    calibration = calibration_for(study, settings, execution, folder)
    calibration.budget, calibration.seed = math.inf, settings.seed
    height = float(chdtri(1, 1 - cost.confidence))
    found = cost.fitted(study.setup, calibration, height if profiles else None)
    result = Fit.of(replace(study, final_cost=found.cost), found, height, calibration)
    return result if folder is None else store(replace(result, folder=str(folder.path)), folder)
