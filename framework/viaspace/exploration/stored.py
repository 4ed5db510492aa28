"""An exploration in its run folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from viaspace.driver import Cluster
from viaspace.errors import UserError, listing
from viaspace.exploration.result import Exploration
from viaspace.exploration.settings import CHANGEABLE
from viaspace.runs import RunFolder
from viaspace.studies.box import Box

RESULT, POINTS = "result.nc", "points.csv"
_PLAIN = (
    "name", "rule", "threshold", "settings", "ending", "log_fraction", "rel_error", "fraction_bound",
    "best_cost", "outcomes", "failed_share", "doubts", "remarks", "rule_shift",
)  # fmt: skip
_MAY_CHANGE = tuple(f"explore.{key}" for key in CHANGEABLE)


def store(result: Exploration, folder: RunFolder) -> None:
    """Write the result, the table of points and the report. The manifest then marks the run as finished."""
    from viaspace.exploration.report import write

    facts = {name: getattr(result, name) for name in _PLAIN}
    facts["parameters"] = result.box.table()
    facts["tables"] = {name: table.to_dict("list") for name, table in result.tables.items()}
    headline = {key: getattr(result, key) for key in ("volume", "volume_error", "fraction", "evaluations")}
    dataset = xr.Dataset(
        {
            "points": (("point", "parameter"), result.points.to_numpy()),
            "weighted_points": (("draw", "parameter"), result.weighted_points),
            "weights": ("draw", result.weights),
            "best_point": ("parameter", result.best_point),
            "history": (("round", "figure"), result.history.to_numpy()),
        },
        coords={"parameter": result.box.names, "figure": list(result.history.columns)},
        attrs={"facts": json.dumps(facts), **headline},
    )
    folder.write_dataset(RESULT, dataset)
    folder.write_table(POINTS, result.points)
    for name, table in result.tables.items():
        folder.write_table(f"{name}.csv", table)
    write(result, folder)
    folder.update_manifest(finished=result.ending != "wall time")


def load(folder: RunFolder) -> Exploration:
    dataset = folder.read_dataset(RESULT)
    facts = json.loads(dataset.attrs["facts"])
    box = Box.of_table(facts["parameters"])
    return Exploration(
        **{name: facts[name] for name in _PLAIN},
        box=box,
        tables={name: pd.DataFrame(columns) for name, columns in facts["tables"].items()},
        points=pd.DataFrame(dataset["points"].values, columns=box.names),
        weighted_points=dataset["weighted_points"].values,
        weights=dataset["weights"].values,
        best_point=dataset["best_point"].values,
        history=pd.DataFrame(dataset["history"].values, columns=dataset["figure"].values.tolist()),
        folder=folder.path,
    )


def finish(
    folder: RunFolder, *, workers: int | None, executor: Cluster | None, settings: Mapping[str, Any]
) -> Exploration:
    from viaspace.exploration.study_runs import FUNCTION, continue_run

    if refused := [key for key in settings if key not in (*_MAY_CHANGE, FUNCTION)]:
        raise UserError(
            f"'{refused[0]}' cannot change within a run; only {listing(_MAY_CHANGE)} can. "
            f"Start a new one with `viaspace explore {folder.path / 'study.toml'} --set ...`."
        )
    if folder.manifest.get("finished") and folder.has(RESULT) and not set(settings) - {FUNCTION}:
        return load(folder)
    return continue_run(folder, settings, workers, executor)


def draw(folder: RunFolder) -> Path:
    from viaspace.exploration.report import write

    return write(load(folder), folder)
