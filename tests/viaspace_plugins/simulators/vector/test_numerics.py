import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace.equations import apply
from viaspace_plugins.machine_code.program import Workspace
from viaspace_plugins.simulators.vector import sparse

FUNCTIONS = {
    "exp": (np.exp, st.floats(-690, 690)),
    "log": (np.log, st.floats(1e-300, 1e300)),
    "sin": (np.sin, st.floats(-100, 100)),
    "cos": (np.cos, st.floats(-100, 100)),
    "tanh": (np.tanh, st.floats(-1e3, 1e3)),
    "atan": (np.arctan, st.floats(-1e3, 1e3)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_agree_with_numpy(traced, name):
    (x, y), (truth, numbers) = Workspace().slots(2), FUNCTIONS[name]
    call = traced(lambda program: program.assign({y: apply(name, x)}), 2)

    @given(st.lists(numbers, min_size=4, max_size=4))
    def check(values):
        assert call([values])[1] == pytest.approx(truth(values), rel=1e-12, abs=1e-13 * (name != "exp"))

    check()
    assert np.isnan(call([[np.nan] * 4])[1]).all()


@pytest.mark.parametrize("exponent", [-3.0, 0.5, 2.5, 7.0, 1.3])
def test_powers_agree_with_numpy_at_zero_and_below_too(traced, exponent):
    (x, y), bases = Workspace().slots(2), np.array([-2.0, 0.0, 1e-20, 3.7])
    found = traced(lambda program: program.assign({y: apply("pow", x, exponent)}), 2)([bases])[1]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, bases**exponent, rtol=1e-12)


def test_an_assignment_reads_the_old_values(traced):
    a, b = Workspace().slots(2)
    swapped = traced(lambda program: program.assign({a: b, b: a + 10.0}), 2)([[1.0] * 4, [2.0] * 4])
    assert swapped[:, 0].tolist() == [2, 11]


@pytest.mark.parametrize("written_out", [0, 10_000])
@pytest.mark.parametrize(("size", "density"), [(1, 1.0), (5, 0.0), (12, 0.2), (9, 1.0)])
def test_the_sparse_solver_agrees_with_numpy(traced, monkeypatch, size, density, written_out):
    monkeypatch.setattr(sparse, "MOST_WRITTEN_OUT", written_out)
    rng = np.random.default_rng(size)
    pattern = (rng.random((size, size)) < density) | np.eye(size, dtype=bool)
    matrices = pattern * rng.normal(size=(4, size, size)) - size * np.eye(size)
    entries, right = [tuple(each) for each in np.argwhere(pattern).tolist()], rng.normal(size=(size, 4))
    solver, space = sparse.SparseLU(size, entries), Workspace()
    vector, given_entries, factors = (
        space.array(size),
        space.array(len(entries)),
        space.array(len(solver.places)),
    )

    def trace(program):
        solver.factorise(program, factors, dict(zip(entries, given_entries, strict=True)))
        solver.solve(program, factors, vector, list(vector))

    found = traced(trace, space.size)(np.vstack([right, matrices[:, pattern].T]))[:size]
    assert pytest.approx(np.linalg.solve(-matrices, right.T[..., None])[..., 0], rel=1e-10) == found.T
