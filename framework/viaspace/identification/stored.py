"""The run folder of `identify`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from viaspace.driver import Execution
from viaspace.errors import UserError
from viaspace.identification.options import IdentifyOptions
from viaspace.identification.result import Identification
from viaspace.identification.run import Job
from viaspace.runs import RunFolder
from viaspace.tables import Signals

REQUEST = "request.json"
RESULT = "result.nc"


def start(job: Job, execution: Execution, out: str | os.PathLike[str]) -> Identification:
    components = {"identifier": job.identifier.table(), "enumerator": job.enumerator.table()}
    request = {
        "options": job.options.model_dump(exclude=set(components)) | components,
        "names": job.signals.names,
        "notes": job.signals.notes,
        "times": job.signals.times.tolist(),
        "values": job.signals.values.tolist(),
    }
    folder = RunFolder.create(
        out, "identify", {REQUEST: json.dumps(request)}, source=job.source, seed=job.seed
    )
    with folder.writing():
        return _complete(folder, job, execution)


def load(folder: RunFolder) -> Identification:
    return Identification(folder.read_dataset(RESULT), folder.path)


def finish(
    folder: RunFolder, *, workers: int | None, executor: Any, settings: Mapping[str, Any]
) -> Identification:
    if settings:
        raise UserError(
            "A run of `identify` keeps its options. Run `viaspace identify` again with the new ones."
        )
    if folder.has(RESULT):
        if not folder.has("report.html"):
            draw(folder)
        return load(folder)
    try:
        request = json.loads((folder.path / REQUEST).read_text("utf-8"))
        signals = Signals(
            request["names"], np.array(request["times"]), np.array(request["values"]), request["notes"]
        )
    except (OSError, ValueError, KeyError) as error:
        raise UserError(
            f"'{folder.path / REQUEST}' cannot be read ({error}). Run `viaspace identify` again."
        ) from None
    job = Job(
        folder.manifest["source"], signals, IdentifyOptions.parse(request["options"]), folder.manifest["seed"]
    )
    return _complete(folder, job, Execution(workers, executor, timeout=None, inline=True))


def draw(folder: RunFolder) -> Path:
    from viaspace.identification.report import write

    return write(load(folder), folder)


def _complete(folder: RunFolder, job: Job, execution: Execution) -> Identification:
    result = job.run(execution, folder.journal())
    folder.write_table("signals.csv", result.rhythms)
    folder.write_table("pairs.csv", result.pairs)
    folder.write_table("counts.csv", result.counts.rename_axis("driver \\ primary").reset_index())
    table = result.table()
    folder.write_table("candidates.csv", table)
    folder.write_table("accepted.csv", table[table["verdict"] == "accepted"])
    folder.write_dataset(RESULT, result.dataset)
    folder.journal().unlink()  # it holds every fit of every pair, and only an interrupted run needs that
    draw(folder)
    return Identification(result.dataset, folder.path)
