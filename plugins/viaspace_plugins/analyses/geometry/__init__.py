"""The geometry of a viable region, read from the weighted points of its run at no further cost."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

import viaspace
from viaspace.plugins import Flag

if TYPE_CHECKING:
    from viaspace_plugins.analyses.geometry.finding import Geometry


def _planes(texts: list[str]) -> list[list[str]]:
    planes = [text.replace(",", " ").split() for text in texts]
    if any(len(each) != 2 for each in planes):
        raise viaspace.UserError("A plane is two parameters with a comma between them, as --plane k1,k2.")
    return planes


class DescribeShape(viaspace.Analysis):
    """Show each parameter's viable range, and the stiff and sloppy directions.

    It takes no evaluations, and every report holds it. The finding has `ranges` in plain values,
    `directions` with the stiffest first, and `density(x, y)`.
    """

    name = "geometry"
    finding = "viaspace_plugins.analyses.geometry.finding:Geometry"
    in_every_report = True
    example = """
        >>> import viaspace
        >>> run = viaspace.explore(lambda p: abs(p[0]), {"x": (-1, 1), "y": (0, 1)}, 0.1, rel_error=0.2)
        >>> viaspace.geometry(run).ranges["presses"].tolist()
        ['', 'both']
    """
    planes: Annotated[list[tuple[str, str]], Flag("--plane", "ID,ID", _planes)] = Field(
        [], description="Pairs of parameters whose density the report draws from now on."
    )

    def analyse(self, region: viaspace.Region) -> Geometry:
        from viaspace_plugins.analyses.extent.finding import Extent
        from viaspace_plugins.analyses.geometry.finding import Geometry

        for name in (name for plane in self.planes for name in plane):
            region.result.shape.column(name)
        found, extent = (
            Geometry.of(region.result, [list(each) for each in self.planes]),
            region.stored("extent", Extent),
        )
        return replace(found, ends=extent.ends) if extent else found
