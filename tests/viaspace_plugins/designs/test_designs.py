import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

import viaspace
from viaspace.plugins import build
from viaspace.studies import Box, Parameter, Setup


def setup_of(dimension):
    return Setup(
        None, Box({f"x{n}": Parameter(range=(0, 1), scale="linear") for n in range(1, dimension + 1)})
    )


def draw(design, runs, dimension, seed=0):
    return build("design", design).draw(runs, setup_of(dimension), np.random.default_rng(seed))


@given(
    st.sampled_from(["sobol", "latin-hypercube"]), st.integers(2, 7), st.integers(1, 6), st.integers(0, 99)
)
def test_space_filling_designs_have_one_run_in_each_slice(design, power, dimension, seed):
    runs = 2**power
    slices = np.sort((draw(design, runs, dimension, seed) * runs).astype(int), axis=0)
    assert (slices == np.arange(runs)[:, None]).all()


def test_ombr_is_orthogonal_and_covers_better_than_random_levels():
    cube = draw("ombr", 1024, 9)
    levels = np.rint(cube * 7).astype(int)
    assert len(np.unique(levels, axis=0)) == 1024
    for first, second in itertools.combinations(levels.T, 2):
        assert (np.bincount(8 * first + second) == 16).all()
    random = [qmc.discrepancy((7 * draw("random-levels", 1024, 9, seed) + 0.5) / 8) for seed in range(3)]
    assert qmc.discrepancy((levels + 0.5) / 8) < min(random)


def test_two_level_ombr_finds_the_half_fraction_of_highest_resolution():
    signs = 2 * draw({"use": "ombr", "levels": 2}, 16, 5) - 1
    assert abs(signs.prod(axis=1).sum()) == 16


@pytest.mark.parametrize(("design", "runs"), [("factorial", 70), ({"use": "ombr", "levels": 4}, 128)])
def test_a_full_factorial(design, runs):
    assert sorted(map(tuple, draw(design, runs, 3) * 3)) == list(itertools.product(range(4), repeat=3))


@pytest.mark.parametrize(
    ("design", "message"), [("ombr", "Set sweep.runs to 128"), ("factorial", "has 512 runs")]
)
def test_an_impossible_size_names_the_remedy(design, message):
    with pytest.raises(viaspace.UserError, match=message):
        draw(design, 100, 9)


def test_viable_points_come_from_an_exploration(tmp_path):
    viaspace.explore(
        lambda x: x[0] + x[1], [(0, 1), (0, 1)], 0.5, rel_error=0.2, seed=1, out=tmp_path / "run"
    )
    design = {"use": "viable", "run": str(tmp_path / "run")}
    cube = draw(design, 20, 2)
    assert len(np.unique(cube, axis=0)) == 20
    assert (cube.sum(axis=1) < 0.5).all()
    with pytest.raises(viaspace.UserError, match="Sweep the study that was explored"):
        draw(design, 20, 3)
