"""How far a viable region reaches along each parameter, which its sample alone understates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

import viaspace
from viaspace.plugins import Flag, Names

if TYPE_CHECKING:
    from viaspace_plugins.analyses.extent.finding import Extent


class FindExtent(viaspace.Analysis):
    """Find the least and the greatest viable value of each parameter.

    Each parameter is pushed outwards from the most extreme viable point, while the others move to keep the
    cost below the threshold. The finding has the `table` of ends, and `geometry` shows them from then on.
    """

    name = "extent"
    finding = "viaspace_plugins.analyses.extent.finding:Extent"
    example = """
        >>> import viaspace
        >>> ball = viaspace.explore(lambda p: p @ p, [(-2, 2)] * 3, 1.0, rel_error=0.2)
        >>> viaspace.analyses.extent(ball).table["most"].round(2).tolist()
        [1.0, 1.0, 1.0]
    """
    parameters: Annotated[Names | None, Flag("--parameter", "ID")] = Field(
        None, description="Which parameters to push; by default all."
    )
    budget: int = Field(1_000_000, ge=1, description="Stop after about so many evaluations.")

    def analyse(self, region: viaspace.Region) -> Extent:
        from viaspace_plugins.analyses.extent.pushing import pushed

        names = self.parameters or region.box.names
        return pushed(region, [region.result.shape.column(name) for name in names], self.budget)
