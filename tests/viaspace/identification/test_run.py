import inspect
import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.integrate import solve_ivp

import viaspace
from viaspace.identification import IdentifyOptions, Structure, StructureEnumerator, Term, run
from viaspace_models.eight_signals import eight_signals

QUICK = {"max_order": 1, "surrogates": 0, "workers": 1}


def types(candidate):
    return {term.type for term in candidate.structure.terms}


def chain(noise=0.01, **options):
    """x3' = 0.1 x2 - 0.2 x3."""
    return eight_signals(noise=noise, **options)[["time", "x2", "x3"]]


def assert_chain_found(result, tolerance=0.03):
    best = result.candidates("x3", "x2")[0]
    assert types(best) == {2, 3}
    np.testing.assert_allclose(best.k, [-0.2, 0.1], rtol=tolerance)


def test_a_record_that_is_no_whole_number_of_cycles_with_gaps():
    table = chain(cycles=2.6, points=70)
    table.loc[[3, 20, 21], "x2"] = np.nan
    assert_chain_found(viaspace.identify(table, **QUICK))


def test_logarithms_are_noticed_and_undone():
    table = chain()
    table[["x2", "x3"]] = np.log2(table[["x2", "x3"]] / 20)
    assert any("--unlog" in warning for warning in viaspace.identify(table, **QUICK).warnings)
    assert_chain_found(viaspace.identify(table, unlog=2, **QUICK))


def test_drift_and_damping_are_noticed_and_removed():
    table = chain()
    position = np.linspace(-1, 1, len(table))
    for name in ("x2", "x3"):
        mean = table[name].mean()
        table[name] = mean * (1 - 0.3 * position) + (table[name] - mean) * np.exp(-0.5 * position)
    assert any("--detrend" in warning for warning in viaspace.inspect_data(table).warnings)
    result = viaspace.identify(table, detrend=True, **QUICK)
    assert not result.warnings
    assert_chain_found(result)


def test_a_wandering_phase_is_noticed():
    table = chain()
    table["time"] += 4 * np.sin(table["time"] / 30)
    assert any("wandering phase" in warning for warning in viaspace.inspect_data(table).warnings)


def test_few_points_in_a_cycle_leave_large_structures_untestable():
    result = viaspace.identify(chain(points=24, cycles=6), period=35.9133, candidates=60, **QUICK)
    assert any("samples in a cycle" in warning for warning in result.warnings)
    for each in result.candidates("x3", "x2"):
        assert (str(each.verdict) == "untestable") == (each.structure.parameter_count == 4)


def test_two_sinusoids_cannot_be_told_apart():
    times, rng = np.arange(60.0), np.random.default_rng(0)
    waves = {
        name: 5 + np.sin(times / 3.3 + shift) + 0.05 * rng.standard_normal(60)
        for name, shift in (("a", 0), ("b", 1))
    }
    result = viaspace.identify(pd.DataFrame({"time": times, **waves}), max_order=1)
    assert not result.pairs["testable"].any()
    assert result.pairs["false_discovery"].isna().all()
    assert result.pairs["consistent"].max() > 10
    assert not result.pairs["accepted"].any()
    assert "cannot tell them apart" in result.describe()


def test_true_pairs_beat_their_surrogates_and_independent_ones_do_not():
    pairs = [("x2", "x1"), ("x7", "x8"), ("x2", "x8"), ("x7", "x5")]
    found = viaspace.identify(eight_signals(noise=0.03), pairs=pairs, max_order=1, surrogates=59).pairs
    assert (found["accepted"] > 0).tolist() == [True, True, False, False]
    assert (found["false_discovery"] < 0.05).tolist() == [True, True, False, False]


def test_a_far_better_driver_outdoes_one_that_fits():
    table = chain()
    table["blurred"] = table["x2"] * (1 + 0.15 * np.random.default_rng(1).standard_normal(len(table)))
    together = viaspace.identify(table, primary="x3", **QUICK)
    alone = viaspace.identify(table, primary="x3", driver="blurred", **QUICK)
    assert [str(r.candidates("x3", "blurred")[0].verdict) for r in (together, alone)] == [
        "outdone",
        "accepted",
    ]
    assert together.counts["x3"]["blurred"] == 0 < together.counts["x3"]["x2"]


def test_unusable_signals_are_left_out_and_those_with_most_harmonics_are_chosen():
    table = eight_signals(noise=0.02).assign(flat=1.0)
    result = viaspace.identify(table, max_signals=2, **QUICK)
    harmonics = result.rhythms.set_index("signal")["harmonics"]
    assert len(result.signals.names) == 2
    assert harmonics[result.signals.names].min() >= harmonics.drop(result.signals.names).max() > 1
    assert result.summary()["left_out"] == {"x6": "arrhythmic", "flat": "constant"}
    with pytest.raises(viaspace.UserError, match="constant: flat"):
        viaspace.identify(table, primary="flat", **QUICK)
    with pytest.raises(viaspace.UserError, match="no signal 'x9'"):
        viaspace.identify(table, primary="x9", **QUICK)


def chain_equation(**limits):
    candidates = viaspace.identify(chain(), candidates=60, **limits, **QUICK).candidates("x3", "x2")
    return next(each for each in candidates if types(each) == {2, 3}), candidates


def test_a_term_that_needs_the_other_sign_is_rejected_and_demoted():
    true, candidates = chain_equation(signs={3: "-"})
    assert str(true.verdict) == "out of range"
    assert true.rank > max(each.rank for each in candidates if each.accepted)


def test_a_range_constrains_the_fit():
    held = chain_equation(ranges={"k2": (-0.19, 0)}, settings={"identifier.background": False})[0]
    assert held.k[0] == pytest.approx(-0.19)
    # Over a cycle, removal balances production, so production follows: the true ratio is 2.
    assert held.k[1] == pytest.approx(0.095, rel=0.02)
    np.testing.assert_allclose(chain_equation(ranges={"k2": (-1, 0)})[0].k, chain_equation()[0].k, rtol=1e-4)


def test_every_fit_keeps_its_signs_and_ranges():
    table, limits = eight_signals(noise=0.03), {"signs": {2: "-"}, "ranges": {"K": (5.5, 30)}}
    candidates = viaspace.identify(table, pairs="x5:x4", candidates=60, **limits, **QUICK).candidates(
        "x5", "x4"
    )
    assert (types(candidates[0]), candidates[0].K[1]) == ({2, 11}, pytest.approx(5.5))  # the true K is 5
    for term in (term for each in candidates for term in each.summary()["terms"]):
        assert term["K"] is None or 5.5 - 1e-6 < term["K"] < 30 + 1e-6
        assert term["type"] != 2 or term["k"] <= 0


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"ranges": {"Km": (1, 2)}}, "'Km' is no parameter"),
        ({"signs": {20: "+"}}, "No term has the type 20"),
        ({"signs": {2: "+"}, "ranges": {"k2": (-2, -1)}}, "leave no value"),
    ],
)
def test_limits_that_cannot_hold_are_named(limits, message):
    with pytest.raises(viaspace.UserError, match=message):
        viaspace.identify(chain(), **limits, **QUICK)


def test_equivalent_structures_are_listed_once():
    candidates = viaspace.identify(chain(), candidates=60, **QUICK).candidates("x3", "x2")
    assert sum(types(each) in ({2, 10}, {2, 12}) for each in candidates) == 1
    assert sum(1 + len(each.twins) for each in candidates) == 60


class Exotic(StructureEnumerator):
    """Two or three terms from outside the published class."""

    name = "exotic"

    def structures(self, subject):
        terms = [Term("x"), Term("sqrt(x)"), Term("1"), Term("exp(-y/K)", "y"), Term("y^4/(K + y^4)", "y^4")]
        every = [Structure(each) for n in (2, 3) for each in itertools.combinations(terms, n)]
        return [each for each in every if any(term.is_driven for term in each.terms)]


def test_another_enumerator_works_with_the_default_identifier():
    def y(t):
        return np.exp(np.sin(t) + 0.4 * np.cos(2 * t))

    times, rng = np.arange(100) * 0.23, np.random.default_rng(0)
    x = solve_ivp(
        lambda t, x: 4 * np.exp(-y(t) / 0.8) - np.sqrt(x), (-60, 23), [1.0], t_eval=times, rtol=1e-8
    ).y[0]
    table = pd.DataFrame({"time": times, "a": x, "b": y(times)})
    table[["a", "b"]] *= 1 + 0.01 * rng.standard_normal((100, 2))
    best = viaspace.identify(table, enumerator=Exotic(), surrogates=19).best("a")
    assert [term.formula for term in best.structure.terms] == ["sqrt(x)", "exp(-y/K)"]
    np.testing.assert_allclose([*best.k, best.K[1]], [-1, 4, 0.8], rtol=0.05)


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    table = eight_signals(noise=0.03)[["time", "x2", "x3"]].rename(columns={"x2": "=<b>$x_$"})
    options = QUICK | {"surrogates": 5, "ranges": {"K": (0, np.inf)}}
    unbroken, fit = viaspace.identify(table, **options), run.PairTask.__call__

    def interrupted(task, row):
        if row[1] == 1:
            raise KeyboardInterrupt
        return fit(task, row)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "BLOCK", 1)
        patch.setattr(run.PairTask, "__call__", interrupted)
        viaspace.identify(table, out=tmp_path / "run", **options)
    monkeypatch.setattr(run, "BLOCK", 1)
    request = (tmp_path / "run" / "request.json").read_text()
    (tmp_path / "run" / "request.json").write_text(request.replace("3", "4"))
    with pytest.raises(viaspace.UserError, match="damaged"):
        viaspace.resume(tmp_path / "run", workers=1)
    (tmp_path / "run" / "request.json").write_text(request)
    viaspace.resume(tmp_path / "run", workers=1)
    xr.testing.assert_equal(viaspace.open_run(tmp_path / "run").dataset, unbroken.dataset)
    assert len(pd.read_csv(tmp_path / "run" / "accepted.csv")) == unbroken.pairs["accepted"].sum()
    assert "'=<b>" in (tmp_path / "run" / "counts.csv").read_text()
    assert "<b>$" not in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_a_large_request_projects_its_time(monkeypatch, caplog):
    monkeypatch.setattr(run, "LARGE", 6)
    with caplog.at_level("INFO", "viaspace"):
        viaspace.identify(eight_signals()[["time", "x1", "x2", "x3"]], **QUICK)
    assert "6 pairs: projected time" in caplog.text


def test_lotka_volterra_is_best_for_lynx_and_hare(shared):
    result = viaspace.identify(shared / "data" / "series" / "lynx_hare.csv", surrogates=0)
    for name in ("Lynx", "Hare"):
        assert [term.formula for term in result.best(name).structure.terms] == ["x", "x*y"]


def test_unrelated_noisy_signals_fit_but_are_not_accepted():
    times, rng = np.arange(48.0), np.random.default_rng(0)
    phases = 2 * np.pi * times / 24 + rng.uniform(0, 7, (2, 4, 1))
    shapes = 0.5 * np.cos(phases[0]) + 0.2 * np.cos(2 * phases[1])
    table = pd.DataFrame(np.exp(shapes + 0.22 * rng.standard_normal(shapes.shape)).T, columns=list("abcd"))
    options = {"max_order": 1, "workers": 1, "period": 24}
    assert viaspace.identify(table.assign(time=times), surrogates=0, **options).pairs["accepted"].any()
    result = viaspace.identify(table.assign(time=times), **options)
    assert not result.pairs["accepted"].any()
    assert result.tables()["accepted"].empty


def test_a_true_pair_among_many_gets_the_surrogates_that_it_needs():
    pairs = [("x2", "x1"), ("x2", "x8"), ("x7", "x5"), ("x1", "x7")]
    found = viaspace.identify(eight_signals(noise=0.03), pairs=pairs, max_order=1, surrogates=9).pairs
    assert (found["accepted"] > 0).tolist() == [True, False, False, False]  # 9 alone give 4 / 10 at best


@pytest.mark.parametrize("call", [viaspace.identify, viaspace.inspect_data, viaspace.tables.read_signals])
def test_the_keywords_are_the_declared_options(call):
    keywords = inspect.signature(call).parameters
    for name, field in IdentifyOptions.model_fields.items():
        if call is viaspace.identify or name in keywords:
            assert keywords[name].default == (None if field.default == {} else field.default)


def test_figures_are_drawn_into_given_axes():
    from matplotlib.figure import Figure

    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert viaspace.identify(chain(), primary="x3", **QUICK).figure(ax=left) is figure
    assert viaspace.inspect_data(chain()[["time", "x2"]]).figure(ax=right) is figure
    assert (len(left.lines), len(right.lines)) == (3, 1)


def test_where_chance_explains_a_pair_only_promising_structures_are_fitted():
    result = viaspace.identify(eight_signals(noise=0.03), pairs=["x2:x8", "x3:x2"], workers=1, surrogates=19)
    assert (result.pairs["screened_out"] > 0).tolist() == [True, False]
    assert all(np.isfinite(each.score) for each in result.candidates("x2", "x8"))
    assert "at least" in result.describe()
