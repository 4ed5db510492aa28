"""The built-in analyses of a viable region."""

from __future__ import annotations

import viaspace

PURPOSES = {
    "bands": "Predict time courses over the viable points, also under a changed condition.",
    "check-rule": "Measure how the volume moves with the horizon and the solver's tolerance.",
    "classify": "Find which parts of the model are essential at each viable point.",
    "connectivity": "Find the connected components of the viable region.",
    "dispensable": "Find the reactions that the model can do without.",
    "extent": "Find the least and the greatest viable value of each parameter.",
    "geometry": "Show each parameter's viable range, and the stiff and sloppy directions.",
    "robustness": "Count the random steps that it takes to leave the viable region.",
    "suggest": "Rank the next measurements by what they would teach.",
}
"""What `viaspace --help` lists, so that it need not import the analyses."""


@viaspace.hookimpl
def viaspace_analyses() -> list[type[viaspace.Analysis]]:
    from viaspace_plugins.analyses.bands import PredictBands
    from viaspace_plugins.analyses.classify import Classify
    from viaspace_plugins.analyses.connectivity import Connect
    from viaspace_plugins.analyses.dispensable import FindDispensable
    from viaspace_plugins.analyses.extent import FindExtent
    from viaspace_plugins.analyses.geometry import DescribeShape
    from viaspace_plugins.analyses.robustness import RandomWalks
    from viaspace_plugins.analyses.rule import CheckRule
    from viaspace_plugins.analyses.suggest import Suggest

    return [
        PredictBands,
        CheckRule,
        Classify,
        Connect,
        FindDispensable,
        FindExtent,
        DescribeShape,
        RandomWalks,
        Suggest,
    ]
