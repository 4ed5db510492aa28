import numpy as np
import pytest

from viaspace.identification.figures import over_data
from viaspace.metamodelling import figures
from viaspace.metamodelling.curves import Curves

TIMES, NAMES = np.arange(5.0), [f"a_long_name_of_species_{i}" for i in range(25)]
VALUES = np.random.default_rng(0).random((40, 25, 5))
DRAWINGS = {
    "one variable": lambda: figures.trajectories(
        Curves(VALUES[:, :1], ["a"], TIMES, None), np.arange(40) % 20
    ),
    "five": lambda: figures.trajectories(Curves(VALUES[:, :5], NAMES[:5], TIMES, None), np.arange(40) % 20),
    "survey": lambda: figures.survey({"inverse": (TIMES, VALUES[0].T, NAMES)}, "clusters"),
    "equations": lambda: over_data({"x": [(TIMES, each) for each in VALUES[0, :3]]}, "time"),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_legends_entries_differ_and_lie_within_the_figure(name):
    figure = DRAWINGS[name]()
    (legend,) = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    assert all(figure.bbox.contains(*corner) for corner in legend.get_window_extent().corners())
    looks = {(line.get_color(), line.get_linestyle(), line.get_marker()) for line in legend.get_lines()}
    assert len(looks) == len({text.get_text() for text in legend.get_texts()}) == len(legend.get_lines())
