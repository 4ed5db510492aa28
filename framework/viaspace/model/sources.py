"""From what a user names, a path or a bundled name, to the text of a model or a study."""

import gzip
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import charset_normalizer

from viaspace.errors import UserError, suggestion
from viaspace.model.limits import read_limited
from viaspace.plugins import installed

Source = str | os.PathLike[str]
MODEL_SUFFIXES = (".ant", ".xml")
STUDY_SUFFIXES = (".toml",)
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
BIOMODELS_ID = re.compile(r"(?P<id>(?:BIOMD|MODEL)\d{10})(?:\.(?P<revision>\d{1,6}))?", re.IGNORECASE)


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


def is_zip(path: Path) -> bool:
    with _opened(path) as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def read_text(path: Path) -> str:
    """The text of a file, which may be gzipped."""
    with _opened(path) as file:
        is_packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        return decoded(read_limited(cast(BinaryIO, gzip.open(file)) if is_packed else file, path), path)


def decoded(content: bytes, name: object) -> str:
    """In the first of `ENCODINGS` that fits. Left to guess, the library takes short UTF-8 for Korean."""
    fitting = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)
    text = min(fitting, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    if text is None or "\0" in str(text):
        raise UserError(f"'{name}' is not a text file. Give SBML, Antimony or a TOML study.")
    return str(text).lstrip("\ufeff")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    if not os.path.isfile(path):
        raise UserError(f"The file '{path}' does not exist. Check its name and folder.")
    try:
        with path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"'{path}' is a damaged gzip file ({error}). Download or pack it again.") from None
    except OSError as error:
        raise UserError(f"'{path}' cannot be read: {error.strerror}. Check its permissions.") from None


def bundled_descriptions() -> dict[str, str]:
    """Each bundled name with its first comment line; a study's wins over its model's."""
    files = sorted(
        installed().bundled().items(), key=lambda item: (Path(item[0]).stem, item[0].endswith("toml"))
    )
    return {Path(name).stem: read_text(path).partition("\n")[0].lstrip("#/ ") for name, path in files}
