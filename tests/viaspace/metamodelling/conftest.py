import pytest

import viaspace

# A = dose · exp(-k t) and B = level · (1 - exp(-t)). `idle` does nothing, and C never changes.
DECAY = """
J: A -> ; k * A; species B, C; B' = level - B
A = dose; B = 0; C = 2; k = 1; dose = 2; level = 1; idle = 1
"""
DECAY_STUDY = """
[parameters]
k = { range = [0.2, 2] }
dose = { range = [1, 3], scale = "linear" }
level = { range = [1, 2], scale = "linear" }
idle = { range = [0, 1], scale = "linear" }
[sweep]
runs = 256
test_runs = 200
until = 4
points = 41
variables = ["A", "B", "C"]
"""
# For a > 0, a circle of radius √a about (3, 3) with period 2π / w.
RING = """
species x, y; g := a - (x - 3)^2 - (y - 3)^2
x' = g * (x - 3) - w * (y - 3); y' = g * (y - 3) + w * (x - 3); x = 3.5; y = 3; a = 1; w = 1
"""
RING_STUDY = """
[parameters]
a = { range = [-0.4, 2], scale = "linear" }
w = { range = [0.5, 2], scale = "linear" }
[sweep]
runs = 128
points = 40
align = "x"
"""


def written(folder, model, study):
    (folder / "model.ant").write_text(model)
    (folder / "study.toml").write_text('model = "model.ant"\n' + study)
    return folder / "study.toml"


@pytest.fixture(scope="session")
def decay_study(tmp_path_factory):
    return written(tmp_path_factory.mktemp("decay"), DECAY, DECAY_STUDY)


@pytest.fixture(scope="session")
def here():
    """An executor that spares each sweep the start of its processes."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as executor:
        yield executor


@pytest.fixture(scope="session")
def decay(decay_study, here):
    return viaspace.sweep(decay_study, executor=here)


@pytest.fixture(scope="session")
def ring(tmp_path_factory, here):
    return viaspace.sweep(written(tmp_path_factory.mktemp("ring"), RING, RING_STUDY), executor=here)


@pytest.fixture(scope="session")
def decay_model(decay):
    return viaspace.metamodel(decay, settings={"metamodel.sobol": True})


@pytest.fixture(scope="session")
def ring_model(ring):
    return viaspace.metamodel(ring)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("viaspace.reports.write_report", lambda *arguments: None)
