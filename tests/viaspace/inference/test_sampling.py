import math

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import viaspace

QUICK = {"explore.rel_error": 0.1}


def log_evidence(line, columns, widths):
    """Of a linear model whose ranges hold all of its likelihood."""
    design = line.design[:, columns]
    squares = np.linalg.lstsq(design, line.values)[1][0]
    spread = np.linalg.slogdet(2 * np.pi * line.sigma**2 * np.linalg.inv(design.T @ design))[1]
    deviance = squares / line.sigma**2 + len(design) * np.log(2 * np.pi * line.sigma**2)
    return (spread - deviance) / 2 - np.log(widths).sum()


@pytest.fixture(scope="module")
def sampled(tmp_path_factory, make_study, line, inline):
    folder = tmp_path_factory.mktemp("posterior")
    study = make_study(folder, line.model, line.table, line.ranges, noise=line.sigma)
    return viaspace.posterior(study, seed=1, out=folder / "run")


def test_a_line_has_the_posterior_and_the_evidence_of_linear_regression(sampled, line):
    assert (
        abs(sampled.log_evidence - log_evidence(line, [0, 1], [6, 3])) < 4 * sampled.log_evidence_error + 0.01
    )
    spreads, table = np.sqrt(np.diag(line.covariance)), sampled.table
    assert len(sampled.samples) >= 1000
    assert ((table["median"] - line.best) / spreads).to_numpy() == pytest.approx(0, abs=0.2)
    assert ((table["high"] - table["low"]) / spreads).to_numpy() == pytest.approx(2 * 1.96, rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_an_evidence_beyond_the_range_of_numbers_is_stored_and_used(study_of, line, tmp_path, unit):
    """A few hundred precise measurements give such an evidence too."""
    table = {"time": line.times, "z": line.values * unit}
    model = f"{line.model}; z := {unit} * y"
    study = study_of(model, table, line.ranges, QUICK, noise=line.sigma * unit)
    folder = viaspace.posterior(study, seed=1, out=tmp_path / "run").folder
    wanted = log_evidence(line, [0, 1], [6, 3]) - len(line.times) * math.log(unit)
    assert abs(wanted) > 750
    assert viaspace.resume(folder).log_evidence == pytest.approx(wanted, abs=0.3)
    assert len(viaspace.suggest(folder, 1).experiments) == 1
    assert viaspace.bands(folder, points=50).describe()
    assert f"{wanted:.0f}"[:3] in viaspace.report(folder).read_text("utf-8")


def test_its_folder_holds_the_samples_in_the_groups_of_arviz(sampled, line):
    with xr.open_datatree(sampled.folder / "posterior.nc", engine="h5netcdf") as tree:
        assert tree["posterior"]["b"].dims == ("chain", "draw")
        first = [float(tree["posterior"][name][0, 0]) for name in "ab"]
        stated = float(tree["sample_stats"]["total_log_likelihood"][0, 0])
    assert stated == pytest.approx(
        stats.norm.logpdf(line.values, line.design @ first, line.sigma).sum(), abs=0.01
    )
    assert viaspace.open_run(sampled.folder).summary() == sampled.summary()
    assert "posterior samples" in viaspace.report(sampled.folder).read_text()


def test_bands_are_those_of_the_posterior_whichever_run_is_given(sampled, study_of, line):
    study = study_of(line.model, line.table, line.ranges, QUICK, noise=line.sigma)
    expected = 2 * 1.645 * math.sqrt(line.design[-1] @ line.covariance @ line.design[-1])
    for run in (sampled, viaspace.run(study, settings={"explore.budget": 5000})):
        final = viaspace.bands(run, points=1000, times=2).final.iloc[0]
        assert final["95%"] - final["5%"] == pytest.approx(expected, rel=0.12)


def test_a_normal_prior_is_conjugate(study_of, line, tmp_path, no_report):
    ranges = {
        "a": {"range": [-2, 4], "scale": "linear", "prior": {"mean": 1.2, "sd": 0.05}},
        "b": {"range": [0.01, 2], "prior": {"mean": 0.5, "sd": 0.1}},
    }
    means, variances = np.array([1.2, 0.5]), np.diag([0.05, 0.1]) ** 2
    marginal = line.design @ variances @ line.design.T + line.sigma**2 * np.eye(len(line.times))
    best = viaspace.fit(
        study_of(line.model, line.table, ranges, noise=line.sigma), profiles=False, out=tmp_path / "fit"
    )
    found = viaspace.posterior(tmp_path / "fit", settings={"explore.points": 1500})
    assert len(found.samples) == 1500
    expected = stats.multivariate_normal.logpdf(line.values, line.design @ means, marginal)
    assert abs(found.log_evidence - expected) < 4 * found.log_evidence_error + 0.01
    centre = means + variances @ line.design.T @ np.linalg.solve(marginal, line.values - line.design @ means)
    assert found.samples.mean().to_numpy() == pytest.approx(centre, abs=0.006)
    assert viaspace.bands(tmp_path / "fit", times=2).settings["posterior"]
    assert viaspace.open_run(tmp_path / "fit/posterior").log_evidence == pytest.approx(expected, abs=0.2)
    assert best.values.to_numpy() == pytest.approx(line.best, abs=1e-3)


def test_knock_outs_are_ranked_by_their_evidence(study_of, line, tmp_path, no_report):
    """The data have no curvature, so the model without it wins, though it fits a little worse."""
    model, curved = "y' = b + 2*c*time; y = a; a = 1; b = 1; c = 0", line.ranges | {"c": (-1, 1)}
    study = study_of(model, line.table, curved, QUICK, noise=line.sigma)
    found = viaspace.compare(
        study,
        structures={"use": "knockouts", "optional": ["b", "c"], "most_removed": 1},
        out=tmp_path / "run",
    )
    best, full, worst = found.summary()["structures"]
    assert [len(each["ranges"]) for each in (best, full, worst)] == [2, 3, 2]
    assert set(best["ranges"]) == {"a", "b"}
    assert (
        abs(best["log_evidence"] - log_evidence(line, [0, 1], [6, 3])) < 4 * best["log_evidence_error"] + 0.01
    )
    assert best["bic"] == pytest.approx(line.deviance + 2 * math.log(12), abs=0.01)
    assert full["aic"] == pytest.approx(full["best_fit"] + 2 * 3)
    assert best["probability"] == pytest.approx(
        1 / (1 + math.exp(full["log_evidence"] - best["log_evidence"]))
    )
    assert (worst["ending"], worst["fraction"]) == ("nothing viable", 0)
    assert "highest evidence" in found.page(viaspace.runs.RunFolder(tmp_path / "run")).answer
    latest = viaspace.suggest(tmp_path / "run", 1, times=[1, 2.5, 12]).experiments
    assert latest["time"].tolist() == [12]


def test_the_next_measurement_of_a_line_is_that_of_optimal_design(sampled, line, no_report):
    times, covariance = np.array([0, 2.5, 5, 8]), line.covariance
    found = viaspace.suggest(sampled, 2, times=times.tolist()).experiments
    for time, information in zip(found["time"], found["information"], strict=True):
        rows = np.column_stack([np.ones(4), times])
        gains = np.log1p(np.einsum("ij,jk,ik->i", rows, covariance, rows) / line.sigma**2) / 2
        assert information == pytest.approx(gains[times == time][0], abs=0.06)
        row = np.array([1, time])
        covariance = np.linalg.inv(np.linalg.inv(covariance) + np.outer(row, row) / line.sigma**2)
    assert found["time"][0] == 8
    about_start = viaspace.suggest(sampled, 1, times=[0, 3.7, 5], prediction="a", absolute_noise=0.01)
    assert about_start.experiments["time"].tolist() == [0]
