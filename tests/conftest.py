import subprocess
import sys
from pathlib import Path

import cloudpickle
import pytest
from hypothesis import settings

import viaspace
from viaspace.driver import Execution

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and data beside the checkout. Tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the reference data are not beside this checkout")
    return folder


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder, and check its exit status."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "viaspace", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def register(request, monkeypatch):
    """Offer just these classes of the test's module, as a notebook would. Workers cannot import it."""

    def offer(*components):
        monkeypatch.setattr(viaspace.plugins.installed(), "_registered", {})
        for each in components:
            viaspace.register(each)

    cloudpickle.register_pickle_by_value(request.module)
    yield offer
    cloudpickle.unregister_pickle_by_value(request.module)


BRUTE_FORCE = {"sampler": {"use": "uniform", "points": 200}, "estimator": "uniform"}

# X grows at the constant rate a + b + c.
SOURCES = """
model sources
  species X = 0
  first:  -> X; a
  second: -> X; b
  third:  -> X; c
  a = 1; b = 1; c = 0.7
end
"""
REACHES = """
def cost(simulation, horizon):
    return 2 - simulation.sample([horizon], ["X"])[0, 0]
"""


@pytest.fixture(scope="session")
def measured():
    """Explore a vectorized function by brute force, which owes nothing to the default methods."""

    def explore(cost, bounds, threshold=1.0, rel_error=0.03, **options):
        return viaspace.explore(
            cost, bounds, threshold, rel_error=rel_error, vectorized=True, **BRUTE_FORCE | options
        )

    return explore


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """A study in which a and b are uniform on [0, 1], c is fixed at 0, and a + b + c > 1 is viable."""
    folder = tmp_path_factory.mktemp("sources")
    (folder / "sources.ant").write_text(SOURCES)
    (folder / "reaches.py").write_text(REACHES)
    (folder / "sources.toml").write_text(
        """
        model = "sources.ant"
        parameters.a = { range = [0, 1], scale = "linear" }
        parameters.b = { range = [0, 1], scale = "linear" }
        fixed.c = 0
        cost = { use = "python", file = "reaches.py", options = { horizon = 1 } }
        explore = { sampler = { use = "uniform", points = 20 }, estimator = "uniform", rel_error = 0.03 }
        analyses.rule.share = 0
        analyses.dispensable.share = 0
        """
    )
    return folder / "sources.toml"


@pytest.fixture(scope="module")
def inline():
    """Evaluating in this process spares each call the start of a worker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Execution, "__post_init__", lambda self: vars(self).update(inline=True, workers=1))
        yield


@pytest.fixture
def no_report(monkeypatch):
    """Drawing it takes longer than these runs."""
    # In this order, or the module that is imported here would keep the other's stand-in for good.
    monkeypatch.setattr("viaspace.analyses.calls.write_page", lambda folder: None)
    monkeypatch.setattr("viaspace.runs.storage.write_page", lambda folder, result: None)
