"""A rough run that shows how large the states get, and how soon."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from viaspace.errors import SimulationFailed
from viaspace.model.scales import EMPTY, FAR_BELOW, Pilot, sizes_of
from viaspace.model.solver import STRIDE, Solver

TOLERANCES = (1e-4, 1e-9)
MOST_STEPS, PIECE = 1100, 250
ENDS = STRIDE ** np.arange(-12, 16)
ROUNDS = 4


def pilot_run(solver: Solver, restart: Callable[[], None]) -> Pilot:
    """It is made again for as long as it shows that its own tolerances were too wide."""
    solver.configure(*TOLERANCES, swaps_linear_solver=False)
    restart()
    start = solver.vector.amounts()
    sizes, is_guessed = sizes_of(start, np.zeros(len(start)))
    pilot = _followed(solver, sizes)
    for _ in range(ROUNDS):
        reach = pilot.reached[-1]
        if not (too_small := is_guessed & (reach > EMPTY) & (reach < FAR_BELOW * sizes)).any():
            break
        sizes = np.where(too_small, reach, sizes)
        restart()
        if (finer := _followed(solver, sizes)).times[-1] < 1e-3 * min(pilot.times[-1], pilot.settled):
            break  # it chokes on rounding errors
        pilot = finer
    return pilot


def _followed(solver: Solver, sizes: np.ndarray) -> Pilot:
    """As far as the solver comes."""
    solver.scale(sizes)
    pieces, time, steps = [np.append(0.0, np.nan_to_num(solver.vector.amounts()))[None]], 0.0, 0
    with suppress(SimulationFailed):
        for end in ENDS.tolist():
            while time < end * (1 - 1e-9) and steps < MOST_STEPS:
                rows = solver.steps(time, end, solver.vector.names, PIECE)
                if not np.isfinite(rows).all():
                    raise SimulationFailed
                pieces.append(rows[1:])
                time, steps = rows[-1, 0], steps + len(rows)
    course = np.concatenate(pieces)
    return Pilot(solver.vector.names, course[:, 0], course[:, 1:])
