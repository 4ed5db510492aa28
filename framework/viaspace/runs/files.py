"""Writing a file so that it appears whole or not at all."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from viaspace.errors import UserError


def write_whole(target: Path, data: str | bytes | memoryview) -> None:
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.draft")
    with explained(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(data.encode() if isinstance(data, str) else data)
                file.flush()
                os.fsync(file.fileno())  # a network disk reports that it is full only now
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_new(files: Mapping[Path, str]) -> list[Path]:
    """Write all of the files, or none if one exists."""
    for path in files:
        require_new(path)
    for path, text in files.items():
        write_whole(path, text)
    return list(files)


def require_new(path: str | os.PathLike[str], *, or_empty: bool = False) -> None:
    """Refuse a path that exists; with `or_empty`, unless it is an empty folder."""
    with explained(Path(path)):
        if os.path.lexists(path) and not (or_empty and os.path.isdir(path) and not os.listdir(path)):
            raise UserError(f"'{path}' exists already. Choose another --out.")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"'{path}' cannot be written: {error.strerror or error}. Check the place and its free space."
        ) from None
