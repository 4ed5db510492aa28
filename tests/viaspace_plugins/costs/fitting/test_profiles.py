import numpy as np
import pytest

from viaspace.driver import answered
from viaspace.exploration import Descents, Squares, stepped
from viaspace.studies import Box, Residuals
from viaspace_plugins.costs.fitting.profiles import profiled


@pytest.mark.parametrize("seed", range(4))
def test_an_end_is_that_of_the_valley_that_goes_farthest(seed):
    """The walk follows the valley y = 0.5 to x = 0.6. Behind ridges lie others, which go on to x = 0.9."""

    def terms(points, _):
        x, y = (points - 0.5).T
        return np.column_stack([x * np.where(np.abs(y) < 0.02, 20, 5), 10 * np.sin(np.pi * y / 0.04)])

    box = Box.of_table({name: {"range": [0, 1], "scale": "linear"} for name in "xy"})

    def reply(leg):
        if isinstance(leg, str):
            return None
        is_held = leg.held[:, None] == np.arange(2)
        descents = Descents(leg.points, squares=Squares(Residuals(terms, 2), box), is_held=is_held)
        stepped(descents, leg.steps, leg.small_gain)
        return descents.state

    walks = profiled(box, np.full((1, 2), 0.5), np.zeros(1), 4, np.random.default_rng(seed), of_region=[0])
    assert answered(walks, reply).ends[0] == pytest.approx([0.1, 0.9], abs=0.005)
