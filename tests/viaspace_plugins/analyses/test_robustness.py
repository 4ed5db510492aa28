import numpy as np
import pytest
from scipy.stats import norm

import viaspace
from viaspace.analyses import findings

HALF_WIDTH = 0.05
BOUNDS = {"tight": (-0.2, 0.2), "loose": (0, 0.1)}


def slab(points):
    return np.abs(points[..., 0]) / HALF_WIDTH


def expected_steps(starts, sigma, most=10_000):
    """E min(T, most) for a Gaussian walk in the slab, from its transition kernel on a fine grid."""
    edges = np.linspace(-HALF_WIDTH, HALF_WIDTH, 301)

    def kernel(origins):
        return np.diff(norm.cdf(edges, origins[:, None], sigma), axis=1)

    staying = kernel((edges[1:] + edges[:-1]) / 2)
    later = np.eye(len(staying)) - np.linalg.matrix_power(staying, most - 1)
    return 1 + kernel(starts) @ np.linalg.solve(np.eye(len(staying)) - staying, later.sum(axis=1))


@pytest.fixture(scope="module")
def result(measured):
    return measured(slab, BOUNDS)


@pytest.mark.parametrize(("sigma", "most"), [(0.01, 2000), (0.03, 2000), (0.01, 15)])
def test_exit_times_from_a_slab_match_theory(result, sigma, most):
    found = viaspace.robustness(result, points=300, walks=20, sigma=sigma, max_steps=most)
    theory = expected_steps(found.points[:, 0], sigma, most)
    residuals = found.point_steps - theory
    assert abs(residuals.mean()) < 3.5 * residuals.std() / np.sqrt(300)
    everywhere = expected_steps(np.linspace(-HALF_WIDTH, HALF_WIDTH, 401), sigma, most).mean()
    assert abs(found.mean_steps - everywhere) < 3.5 * found.mean_steps_error
    assert (found.censored_share > 0.3) == (most == 15) == ("at least" in found.answer())


def test_the_box_ends_a_walk_only_if_asked(result):
    reflected, ended = (viaspace.robustness(result, walls=walls) for walls in ("reflect", "exit"))
    assert ended.mean_steps < 0.7 * reflected.mean_steps


def test_margins_find_the_limiting_parameter(result):
    found = viaspace.robustness(result, walks=1)
    x = found.points[:, 0]
    exact = np.column_stack([HALF_WIDTH + x, HALF_WIDTH - x])
    np.testing.assert_allclose(found.margins[:, 0], exact, atol=0.003)
    assert np.isinf(found.margins[:, 1]).all()
    assert found.limits[["parameter", "limiting_share"]].values.tolist() == [
        ["tight", pytest.approx(1)],
        ["loose", 0],
    ]


def test_the_most_robust_points_lie_in_the_middle(result):
    ordered = viaspace.robustness(result, walks=50).most_robust["tight"].abs()
    assert ordered.head(10).mean() < HALF_WIDTH / 2 < ordered.tail(10).min()


def test_oversampling_a_rare_class_leaves_the_mean_unbiased(measured):
    def cost(points):  # a wide bar that needs no x2, and a thin one beyond 0.9 that does
        x, y = points[..., 0], points[..., 1]
        return np.where((x < 0.3) | ((np.abs(x - 0.9) < 0.01) & (y > 0.001)), 0.0, 2.0)

    result = measured(cost, [(0, 1), (0, 1)])
    options = {"points": 100, "walks": 5, "sigma": 0.02, "margins": False}
    split = viaspace.robustness(result, settings={"parts.y": "x2"}, **options)
    plain = viaspace.robustness(result, **options | {"points": 400})
    assert split.by_class["points"].min() > 25  # it holds 6% of the region
    assert abs(split.mean_steps - plain.mean_steps) < 3.5 * np.hypot(
        split.mean_steps_error, plain.mean_steps_error
    )
    assert split.tests["p"].item() < 1e-10


def test_an_interrupted_analysis_goes_on_from_its_journal(measured, tmp_path):
    calls, limit = [], [np.inf]

    def cost(points):
        calls.append(len(points))
        if sum(calls) > limit[0]:
            raise KeyboardInterrupt
        return slab(points)

    result = measured(cost, BOUNDS, out=tmp_path / "run")
    unbroken = viaspace.robustness(measured(slab, BOUNDS), points=20)
    calls.clear()
    limit[0] = unbroken.evaluations // 2
    with pytest.raises(KeyboardInterrupt):
        viaspace.robustness(result, points=20)
    done, limit[0] = sum(calls[:-1]), np.inf
    calls.clear()
    viaspace.robustness(result, points=20)
    assert sum(calls) == unbroken.evaluations - done
    np.testing.assert_array_equal(findings(tmp_path / "run")["robustness"].steps, unbroken.steps)
    with pytest.raises(viaspace.UserError, match="cost="):
        viaspace.robustness(tmp_path / "run")
    with pytest.raises(viaspace.UserError, match="other costs"):
        viaspace.robustness(tmp_path / "run", cost=lambda point: 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigmas": 1}, "Did you mean 'sigma'"),
        ({"sigma": 0}, "greater than 0"),
        ({"settings": {"cost.threshold": 2}}, "cannot change"),
        ({"settings": {"analyses.robustnes.walks": 2}}, "Did you mean 'robustness'"),
        ({"points": 100_000, "walks": 100}, "fewer points or walks"),
    ],
)
def test_mistakes_are_named(result, options, message):
    with pytest.raises(viaspace.UserError, match=message):
        viaspace.robustness(result, **options)


def test_a_failure_is_not_taken_for_the_edge(measured):
    """The slab ends at a high cost on one side, and at failures on the other."""
    result = measured(lambda p: np.where(p[..., 0] > HALF_WIDTH, np.nan, slab(p)), BOUNDS)
    found = viaspace.robustness(result, points=200)
    assert found.failed_share == pytest.approx(0.5, abs=3.5 * 0.5 / np.sqrt(200))
    assert "at least" in found.answer() and "where the simulation failed" in found.answer()
    tight = found.limits.set_index("parameter").loc["tight"]
    assert tight["failed_share"] == pytest.approx((found.points[:, 0] > 0).mean(), abs=0.05)
    assert tight["limiting_share"] == pytest.approx(1 - tight["failed_share"])


def test_a_row_of_the_most_robust_points_is_a_point_of_the_study(sources):
    result = viaspace.run(sources)
    best = viaspace.robustness(result, points=5, walks=2, sigma=0.2).most_robust.iloc[0]
    assert result.study.cost(best) == pytest.approx(2 - best["a"] - best["b"], abs=1e-4)
