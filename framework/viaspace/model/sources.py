"""From what a user names, a path or a bundled name, to the text of a model or a study."""

import os
import re
from pathlib import Path

from viaspace.biomodels.identifiers import BIOMODELS_ID
from viaspace.errors import UserError, suggestion
from viaspace.plugins import installed
from viaspace.reading.text import read_text as read_text

Source = str | os.PathLike[str]
MODEL_SUFFIXES = (".ant", ".xml")
STUDY_SUFFIXES = (".toml",)


def locate(source: Source, suffixes: tuple[str, ...], base: Path = Path()) -> Path:
    """The file that `source` names: one below `base`, or else a bundled one with one of the suffixes."""
    path = base / Path(source).expanduser()
    if os.path.isfile(path):
        return path
    bundled = installed().bundled()
    for suffix in suffixes:
        if found := bundled.get(f"{source}{suffix}"):
            return found
    if os.path.isdir(path):
        raise UserError(f"'{path}' is a folder. Give a file or a bundled name.")
    if Path(source).suffix or len(Path(source).parts) > 1:
        raise UserError(f"The file '{path}' does not exist. Check its name and folder.")
    if re.match(r"(BIOMD|MODEL)\d", str(source), re.IGNORECASE):
        raise UserError(
            f"'{source}' is neither a file nor a BioModels id, which has ten digits: BIOMD0000000012."
        )
    names = dict.fromkeys(Path(name).stem for name in bundled if name.endswith(suffixes))
    raise UserError(f"'{source}' is neither a file nor a bundled name. {suggestion(str(source), names)}")


def is_biomodels_id(source: Source, base: Path = Path()) -> bool:
    """A file of that name wins."""
    return bool(BIOMODELS_ID.fullmatch(os.fspath(source))) and not os.path.isfile(base / source)


def is_model_text(source: object, base: Path = Path()) -> bool:
    """Whether `source` is Antimony or SBML itself, and not the name of anything. A file of that name wins."""
    if not isinstance(source, str) or os.path.isfile(base / source):
        return False
    is_name = "\n" not in source.strip() and re.search(
        r"\.(xml|sbml|ant|txt|gz|omex|zip|toml|ya?ml)$", source, re.I
    )
    return not is_name and bool(re.search(r"[\n;=<]|->", source.strip()))


def bundled_descriptions() -> dict[str, str]:
    """Each bundled name with its first comment line; a study's wins over its model's."""
    files = sorted(
        installed().bundled().items(), key=lambda item: (Path(item[0]).stem, item[0].endswith("toml"))
    )
    return {Path(name).stem: read_text(path).partition("\n")[0].lstrip("#/ ") for name, path in files}
