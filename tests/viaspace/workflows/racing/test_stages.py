import os

import numpy as np

from viaspace.driver import Driver, Execution
from viaspace.studies import Box, Parameter
from viaspace.workflows.racing.costs import BLOCK, block_of, block_task
from viaspace.workflows.racing.stages import costs_of_blocks


def test_a_crash_costs_one_draw_and_not_its_block():
    draws = np.array([block_of(7, structure, 0, 1)[:, 0] for structure in range(2)])

    def costs(structures, values, fatal=draws[1, 40]):
        return os._exit(1) if fatal in values else values[:, 0]

    box = Box({"x": Parameter(range=(0, 1), scale="linear")})
    with Driver(block_task(costs, box, 7), Execution(workers=1)) as driver:
        found = costs_of_blocks(driver, np.arange(2), np.zeros(2))
    draws[1, 40] = np.nan
    assert found.shape == (2, BLOCK) and np.array_equal(found, draws, equal_nan=True)
