"""A commented study to start from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from viaspace.plugins import installed
from viaspace.runs.files import require_new, write_new
from viaspace.studies.loading import StudySource, load_study
from viaspace.studies.writing import section_options, study_text


def init(
    model: StudySource,
    *,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> str:
    """Write a commented study to start from.

    Parameters
    ----------
    model : str, path or model
        Whatever `load_study` takes.
    out : str or path, optional
        A new file to write the study to.
    settings : dict, optional
        Study keys to set, such as ``{"explore.rel_error": 0.1}``.

    Returns
    -------
    str
        The study as TOML.

    Examples
    --------
    >>> import viaspace
    >>> "[parameters]" in viaspace.init("A -> ; k * A; A = 1; k = 1")
    True
    """
    if out is not None:
        require_new(out)
    study = load_study(model, settings)
    explore = study.section("explore", section_options("explore")).model_dump(include={"rel_error", "effort"})
    table = {**study.table, "cost": study.uncalibrated_cost.table()}
    table["explore"] = explore | table.get("explore", {})
    if "model" in table and os.path.isfile(file := study.base / table["model"]):
        bundled = file in installed().bundled().values()
        table["model"] = file.stem if bundled else _relative(file, Path(out or "study.toml").resolve().parent)
    text = study_text(table)
    if out is not None:
        write_new({Path(out): text})
    return text


def _relative(file: Path, folder: Path) -> str:
    file = file.resolve()
    return (Path(os.path.relpath(file, folder)) if file.drive == folder.drive else file).as_posix()
