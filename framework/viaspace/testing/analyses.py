"""The contract of an analysis."""

import json
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

import viaspace.analyses as analyses
from viaspace.analyses import Finding, Region, findings
from viaspace.analyses.calls import call_of
from viaspace.driver import Execution, Task
from viaspace.errors import UserError
from viaspace.exploration import Exploration, explore
from viaspace.plugins import installed, register
from viaspace.reports import fragment
from viaspace.runs import RunFolder
from viaspace.studies import load_study
from viaspace.testing.trial import Trial, require

PARTS = {"supply": "a", "conversion": "conversion"}


def has_call(trial: Trial) -> None:
    """Its name and its options make a Python call and a command."""
    analysis, name = _offered(trial), trial.component.name.replace("-", "_")
    require(getattr(analyses, name) is call_of(analysis), f"`viaspace.analyses.{name}` is taken. Rename it.")


def reports(trial: Trial) -> None:
    """It gives the finding that it declares, which is stored, opens again the same, and can be drawn."""
    analysis = _offered(trial)
    with tempfile.TemporaryDirectory() as place:
        result = replace(_explored(trial), folder=RunFolder.create(Path(place, "run"), "explore", {}).path)
        found = _analysed(trial, result)
        again = found if analysis.in_every_report else findings(result)[trial.component.stored_as()]
    require(type(found) is analysis.finding_class(), f"Set `finding = {type(found).__name__}`.")
    require(isinstance(found.answer(), str) and found.answer(), "`answer` must give a sentence.")
    require(
        all(isinstance(each, pd.DataFrame) for each in found.tables().values()), "Tables must be data frames."
    )
    require(
        _content(again) == _content(found), "It opens as another finding. Keep all it needs in its fields."
    )
    fragment(again.answer(), [again.section()], again.warnings)
    again.describe()
    again.figure()


def repeats(trial: Trial) -> None:
    """The same seed gives the same finding, also on a worker process."""
    result = _explored(trial)
    require(
        _content(_analysed(trial, result)) == _content(_analysed(trial, result, Execution(1))),
        "Two tries with one seed differ. Take all randomness from region.rng, and keep no state.",
    )


def survives_failures(trial: Trial) -> None:
    """It gives a finding, or refuses with a message, when every evaluation outside the region fails."""
    result = _explored(trial)
    assert result.study is not None
    study = result.study

    def failing(points: np.ndarray) -> np.ndarray:
        costs = study.costs(points)
        return np.where(costs < study.threshold, costs, np.nan)

    with suppress(UserError):
        _analysed(trial, replace(result, task=Task(failing, vectorized=True))).describe()


def _offered(trial: Trial) -> Any:
    analysis = type(trial.component)
    if analysis not in [offer.component for offer in installed().offers("analysis")]:
        register(analysis)
    return analysis


def _explored(trial: Trial) -> Exploration:
    """The given study, or else the Brusselator where a is near 1; explored roughly, in this process."""
    study = trial.study if trial.source else load_study(trial.study, {"parts": PARTS}, cost=_near_one)
    bounds, start = np.column_stack([study.box.low, study.box.high]), study.own_point()
    plain: dict[str, Any] = {} if trial.source else {"sampler": "uniform", "estimator": "uniform"}
    result = explore(study.costs, bounds, study.threshold, start, 0.2, 0, vectorized=True, **plain)
    require(len(result.weights), "The study has no viable region to analyse.")
    return replace(result, study=study, box=study.box, points=result.points.set_axis(study.box.names, axis=1))


def _near_one(simulation: Any) -> float:
    return abs(simulation["a"] - 1) / 0.04


def _analysed(trial: Trial, result: Exploration, execution: Execution | None = None) -> Finding:
    with Region(result, execution) as region:
        return region.run(trial.component)


def _content(found: Finding) -> Any:
    tables = {name: table.to_csv() for name, table in found.tables().items()}
    return tables, json.loads(
        to_json(found.summary(), inf_nan_mode="null", fallback=lambda each: each.tolist())
    )


CHECKS = (has_call, reports, repeats, survives_failures)
