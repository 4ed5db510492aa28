"""The call that samples a posterior, and its kind of run.

A viable region is a posterior with a flat likelihood, so the estimator of volumes does the work.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace.analyses.completion import completed
from viaspace.analyses.ensembles import PosteriorSource
from viaspace.driver import Cluster, Execution, OutOfTime, shared_workers
from viaspace.errors import UserError, command
from viaspace.exploration import study_runs
from viaspace.exploration.pipeline import execution_for, explore_problem
from viaspace.exploration.problem import Problem
from viaspace.exploration.result import Exploration
from viaspace.exploration.settings import CHANGEABLE, ExploreSettings
from viaspace.inference.fit_result import Fit
from viaspace.inference.posterior_result import SAMPLES_FILE, Posterior
from viaspace.inference.studies import INNER, fit_cost, require_effect, with_faster_solver
from viaspace.runs import RunFolder, RunKind, load, resume, store
from viaspace.studies import Study, load_study, points_table

if TYPE_CHECKING:
    import xarray as xr

    from viaspace.reports import Page
    from viaspace.studies.loading import StudySource

MOST_STARTS = 200
FURTHER = 20.0  # above the threshold, an optimum could still hold some of the posterior if it were wide


class NoSamples(UserError):
    """A limit was reached before the first estimate."""


def posterior(
    source: StudySource | Fit | Exploration,
    *,
    seed: int | None = None,
    workers: int | None = None,
    executor: Cluster | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Posterior:
    """Sample the posterior of a fit's parameters, and measure the model's evidence.

    Parameters
    ----------
    source : str, path, dict, Study, Fit or Exploration
        A PEtab problem or a study of data; or a run of one, whose best fits spare the search.
    seed : int, optional
        The same seed gives the same result; by default the study's, or 0.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.
    out : str or path, optional
        A run folder to write. ArviZ opens its `posterior.nc`. Without one, nothing is written.
    settings : dict, optional
        Study keys to set, as for ``--set``. `explore.rel_error` is the wanted error of the log evidence.

    Returns
    -------
    Posterior
        Its `samples` in plain values, their `table` of quantiles, and `log_evidence` with its error.

    Examples
    --------
    >>> import pathlib, viaspace
    >>> _ = pathlib.Path("decay.csv").write_text("time,A\\n1,0.62\\n2,0.36\\n4,0.14\\n")
    >>> found = viaspace.posterior({
    ...     "model": "A -> ; k * A; A = 1; k = 1",
    ...     "parameters": {"k": {"range": [0.01, 100], "prior": {"median": 1, "factor": 3}}},
    ...     "cost": {"use": "data", "file": "decay.csv", "noise": 0.02},
    ... }, workers=1)
    >>> float(found.samples["k"].median().round(1)), round(found.log_evidence)
    (0.5, 5)
    """
    study, optima = _study_of(source, settings)
    require_effect(study)
    return _begun(study, optima, seed, workers, executor, out)


def _begun(
    study: Study,
    optima: np.ndarray | None,
    seed: int | None,
    workers: int | None,
    executor: Cluster | None,
    out: str | os.PathLike[str] | None,
) -> Posterior:
    chosen = study_runs.explore_settings(study, seed)
    if optima is not None:
        chosen = chosen.model_copy(update={"start": optima.tolist()})
    execution = execution_for(chosen, workers, executor)
    if out is None:
        return _sampled(study, chosen, execution, None)
    folder = study_runs.created_folder(study, chosen, out, "posterior", calibrated=optima is not None)
    with folder.writing():
        return _sampled(study, chosen, execution, folder)


def _study_of(source: Any, settings: Mapping[str, Any] | None) -> tuple[Study, np.ndarray | None]:
    """With the ends of its search, if it is calibrated already."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(Path(source, "manifest.json")):
        source = load(RunFolder.open(source, "fit", "explore", "posterior"))
    source = source.draws if isinstance(source, Posterior) else source
    if not isinstance(source, Fit | Exploration):
        return replace(load_study(source, settings), final_cost=None), None
    if (study := source.study) is None:
        if source.folder is None:
            raise UserError(f"{source.name} is a function, and no likelihood of measurements. Give a study.")
        study = study_runs.stored_study(RunFolder.open(source.folder))
    is_searched = all(key.startswith("explore.") for key in settings or {})
    filled = source.calibration if isinstance(source, Fit) else {}
    study = replace(load_study(study, {**filled, **(settings or {})}), name=source.name, final_cost=None)
    if not (is_searched and isinstance(source, Fit)):
        return study, None
    cost = study.uncalibrated_cost
    return replace(study, final_cost=cost), _optima(source.descents, source.ends, cost.threshold)


def _optima(descents: Any, ends: np.ndarray, threshold: float) -> np.ndarray:
    values = 2 * descents["negative_log_likelihood"].to_numpy()
    return ends[values < values[0] + threshold + FURTHER][:MOST_STARTS]


class PosteriorKind(RunKind[Posterior], PosteriorSource):
    changeable = tuple(f"explore.{key}" for key in CHANGEABLE)

    def read(self, dataset: xr.Dataset, folder: RunFolder) -> Posterior:
        return Posterior.from_dataset(dataset, folder)

    def page(self, result: Posterior, folder: RunFolder) -> Page:
        return result.page(folder)

    def finish(
        self, folder: RunFolder, workers: int | None, executor: Cluster | None, settings: Mapping[str, Any]
    ) -> Posterior:
        study = replace(study_runs.stored_study(folder, settings), name=folder.manifest["name"])
        chosen = study.section("explore", ExploreSettings)
        if settings:
            study_runs.replace_study(folder, study, chosen, finished=False)
        return _sampled(study, chosen, execution_for(chosen, workers, executor), folder)

    def draws_of(self, run: Any, workers: int | None, executor: Cluster | None) -> Exploration | None:
        if isinstance(run, Posterior):
            return run.draws
        is_fit = isinstance(run, Fit) or (
            isinstance(run, Exploration) and "fit_parameters" in run.cost_tables
        )
        if not is_fit:
            return None
        unlimited = {"explore.budget": None, "explore.wall_time": None}  # those were meant for its region
        if run.folder is None:
            return sampled_in(None, run, workers, executor, settings=unlimited).draws
        inner = Path(run.folder, INNER)
        draws = sampled_in(
            inner, run, workers, executor, settings=None if inner.exists() else unlimited
        ).draws
        study = draws.study or study_runs.stored_study(RunFolder(inner))
        return replace(draws, folder=Path(run.folder), study=study)


def sampled_in(
    out: Path | None,
    source: Any,
    workers: int | None,
    executor: Cluster | None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Posterior:
    """The posterior that a folder holds, which is begun or finished if need be."""
    if out is not None and out.exists():
        return resume(out, workers=workers, executor=executor, settings=settings)
    return _begun(*_study_of(source, settings), seed, workers, executor, out)


@shared_workers()
def _sampled(
    study: Study, settings: ExploreSettings, execution: Execution, folder: RunFolder | None
) -> Posterior:
    study, settings, spent = _searched(study, settings, execution, folder)
    cost, box, known = study.calibrated_cost, study.box, np.array(settings.start)
    (best,) = cost.best_fits(study.setup)
    threshold = best.value - best.reference + cost.threshold
    task = with_faster_solver(study, known).task
    work, spent = study_runs.work_for(study, known, execution, spent)
    problem = Problem(
        study.name,
        box.under_priors(),
        task,
        threshold,
        cost.rule(),
        known,
        spent,
        study.setup.fixed,
        work=work,
        weighted=True,
    )
    methods: dict[str, Any] = {"sampler": [{"use": "chains", "chains": 0}]}  # the optima are known
    if not settings.volume_estimator().takes_weights:  # the study chose it for its region
        methods["estimator"] = "auto"
    if (settings.points or 0) > 1000 and methods.get("estimator", settings.volume_estimator().name) == "auto":
        methods["estimator"] = {"use": "bridge", "chains": min((settings.points or 0) // 3, 65_536)}
    draws = explore_problem(problem, settings.model_copy(update=methods), execution, folder)
    if not len(draws.points):
        more = ["--set", "explore.budget=N"] * (draws.ending == "budget")
        remedy = f"{command('resume', folder.path, *more)} goes on." if folder else "Raise it in [explore]."
        raise NoSamples(
            f"The {draws.ending} ended before the posterior of {study.name} had samples. {remedy}"
        )
    remarks = cost.remarks(study.setup, box.values_of(known[0]))
    if (gain := best.value - best.reference - draws.best_cost) > 1:
        remarks.append(
            f"Sampling met a fit that is better by {gain / 2:.3g} than the search's. There may be more."
        )
    draws = replace(
        draws,
        box=box,
        points=points_table(box, draws.points.to_numpy(), fixed=study.setup.fixed),
        settings=draws.settings | {"weighted": True},
        log_fraction=draws.log_fraction - best.reference / 2,
        study=study,
        remarks=remarks,
        cost_tables=cost.tables(study.setup),
        simulator=study.simulator_name,
    )
    result = Posterior(draws, best._replace(value=min(best.value, best.reference + draws.best_cost)))
    if folder is None:
        return result
    folder.write(SAMPLES_FILE, result.to_netcdf())
    completed(draws, execution)
    return store(result, folder)


def _searched(
    study: Study, settings: ExploreSettings, execution: Execution, folder: RunFolder | None
) -> tuple[Study, ExploreSettings, list[int]]:
    """The calibrated study, with the ends of its search as the starts. Both are stored before sampling."""
    calibration = study_runs.calibration_for(study, settings, execution, folder)
    if study.final_cost is not None:
        none = calibration.counts.tolist()
        return study, settings, folder.manifest.get("calibration", none) if folder else none
    calibration.seed = settings.seed
    try:
        found = fit_cost(study).fitted(study.setup, calibration)
    except OutOfTime:
        raise study_runs.out_of_time(folder) from None
    study, spent = replace(study, final_cost=found.cost), calibration.counts.tolist()
    starts = _optima(found.descents, found.points, found.cost.threshold)
    settings = settings.model_copy(update={"start": starts.tolist()})
    if folder is not None:
        study_runs.replace_study(folder, study, settings)
        folder.update_manifest(calibrated=True, calibration=spent)
    return study, settings, spent
