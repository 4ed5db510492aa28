"""Races whose fractions are known exactly.

X_i grows at the rate k_i, which is uniform on [-1, 1], and must end within its width of 0. So each reaction
that stays multiplies the viable fraction by its width.
"""

import json
import math
import shutil

import numpy as np
import pytest

import viaspace
from viaspace.analyses import Structure, without
from viaspace.driver import Driver
from viaspace.workflows.racing import levels
from viaspace.workflows.racing.running import BY_DRAWS

pytestmark = pytest.mark.usefixtures("inline")


def slabs(widths, **compare):
    numbers = range(len(widths))
    return {
        "model": "\n".join(f"r{n}: -> X{n}; k{n}; X{n} = 0; k{n} = 0.9" for n in numbers),
        "parameters": {"k*": {"range": [-1, 1], "scale": "linear"}},
        "cost": {
            "use": "features",
            "until": 1,
            "features": [
                {"feature": "final", "variable": f"X{n}", "range": [-w, w]} for n, w in enumerate(widths)
            ],
        },
        "explore": {"rel_error": 0.1},
        "analyses": {"rule": {"share": 0}, "compare": {"best": 1, "draws": 200} | compare},
    }


def exact(name, widths):
    removed = name.replace(",", "").split()
    return math.prod(each for n, each in enumerate(widths) if not {f"r{n}", f"k{n}"} & set(removed))


def misfits(race, widths):
    table = race.table[race.fractions > 0]
    return (
        (table["fraction"] - [exact(name, widths) for name in table["name"]]) / table["fraction_error"]
    ).abs()


@pytest.fixture(scope="module", autouse=True)
def few_walkers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(levels, "FEWEST_WALKERS", 512)
        yield


WIDTHS = [0.02, 0.05, 0.1, 0.3, 0.6, 0.9, 0.2]
OPTIONAL = ["r0", "r1", "k2", "r3", "r4", "r5"]


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    return viaspace.compare(
        slabs(WIDTHS), optional=OPTIONAL, seed=1, out=tmp_path_factory.mktemp("race") / "run"
    )


def test_all_above_the_floor_are_measured_and_the_others_bounded(race):
    truth, table = np.array([exact(name, WIDTHS) for name in race.names]), race.table
    assert len(table) == 64 and race.is_measured[truth >= 0.002].all()
    assert (table["fraction_error"] <= 0.15 * table["fraction"])[race.is_measured].all()
    assert misfits(race, WIDTHS)[race.is_measured[race.fractions > 0]].max() < 4
    assert (~race.is_measured).sum() > 15 and (table["fraction_bound"] > truth)[~race.is_measured].all()
    assert truth[0] >= 0.18 and race.smallest["name"].iloc[0] == "without r0, r1, k2, r3, r4, r5"
    assert race.agreement["checked"] > 100 and race.agreement["differing"] == 0


def test_the_folder_holds_the_result_and_the_runs_of_the_best(race):
    summary = viaspace.open_run(race.folder).summary()
    assert summary["answer"] == race.answer() and len(summary["structures"]) == 64
    first, *_, last = summary["structures"]
    assert viaspace.open_run(f"{race.folder}/{first['run']}").name == first["name"]
    assert last["ending"] == "dropped" and last["run"] is None and last["fraction_bound"] > 0
    assert first["volume"] == pytest.approx(first["fraction"] * 2 ** len(first["ranges"]))


def test_any_other_structure_gets_its_run_on_demand(race, cli, tmp_path):
    done = cli("structure", race.folder, "without r1 r0", "--explore", "--workers", 1, "--json")
    result = json.loads(done.stdout)
    assert abs(result["fraction"] - exact("r0 r1", WIDTHS)) < 4 * result["fraction_error"]
    study = viaspace.structure(race, "without r0", out=tmp_path / "one")
    assert "r0" not in viaspace.load_study(tmp_path / "one/study.toml").model.reactions
    assert (study.costs(study.table["explore"]["start"]) < 1).all()
    with pytest.raises(viaspace.UserError, match="Did you mean 'without r0'"):
        viaspace.structure(race, "withot r0")


@pytest.fixture
def short_walk(monkeypatch):
    """For tests that rest on no rough fraction."""
    for name, value in (("FEWEST_WALKERS", 40), ("LEVEL_SWEEPS", 4), ("COUNTING_SWEEPS", 4)):
        monkeypatch.setattr(levels, name, value)


def interrupt(monkeypatch, batches, call, *arguments, **options):
    """Stop a call once it has evaluated so many batches that no journal held."""
    evaluate, left = Driver._evaluate, iter(range(batches - 1, -1, -1))

    def interrupted(driver, rows, result, missing):
        evaluate(driver, rows, result, missing)
        if missing and not next(left):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Driver, "_evaluate", interrupted)
        call(*arguments, **options)


def test_a_race_that_is_interrupted_in_any_stage_resumes_to_the_same_result(
    tmp_path, monkeypatch, no_report, short_walk
):
    study, run, stages = slabs([0.02, 0.05, 0.1], race=True), tmp_path / "run", set()
    whole = viaspace.compare(study, optional=["r0", "r1"], seed=1)
    interrupt(monkeypatch, 1, viaspace.compare, study, optional=["r0", "r1"], seed=1, out=run)
    while not (run / "runs").exists():
        stages |= {each.stem.partition("-")[0] for each in run.glob("stages/*.sqlite")}
        interrupt(monkeypatch, 3, viaspace.resume, run)
    assert stages >= {"survey", "level", "count", "fresh"}
    assert viaspace.resume(run).table.equals(whole.table) and not (run / "stages").exists()


@pytest.mark.parametrize(("is_raced", "calls"), [(True, 1), (True, 4), (False, 2)])
def test_a_notebooks_function_is_given_again_and_checked(
    tmp_path, monkeypatch, no_report, short_walk, is_raced, calls
):
    def cost(run):
        return abs(run["k1"]) / 0.5

    study, run = slabs([1, 1], race=is_raced) | {"cost": cost}, tmp_path / "run"
    study["explore"] |= BY_DRAWS
    interrupt(monkeypatch, calls, viaspace.compare, study, optional=["r0"], seed=1, out=run)
    with pytest.raises(viaspace.UserError, match="is in no file"):
        viaspace.resume(run)
    with pytest.raises(viaspace.UserError, match="gave other costs"):
        viaspace.resume(run, settings={"cost.function": lambda run: cost(run) / 2})
    table = viaspace.resume(run, settings={"cost.function": cost}).table
    assert len(table) == 2 and (abs(table["fraction"] - 0.5) < 4 * table["fraction_error"]).all()


def test_a_race_whose_study_was_edited_is_not_resumed(race, tmp_path):
    folder = shutil.copytree(race.folder, tmp_path / "run")
    (folder / "study.toml").write_text((folder / "study.toml").read_text().replace("0.02", "0.03"))
    with pytest.raises(viaspace.UserError, match=r"was changed .* `viaspace compare"):
        viaspace.resume(folder, settings={"explore.rel_error": 0.05})


def test_a_cluster_gives_the_same_race(short_walk):
    distributed = pytest.importorskip("distributed")
    study = slabs([0.3, 0.5], race=True)
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        remote = viaspace.compare(study, optional=["r0"], executor=cluster.scheduler_address)
    assert remote.table.equals(viaspace.compare(study, optional=["r0"]).table)


def test_a_region_that_only_the_own_values_show_gets_a_run():
    """The cost has no slope, so no walker finds the narrow slab."""
    study = slabs([1, 1], race=True) | {"cost": lambda run: abs(run["k1"] - 0.9) < 1e-5}
    race = viaspace.compare(study, optional=["r0"], seed=1)
    assert all(abs(row.fraction - 1e-5) < 4 * row.fraction_error for row in race.table[:1].itertuples())
    assert "work at the model's own values" in race.warnings[0]


def test_fractions_far_below_any_draws_are_ranked_too():
    """The best is 5 times as large as the next, and 250 times as large as the last."""
    widths = [0.2, 0.02, 0.001, 0.001]
    race = viaspace.compare(slabs(widths, race=True), optional=["r0", "r1"], seed=2)
    assert race.names == ["without r0, r1", "without r1", "without r0", "full model"]
    assert race.is_measured[0] and not race.tally[1].any() and misfits(race, widths).max() < 4


def test_with_priors_a_fraction_is_a_probability(short_walk):
    study = slabs([0.1, 0.5], race=True)
    study["parameters"]["k0"] = {"range": [-1, 1], "scale": "linear", "prior": {"mean": 0, "sd": 0.1}}
    table = viaspace.compare(study, optional=["r1"], seed=1).table
    assert (abs(table["fraction"] - [0.6827, 0.6827 / 2]) < 4 * table["fraction_error"]).all()


class OneByOne(viaspace.StructureEnumerator):
    name, subject = "one-by-one", "model"

    def structures(self, subject):
        for removed in (("r0",), ("r1",), ("r0", "r1")):
            yield Structure(" ".join(removed), without(subject, removed), removed)


def test_structures_with_models_of_their_own_are_raced(short_walk):
    widths = [0.3, 0.05, 0.5]
    race = viaspace.compare(slabs(widths, race=True), structures=OneByOne(), seed=1)
    assert race.names == ["r0 r1", "r1", "r0"] and misfits(race, widths).max() < 4


def test_a_behaviour_that_none_shows_gets_its_bound(tmp_path):
    study = slabs([0.5] * 3, race=True)
    study["cost"]["features"][2]["range"] = [2, 3]
    race = viaspace.compare(study, optional=["r0", "r1"], out=tmp_path / "run")
    assert f"any one is below {1 - 0.05 ** (1 / 200):.2g}" in race.describe()
    assert race.evaluations < 500_000 and not race.runs
    assert viaspace.open_run(tmp_path / "run").summary()["structures"][0]["fraction"] == 0


def test_structures_that_cannot_be_simulated_are_pointed_out(short_walk):
    study = slabs([0.5, 0.5], race=True, draws=100)
    study["model"] += "\n-> Y; 1 / d; Y = 0; d = 1"
    (warning,) = viaspace.compare(study, optional=["d"]).warnings
    assert "not known: 'without d'" in warning


def test_a_simulator_that_misjudges_is_replaced(monkeypatch, caplog, short_walk):
    from viaspace_plugins.simulators.vector.model import VectorModel

    evaluate = VectorModel.evaluate
    monkeypatch.setattr(
        VectorModel, "evaluate", lambda self, values, *a, **k: evaluate(self, values / 2, *a, **k)
    )
    race = viaspace.compare(slabs([0.2, 0.4], race=True), optional=["r0"], seed=1)
    assert race.simulator == "roadrunner" and misfits(race, [0.2, 0.4]).max() < 4
    assert caplog.text.count("Starting again") == 2
