"""Bundled models, studies and test problems with known volumes."""

from pathlib import Path

import viaspace


@viaspace.hookimpl
def viaspace_bundled() -> dict[str, Path]:
    return {path.name: path for path in sorted(Path(__file__).with_name("bundled").iterdir())}
