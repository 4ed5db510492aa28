"""What `fit` and `posterior` ask of a study."""

import numpy as np

from viaspace.errors import UserError, listing
from viaspace.studies import FitCost, Study

PROBES = 8


def fit_cost(study: Study) -> FitCost:
    """The study's cost, which must be a likelihood that some parameter changes."""
    if "use" not in study.table.get("cost", {}) or not isinstance(study.uncalibrated_cost, FitCost):
        raise UserError(
            f"The cost of {study.name} is no likelihood of measurements. Give a PEtab problem, or a study "
            'whose [cost] has use = "data" and the `file` of its table.'
        )
    box, rng, seen = study.box, np.random.default_rng(0), []
    for _ in range(PROBES):
        seen += study.uncalibrated_point_cost.of_points(
            box.from_cube(rng.random((2, box.dimension)))
        ).tolist()
        if not np.ptp(seen) <= 1e-12 * abs(seen[0]):
            return study.uncalibrated_cost
    raise UserError(
        f"None of the varied parameters ({listing(box.names)}) affects what was measured: the likelihood is "
        f"the same at {len(seen)} random points. Vary others, or check the observables, times and conditions."
    )
