import numpy as np
import pytest

import viaspace


@pytest.fixture
def study_of(tmp_path):
    """A study from Antimony, a cost table and the ranges of the parameters, on linear scales."""

    def make(antimony, cost, settings=None, **ranges):
        (tmp_path / "model.ant").write_text(antimony)
        (tmp_path / "study.toml").write_text('model = "model.ant"\n')
        parameters = {name: {"range": bounds, "scale": "linear"} for name, bounds in ranges.items()}
        keys = {"cost": cost, "parameters": parameters} | (settings or {})
        return viaspace.load_study(tmp_path / "study.toml", keys)

    return make


@pytest.fixture
def verdicts():
    """Uniform points of a study's box, and which of them are viable."""

    def draw(study, count):
        points = study.box.from_cube(np.random.default_rng(1).random((count, study.box.dimension)))
        return points, np.array([study.cost(point) < study.threshold for point in points])

    return draw
