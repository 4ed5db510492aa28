"""The study that `sweep` takes when the user names no parameters.

An exploration wants a box that is far larger than the viable region. A sweep wants one in which most runs
do what the model does, and that its runs can fill.
"""

import logging
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from viaspace.driver import Cluster, Driver, Execution, shared_workers
from viaspace.errors import UserError, listing
from viaspace.metamodelling.piloting import widest_range
from viaspace.metamodelling.recording import Recording, plan_recording
from viaspace.metamodelling.settings import MOST_RUNS, MetamodelSettings, SweepSettings
from viaspace.model import Model, load_model
from viaspace.settings import overridden
from viaspace.studies import Study, load_study
from viaspace.studies.box import Box
from viaspace.studies.keys import StudyKeys
from viaspace.studies.loading import located, model_key
from viaspace.studies.parameters import is_pattern

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Study | Model
MOST_PARAMETERS = 12
PROBE = 1.1  # the factor by which each constant is raised and lowered to measure its influence
NO_INFLUENCE = 1e-4  # of a variable's size; solver noise stays below it
log = logging.getLogger("viaspace")


def study_to_sweep(
    source: Source,
    settings: Mapping[str, Any] | None = None,
    *,
    workers: int | None = None,
    executor: Cluster | None = None,
) -> Study:
    """Load a study as `sweep` does. If it names no parameters, choose them and their ranges.

    Parameters
    ----------
    source : str, path, dict, Study or Model
        A study or a model.
    settings : dict, optional
        Study keys, as for `--set`.
    workers, executor : optional
        Where the pilot runs are simulated, as for `sweep`.

    Returns
    -------
    Study
        With its parameters spelled out.

    Examples
    --------
    >>> from viaspace.metamodelling import study_to_sweep
    >>> study_to_sweep("A -> ; k * A; A = 1; k = 1", workers=1).table["parameters"]["k"]["range"]
    [0.5, 2.0]
    """
    settings = dict(settings or {})
    amendments = {key: value for key, value in settings.items() if key.startswith("parameters.")}
    general = {key: value for key, value in settings.items() if key not in amendments}
    name, table, base, model = located(source)
    table = overridden(table, general)
    cost = table.get("cost", {})
    names_a_cost = not isinstance(cost, Mapping) or "use" in cost
    if (
        "parameters" in table
        or names_a_cost
        or table.get("model") is None
        or any(map(is_pattern, amendments))
    ):
        return load_study(source, settings)
    if model is None or "model" in general:
        model = load_model(table["model"], base)
        table["model"] = model_key(table["model"], model)
    keys = StudyKeys.parse(table)
    model.require_runnable(model.missing)  # or a model of logical rules would be said to lack constants
    vary = keys.vary if table.pop("vary", None) else MOST_PARAMETERS
    unchosen = Study(name or model.name, table, keys.setup(model, base))
    study = load_study(unchosen, {"parameters": _within(_constants(model, keys), PROBE)})
    study.section("metamodel", MetamodelSettings)
    recording = plan_recording(study.setup, study.section("sweep", SweepSettings))
    with shared_workers():
        chosen = _chosen(study, recording, vary, Execution(workers, executor, recording.settings.timeout))
    return load_study(load_study(study, chosen), amendments)


def _constants(model: Model, keys: StudyKeys) -> dict[str, float]:
    fixed = {model.settable(name).name for name in keys.fixed}
    values = {name: model.quantities[name].declared or 0.0 for name in model.constants}
    left_out = fixed | model.exponents
    if own := {name: each for name, each in values.items() if 1e-300 < each < 1e300 and name not in left_out}:
        return own
    raise _nothing_to_choose(model)


def _nothing_to_choose(model: Model) -> UserError:
    return UserError(
        f"No positive constant of {model.name} changes what it does, so there is nothing to sweep. "
        "Write a study that names the parameters to vary under [parameters]."
    )


def _within(own: Mapping[str, float], factor: float) -> dict[str, Any]:
    return {
        name: {"range": [float(f"{value * each:.6g}") for each in (1 / factor, factor)]}
        for name, value in own.items()
    }


def _chosen(
    study: Study, recording: Recording, vary: int | Literal["all"], execution: Execution
) -> dict[str, Any]:
    """The settings that name the parameters, and that draw enough runs for those that give no result."""
    box, settings = study.box, recording.settings
    values = box.values_of((box.low + box.high) / 2)
    with Driver(recording.task(study.setup), execution, label="Ranking constants") as driver:
        influence = _influence(driver, recording, values)
    ranked = np.argsort(-influence, kind="stable")[: None if vary == "all" else vary]
    own = {box.names[i]: values[i] for i in np.sort(ranked) if influence[i] > NO_INFLUENCE}
    if not own:
        raise _nothing_to_choose(study.setup.require_model())
    task = recording.task(replace(study.setup, box=Box.of_table(_within(own, PROBE))))
    with Driver(task, execution, label="Trying ranges") as driver:
        factor, share = widest_range(driver, recording, np.array([*own.values()]))
    log.info(
        f"Varying the {len(own)} most influential of its {box.dimension} constants by a factor of {factor:g} "
        f"either side: {listing(own)}. Of the pilot runs there, {share:.0%} gave a result."
    )
    chosen: dict[str, Any] = {"parameters": _within(own, factor)}
    if share < 1 and "design" not in study.table.get("sweep", {}):
        more = 1 / max(share, 0.1)
        chosen["sweep.runs"] = min(math.ceil(settings.runs * more), MOST_RUNS)
        chosen["sweep.test_runs"] = settings.test_runs and min(
            math.ceil(settings.test_runs * more), MOST_RUNS
        )
    return {key: each for key, each in chosen.items() if each is not None}


def _influence(driver: Driver, recording: Recording, own: np.ndarray) -> np.ndarray:
    """How far each constant moves the variables, as a mean share of their sizes. Losing the result is 1."""
    steps = np.concatenate([np.zeros((1, len(own))), np.eye(len(own)), -np.eye(len(own))])
    values = driver.map(own * PROBE**steps).values
    kept = recording.has_result(values)
    if not kept.any():
        return np.ones(len(own))
    courses = recording.curves(values[kept]).with_period().values
    sizes = np.abs(courses).max(axis=(0, 2))
    changes = np.sqrt(np.square(courses - courses[0]).mean(axis=2)) / (sizes + 1e-9 * sizes.max() + 1e-300)
    moved = np.ones(len(values))
    moved[kept] = changes.mean(axis=1)
    return moved[1:].reshape(2, -1).mean(axis=0)
