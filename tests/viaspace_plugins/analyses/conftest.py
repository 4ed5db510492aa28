import pytest


@pytest.fixture(scope="module", autouse=True)
def in_this_process(inline):
    """Every test here evaluates without workers."""
