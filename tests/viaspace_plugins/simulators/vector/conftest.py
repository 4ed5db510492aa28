import numpy as np
import pytest

from viaspace import load_model
from viaspace.model import SolverOptions
from viaspace.plugins import build
from viaspace_plugins.machine_code.program import Program


@pytest.fixture
def compiled():
    def make(text, varied=(), use="vector", **solver):
        return build("simulator", use).compile(load_model(text), varied, {}, SolverOptions(**solver))

    return make


@pytest.fixture
def course(compiled):
    """Rows × times × variables, made by the lanes alone unless `handed_over` says otherwise."""

    def sample(text, times, variables, handed_over=0, use="vector", **varied):
        model = compiled(text, list(varied), use)
        values = np.array(list(varied.values()), float).T if varied else np.empty((1, 0))
        found = model.evaluate(
            values, lambda runs: runs.sample(times, variables), (len(times), len(variables))
        )
        assert use != "vector" or model.handed_over == handed_over
        return found

    return sample


@pytest.fixture(scope="session")
def traced():
    """A function of slots × lanes, from what `trace` adds to a program."""

    def make(trace, slots, lanes=4):
        program = Program(lanes)
        with program.function("f"):
            trace(program)
        code = program.compiled()

        def call(values):
            memory = np.zeros((slots + 1) * lanes)
            work = memory[-memory.ctypes.data % (8 * lanes) // 8 :][: slots * lanes].reshape(slots, lanes)
            work[: len(values)] = values
            code.function("f")(work.ctypes.data)
            return work

        return call

    return make
