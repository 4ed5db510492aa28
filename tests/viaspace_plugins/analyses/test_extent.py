import numpy as np
import pytest

import viaspace


def ellipsoid(dimension):
    """Its cost, and how far it reaches along each axis."""
    rng = np.random.default_rng(dimension)
    axes = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0] * np.geomspace(0.1, 1, dimension)
    inverse = np.linalg.inv(axes)
    return lambda points: ((points @ inverse.T) ** 2).sum(axis=1), np.linalg.norm(axes, axis=1)


def test_the_ends_of_an_ellipsoid_lie_beyond_its_sample(tmp_path, no_report):
    cost, reach = ellipsoid(6)
    bounds = [(-2, 2)] * 5 + [(-2, reach[5] / 2)]
    run = viaspace.explore(cost, bounds, 1.0, rel_error=0.2, vectorized=True, out=tmp_path / "run")
    found = viaspace.analyses.extent(run, "x6")
    assert found.table["reaches_bound"].tolist() == ["upper"]
    assert found.table["least"][0] == pytest.approx(-reach[5], rel=0.005)
    assert found.table["least_sampled"][0] > -0.99 * reach[5]
    assert viaspace.geometry(run).ranges["least"][5] == found.table["least"][0]


def test_a_cost_without_a_slope_is_pushed_too():
    cost, reach = ellipsoid(3)
    run = viaspace.explore(lambda p: cost(p) < 1, [(-1.2, 1.2)] * 3, 1.0, rel_error=0.2, vectorized=True)
    most = viaspace.analyses.extent(run).table["most"]
    assert (most <= reach).all()
    assert most.to_numpy() == pytest.approx(reach, rel=0.02)


def test_a_spent_budget_is_named():
    run = viaspace.explore(ellipsoid(3)[0], [(-2, 2)] * 3, 1.0, rel_error=0.2, vectorized=True)
    assert "did not settle for x1, x2, x3" in viaspace.analyses.extent(run, budget=10).warnings[0]
