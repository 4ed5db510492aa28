"""The Python calls that fit a metamodel in both directions, score it on held-out runs, and use it."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from viaspace.errors import UserError
from viaspace.metamodelling.accuracy import calibrate, predictions, r_squared, ratio_of_sums
from viaspace.metamodelling.archives import add_metamodel, load_metamodel, start_folder
from viaspace.metamodelling.contracts import DIRECTIONS, Direction, TrainingData
from viaspace.metamodelling.domain import curve_domain, point_domain
from viaspace.metamodelling.fitted import SIDES, Metamodel
from viaspace.metamodelling.prediction import predicted_table
from viaspace.metamodelling.queries import Table
from viaspace.metamodelling.settings import MetamodelSettings
from viaspace.metamodelling.shortfall import shortfall
from viaspace.metamodelling.sobol import require_sobol, sobol_indices
from viaspace.metamodelling.swept import Sweep
from viaspace.metamodelling.training import training_data
from viaspace.runs import RunFolder, csv_text, load, store, write_page
from viaspace.runs.files import write_new
from viaspace.settings import overridden

LEAST_TRAINING_RUNS, LEAST_TEST_RUNS = 8, 2
SHOWN_PAIRS = 1500


def metamodel(
    run: str | os.PathLike[str] | Sweep,
    *,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Metamodel:
    """Fit parameters → trajectories and trajectories → parameters to a sweep.

    Parameters
    ----------
    run : Sweep, str or path
        A sweep, or its run folder.
    seed : int, optional
        In place of `metamodel.seed`.
    out : str or path, optional
        The sweep's own folder, to which the metamodel is added, or a new one for both. Without it nothing
        is written.
    settings : dict, optional
        Keys of the study's [metamodel] table, such as ``{"metamodel.noise": 0.05}``.

    Returns
    -------
    Metamodel
        Both directions, with their R² on the held-out runs.

    Examples
    --------
    >>> import viaspace
    >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": {"range": [0.1, 2]}},
    ...          "sweep": {"runs": 32, "until": 2, "points": 5}}
    >>> viaspace.metamodel(viaspace.sweep(study, workers=1)).not_recovered
    []
    """
    sweep = run if isinstance(run, Sweep) else load(RunFolder.open(run, "sweep"))
    chosen = _settings(sweep, {**(settings or {})} | ({} if seed is None else {"metamodel.seed": seed}))
    if len(sweep.training.points) < LEAST_TRAINING_RUNS or len(sweep.test.points) < LEAST_TEST_RUNS:
        raise UserError(
            f"A metamodel needs {LEAST_TRAINING_RUNS} runs to train on and {LEAST_TEST_RUNS} to test, "
            f"but this sweep has {len(sweep.training.points)} and {len(sweep.test.points)}. "
            "Raise sweep.runs, or choose ranges in which more runs give a result."
        )
    if chosen.sobol:
        require_sobol(sweep)
    is_own_folder = bool(out and sweep.folder and Path(out).resolve() == sweep.folder.resolve())
    if out is not None and not is_own_folder and any(Path(out).glob("*")):
        raise UserError(f"'{out}' exists already. Choose another --out, or none to use the sweep's folder.")
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        result = _fit(sweep, chosen)
    notes = list(dict.fromkeys(str(warning.message) for warning in caught))
    result = replace(result, facts=result.facts | {"notes": notes})
    if out is None:
        return result
    folder = RunFolder(Path(out))
    if not is_own_folder:
        folder = start_folder(out, sweep.files, sweep.facts, sweep.tried, sweep.uses)
    with folder.writing():
        result = add_metamodel(result, folder)
        if is_own_folder:
            write_page(folder, sweep)
        else:
            store(replace(sweep, folder=folder.path), folder)
    return result


def predict(
    run: str | os.PathLike[str] | Metamodel,
    table: Table,
    *,
    name: str | None = None,
    sheet: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Predict trajectories from parameter values, or parameter values from trajectories.

    Parameters
    ----------
    run : Metamodel, str or path
        A metamodel, or a run folder that holds one.
    table : str, path, DataFrame or dict
        A column for each parameter, or a time column and some of the variables. That sets the direction. A
        series may have its own times, gaps and noise; a rhythm any start phase, and a transient at first.
    name : str, optional
        Which of a folder's metamodels; by default the latest.
    sheet : str, optional
        The sheet of a workbook.
    out : str or path, optional
        A new CSV file for the result.

    Returns
    -------
    DataFrame
        Each prediction `x` with `x_low` and `x_high`. `outside` marks an input that is unlike the training
        runs, and `note` says how.

    Examples
    --------
    >>> import viaspace
    >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": {"range": [0.1, 2]}},
    ...          "sweep": {"runs": 32, "until": 2, "points": 5}}
    >>> fitted = viaspace.metamodel(viaspace.sweep(study, workers=1))
    >>> viaspace.predict(fitted, {"k": 1})["A"].round(1).tolist()
    [1.0, 0.6, 0.4, 0.2, 0.1]
    """
    fitted = run if isinstance(run, Metamodel) else load_metamodel(RunFolder.open(run, "sweep"), name)
    frame = predicted_table(fitted, table, sheet)
    if out is not None:
        write_new({Path(out): csv_text(frame)})
    return frame


def _settings(sweep: Sweep, settings: Mapping[str, Any]) -> MetamodelSettings:
    if refused := [key for key in settings if key.partition(".")[0] != "metamodel"]:
        raise UserError(
            f"'{refused[0]}' cannot change once the sweep has run; only the keys of [metamodel] can."
        )
    table = {
        "metamodel": {"method": MetamodelSettings.model_fields["method"].default} | sweep.metamodel_table
    }
    return MetamodelSettings.parse(overridden(table, settings)["metamodel"], "metamodel")


def _fit(sweep: Sweep, settings: MetamodelSettings) -> Metamodel:
    metamodeller = settings.metamodeller()
    sets, folding = training_data(sweep.without_solver_noise(), settings)
    training, test, *_ = sets
    estimators = metamodeller.fit(training, settings.seed)
    arrays: dict[str, Any] = dict(metamodeller.explain(estimators, training, test, settings.seed))
    clusters = arrays["test_cluster"][1] if "test_cluster" in arrays else None
    for direction in DIRECTIONS:
        arrays |= _scores(direction, estimators[direction], sets, settings.coverage, clusters)
    arrays |= curve_domain(sets) | point_domain(
        sets, sweep.box, sweep.tried, sweep.endings != 0, sweep.independent
    )
    outputs, curves = training.outputs, sweep.training.curves
    arrays["output_floor"] = ("output", np.where(outputs.values.min(axis=(0, 2)) >= 0, 0, -np.inf))
    if settings.sobol:
        shape, varying = outputs.values.shape[1:], np.flatnonzero(np.isfinite(arrays["classical_r2"][1]))
        arrays |= sobol_indices(
            lambda x: predictions(estimators["classical"], x, shape)[0], sweep, varying, settings.seed
        )
    coordinates = {
        "parameter": sweep.box.names,
        "input": training.inputs.names,
        "input_time": training.inputs.times,
        "output": outputs.names,
        "output_time": outputs.times,
        "sweep_time": curves.times,
    }
    facts = {
        "sweep": sweep.name,
        "training_runs": len(training.points),
        "test_runs": len(test.points),
        "variables": curves.names,
        "align": sweep.settings.get("align"),
        "typical_period": None if curves.periods is None else float(np.median(curves.periods)),
        "choices": {direction: metamodeller.choices(estimators[direction]) for direction in DIRECTIONS},
    }
    if folding is not None:
        facts["folding"] = {name: each.tolist() for name, each in vars(folding).items()}
    if "interaction" in arrays:
        coordinates["other_parameter"] = sweep.box.names
    data = xr.Dataset(arrays, coordinates)
    return Metamodel(
        metamodeller.name,
        settings.table(),
        sweep.box,
        facts,
        data,
        lambda: estimators,
        sweep.without_solver_noise,
    )


def _scores(
    direction: Direction, estimator: Any, sets: list[TrainingData], coverage: float, clusters: Any
) -> dict[str, Any]:
    """Held-out R², the calibration of the intervals, and a sample of the predictions for the report."""
    side, tests, (training, *held_out) = SIDES[direction], [], sets
    for inputs, true in (each.pair(direction) for each in held_out):
        tests.append((true, *predictions(estimator, inputs, true.shape[1:])))
    base, factors = calibrate([(got - true, deviations) for true, got, deviations in tests], coverage)
    true, predicted, _ = tests[0]
    rng = np.random.default_rng(0)
    runs = rng.permutation(len(true) * true[0, 0].size)[:SHOWN_PAIRS]
    pairs = [
        each.reshape(*true.shape[:2], -1)[runs % len(true), :, runs // len(true)]
        for each in (true, predicted)
    ]
    arrays: dict[str, Any] = {
        "r2": (side, r_squared(true, predicted)),
        "r2_error": (side, _standard_error(true, predicted)),
        "base": ((side, "output_time")[: base.ndim], base),
        "factor": (side, factors),
        "true": ((f"{direction}_pair", side), pairs[0]),
        "predicted": ((f"{direction}_pair", side), pairs[1]),
    }
    if direction == "classical" and (
        cause := shortfall(held_out[0].outputs, predicted, arrays["r2"][1], *training.points.shape)
    ):
        warnings.warn(cause, stacklevel=1)
    if len(tests) > 1:
        arrays["r2_anywhere"] = side, r_squared(*tests[1][:2])
    if clusters is not None:
        within = np.full((clusters.max() + 1, true.shape[1]), np.nan)
        for label in np.flatnonzero(np.bincount(clusters) > 2):
            within[label] = r_squared(true[clusters == label], predicted[clusters == label])
        arrays["cluster_r2"] = (("tested_cluster", side), within)
    return {f"{direction}_{name}": array for name, array in arrays.items()}


def _standard_error(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Of each R², as a ratio of two sums over independent runs."""
    errors, spreads = (
        np.square(true - other).reshape(*true.shape[:2], -1).sum(axis=2)
        for other in (predicted, true.mean(axis=0))
    )
    return ratio_of_sums(errors, spreads)[1]
