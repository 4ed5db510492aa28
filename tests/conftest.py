import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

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
