"""The text of a file, however it is encoded or gzipped."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import charset_normalizer

from viaspace.errors import UserError
from viaspace.reading.limits import read_limited

ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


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
