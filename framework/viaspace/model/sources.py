"""From what a user names, a path or a bundled name, to the text of a model or a study."""

import os
from pathlib import Path

import charset_normalizer

from viaspace.errors import UserError, suggestion
from viaspace.plugins import installed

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
    names = dict.fromkeys(Path(name).stem for name in bundled if name.endswith(suffixes))
    raise UserError(f"'{source}' is neither a file nor a bundled name. {suggestion(str(source), names)}")


def read_text(path: Path) -> str:
    try:
        decoded = charset_normalizer.from_bytes(path.read_bytes()).best()
    except OSError as error:
        raise UserError(f"'{path}' cannot be read: {error.strerror}. Check its permissions.") from None
    if decoded is None:
        raise UserError(f"'{path}' is not a text file. Give SBML, Antimony or a TOML study.")
    return str(decoded)


def bundled_descriptions() -> dict[str, str]:
    """Each bundled name with its first comment line; a study's wins over its model's."""
    files = sorted(
        installed().bundled().items(), key=lambda item: (Path(item[0]).stem, item[0].endswith("toml"))
    )
    return {Path(name).stem: read_text(path).partition("\n")[0].lstrip("#/ ") for name, path in files}
