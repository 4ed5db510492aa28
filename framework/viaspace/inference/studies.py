"""What `fit` and `posterior` ask of a study."""

from dataclasses import replace
from typing import cast

import numpy as np

from viaspace.errors import UserError, listing
from viaspace.studies import FitCost, Study

INNER = "posterior"  # the folder within a fit's or an exploration's own, if an analysis needs its posterior
PROBES = 8
LOOSER = ((1e-6, 1e-9), (1e-7, 1e-11))  # relative and absolute tolerances
SAME_COST = 0.01  # which changes a weight by half a percent


def fits_data(study: Study) -> bool:
    return "use" in study.table.get("cost", {}) and isinstance(study.uncalibrated_cost, FitCost)


def fit_cost(study: Study) -> FitCost:
    if not fits_data(study):
        raise UserError(
            f"The cost of {study.name} is no likelihood of measurements. Give a PEtab problem, or a study "
            'whose [cost] has use = "data" and the `file` of its table.'
        )
    return cast(FitCost, study.uncalibrated_cost)


def with_faster_solver(study: Study, optima: np.ndarray) -> Study:
    """At looser tolerances, if those give the same costs at some optima. A sampler needs no slopes."""
    optima, solver = optima[:: 1 + len(optima) // PROBES], study.setup.solver
    exact = study.costs(optima)
    for relative, absolute in LOOSER:
        if solver and relative > solver.relative_tolerance:
            looser = {
                "relative_tolerance": relative,
                "absolute_tolerance": max(absolute, solver.absolute_tolerance),
            }
            faster = replace(study, setup=replace(study.setup, solver=solver.model_copy(update=looser)))
            if np.allclose(faster.costs(optima), exact, rtol=0, atol=SAME_COST):
                return faster
    return study


def require_effect(study: Study) -> None:
    """Refuse a study that is no fit, or whose likelihood no parameter changes."""
    fit_cost(study)
    box, rng, seen = study.box, np.random.default_rng(0), []
    for _ in range(PROBES):
        seen += study.uncalibrated_point_cost.of_points(
            box.from_cube(rng.random((2, box.dimension)))
        ).tolist()
        if not np.ptp(seen) <= 1e-12 * abs(seen[0]):
            return
    raise UserError(
        f"None of the varied parameters ({listing(box.names)}) affects what was measured: the likelihood is "
        f"the same at {len(seen)} random points. Vary others, or check the observables, times and conditions."
    )
