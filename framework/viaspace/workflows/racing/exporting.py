"""Any one structure of a family, as a study of its own."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace.errors import UserError
from viaspace.runs import RunFolder
from viaspace.runs.files import require_new, write_whole
from viaspace.studies import Study, load_study
from viaspace.workflows.racing.entries import compare_settings, family_of, position_of
from viaspace.workflows.racing.heats import Heats
from viaspace.workflows.racing.result import Race
from viaspace.workflows.racing.running import HEATS, entrant, stored

if TYPE_CHECKING:
    from collections.abc import Mapping


def structure(
    source: Any,
    name: str,
    *,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Study:
    """Give one network or knock-out as a study, with a model of its own.

    Parameters
    ----------
    source : Race, str, path, dict or Study
        A race or its run folder, or a study that enumerates structures. After a race the study starts from
        the viable points that were found, and a network's model has the values of one of them.
    name : str
        The structure, as `compare` names it. A network's links may come in any order.
    out : str or path, optional
        A new folder for `model.xml` and `study.toml`.
    settings : dict, optional
        Keys to set in the structure's study, as for `--set`.

    Returns
    -------
    Study
        Ready for `run`. Its `model` has the `sbml`.

    Examples
    --------
    >>> import viaspace
    >>> study = viaspace.structure("three-node-adaptation", "A>C A>B B-C")
    >>> study
    <Study A>B A>C B-C: 12 parameters>
    """
    heats = None
    if isinstance(source, Race):
        if source.folder is None:
            raise UserError("This race has no run folder. Give its study, or run `compare` with out=.")
        source = source.folder
    if isinstance(source, str | os.PathLike) and Path(source, "manifest.json").is_file():
        if "race" not in (folder := RunFolder.open(source, "compare")).manifest:
            raise UserError(
                f"'{source}' was no race, so each structure has its run in '{Path(source, 'runs')}'."
            )
        study, chosen, family = stored(folder, settings or {})
        if folder.has(f"{HEATS}.npz"):
            with np.load(folder.path / f"{HEATS}.npz") as arrays:
                heats = Heats(**arrays)
    else:
        if (chosen := compare_settings(study := load_study(source), {})).structures is None:
            raise UserError(
                f"{study.name} has no structures. Give it [parts] or analyses.compare.structures."
            )
        family = family_of(study, chosen)
    own = load_study(entrant(study, family, chosen, position_of(name, family), heats), settings)
    if out is not None:
        require_new(out, or_empty=True)
        for file, content in own.files().items():
            write_whole(Path(out, file), content)
    return own
