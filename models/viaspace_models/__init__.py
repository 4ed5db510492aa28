"""Bundled models, studies and test problems with known volumes."""

from pathlib import Path

import viaspace


@viaspace.hookimpl
def viaspace_bundled() -> dict[str, Path]:
    return {path.name: path for path in sorted(Path(__file__).with_name("bundled").iterdir())}


@viaspace.hookimpl
def viaspace_costs() -> list[type[viaspace.Cost]]:
    from viaspace_models import problems

    return [problems.Shells, problems.SloppyEllipsoid, problems.Banana, problems.TwoBalls, problems.CutBall]
