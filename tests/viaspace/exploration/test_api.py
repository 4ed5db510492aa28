import math

import numpy as np
import pytest

import viaspace
from viaspace import UserError
from viaspace.exploration import ExploreSettings

PLAIN = {"sampler": {"use": "uniform", "points": 200}, "estimator": "uniform"}
BOUNDS = {"x": (-2, 2), "y": (-2, 2)}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("viaspace.runs.storage.write_page", lambda folder, result: None)


class Disc:
    __name__ = "disc"

    def __init__(self, interrupt_at=None, stretch=1):
        self.calls, self.interrupt_at, self.stretch = 0, interrupt_at, stretch

    def __call__(self, point):
        self.calls += 1
        if self.calls == self.interrupt_at:
            raise KeyboardInterrupt
        return self.stretch * (point @ point)


def explore(cost, **options):
    return viaspace.explore(cost, BOUNDS, 1, **PLAIN | options)


def same(one, other):
    return (one.volume, one.evaluations) == (other.volume, other.evaluations) and one.points.equals(
        other.points
    )


def test_the_volume_and_the_count_of_calls_and_nothing_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = explore(cost := Disc())
    assert abs(result.volume - math.pi) < 3 * result.volume_error
    assert result.evaluations == cost.calls
    assert (np.hypot(result.points["x"], result.points["y"]) < 1).all()
    assert not list(tmp_path.iterdir())


def test_workers_change_nothing():
    assert same(explore(lambda p: p @ p, workers=2, seed=5), explore(Disc(), seed=5))


def test_ctrl_c_loses_only_the_batch_in_flight(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        explore(Disc(interrupt_at=900), out=tmp_path / "run")
    resumed, unbroken = explore(cost := Disc(), out=tmp_path / "run"), explore(Disc())
    assert same(resumed, unbroken)
    assert cost.calls < unbroken.evaluations - 700
    assert same(viaspace.open_run(tmp_path / "run"), unbroken)


def test_a_finished_run_goes_on_to_a_smaller_error_but_only_with_its_own_function(tmp_path):
    explore(Disc(), out=tmp_path / "run")
    with pytest.raises(UserError, match="exists already"):
        explore(Disc(), out=tmp_path / "run")
    with pytest.raises(UserError, match="other costs"):
        explore(Disc(stretch=2), out=tmp_path / "run", rel_error=0.03)
    assert same(explore(Disc(), out=tmp_path / "run", rel_error=0.03), explore(Disc(), rel_error=0.03))


def test_short_wall_times_add_up_to_the_unbroken_run(tmp_path):
    endings = []
    while "converged" not in endings:
        endings.append(
            (result := explore(Disc(), out=tmp_path / "run", wall_time=1e-6, rel_error=0.1)).ending
        )
    assert endings[0] == "wall time"
    assert same(result, explore(Disc(), rel_error=0.1))


def test_a_journal_that_cannot_be_replayed_still_counts(tmp_path, caplog):
    with pytest.raises(KeyboardInterrupt):
        explore(Disc(interrupt_at=900), out=tmp_path / "run")
    result = explore(cost := Disc(), start=[0, 0], out=tmp_path / "run")
    assert "stored evaluations" in caplog.text
    assert result.evaluations > cost.calls + 700
    assert abs(result.volume - math.pi) < 3 * result.volume_error


def test_an_empty_box_gets_a_bound_and_a_short_budget_no_volume():
    empty = explore(lambda point: 2.0)
    assert (empty.volume, empty.ending) == (0, "nothing viable")
    assert empty.fraction_bound == pytest.approx(1e-3, rel=0.01)
    short = explore(Disc(), budget=10)
    assert math.isnan(short.volume)
    assert "budget" in short.answer()


def test_a_batch_size_fills_a_cluster():
    sizes = []
    explore(
        lambda rows: sizes.append(len(rows)) or (rows**2).sum(axis=1),
        vectorized=True,
        batch_size=3000,
        sampler="chains",
    )
    assert max(sizes) == 3000


@pytest.mark.parametrize(
    ("given", "seconds"), [("90 min", 5400), ("1.5h", 5400), ("1-00:00:30", 86_430), (7, 7)]
)
def test_wall_times_as_people_write_them(given, seconds):
    assert ExploreSettings.parse({"wall_time": given}).wall_time == seconds


def test_the_same_seed_gives_the_same_result_on_dask(monkeypatch):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster:
        on_dask = explore(lambda p: p @ p, executor=cluster.scheduler_address, seed=2)
    assert same(on_dask, explore(Disc(), seed=2))
