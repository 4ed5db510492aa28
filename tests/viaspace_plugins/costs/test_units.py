"""No verdict depends on the unit of concentration, S, or on that of time, T."""

from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import viaspace
from viaspace import dynamics
from viaspace.model import Simulator
from viaspace.plugins import build, installed

# The parameters a and b have no unit.
PATHWAY = """
K -> Kp; a*ligand*K/({S}*{T})
Kp -> K; b*Kp/{T} + 5*E*Kp/({S}*{T})
-> E; (Kp - 0.3*E)/{T}
K = {S}; Kp = 0; E = 0; ligand = {S}
"""
BRUSSELATOR = """
X' = (a*{S} - (3*b + 1)*X + X^2*Y/{S}^2)/{T}
Y' = (3*b*X - X^2*Y/{S}^2)/{T}
X = 2*{S}; Y = 0
"""
SWITCH = """
-> x; {S}*(0.001 + 2*a*x^2/({S}^2 + x^2))/{T}
x -> ; b*x/{T}
x = 0
"""
GATED = """
-> x; {S}*(0.02 + 2.5*a*gate)/{T}
x -> ; b*x/{T}
gate' = (x^2/({S}^2 + x^2) - gate)/{T}
x = 0; gate = 0
"""
PULSE = """
-> x; a*{S}*piecewise(1, time > 50*{T} && time < 51*{T}, 0.1)/{T}
x -> ; b*x/{T}
x = 0
"""
TIMES, BLOTS = np.array([0.25, 0.5, 1, 3, 10]), np.array([0.2, 0.27, 0.27, 0.19, 0.17])


def features(variable, until, ranges, **more):
    listed = [{"feature": name, "variable": variable, "range": bounds} for name, bounds in ranges.items()]
    return {"use": "features", "until": until, "features": listed} | more


COSTS = {
    "period": lambda S, T: (BRUSSELATOR, {"use": "period", "variable": "X", "range": [5 * T, 14 * T]}),
    "time-course": lambda S, T: (PATHWAY, {"use": "time-course", "tolerance": 0.2}),
    "time-course of a pulse": lambda S, T: (PULSE, {"use": "time-course", "until": 60 * T, "tolerance": 0.3}),
    "steady-state": lambda S, T: (PATHWAY, {"use": "steady-state", "ranges": {"Kp": [0, 0.18 * S]}}),
    "steady-state or ringing": lambda S, T: (BRUSSELATOR, {"use": "steady-state"}),
    "steady-state after a pulse": lambda S, T: (
        PULSE,
        {"use": "steady-state", "ranges": {"x": [0.1 * S, np.inf]}},
    ),
    "bistability": lambda S, T: (SWITCH, {"use": "bistability"}),
    "bistability with a gate": lambda S, T: (GATED, {"use": "bistability", "variable": "x"}),
    "features": lambda S, T: (
        PATHWAY,
        features("Kp", 30 * T, {"peak": [0.25 * S, np.inf], "peak-time": [0, 2 * T], "adaptation": [0.2, 1]}),
    ),
    "features after rest": lambda S, T: (
        PATHWAY,
        features("Kp", 30 * T, {"amplitude": [0, 0.17 * S]}, preequilibrate={"ligand": 0.1 * S}),
    ),
    "features of a pulse": lambda S, T: (PULSE, features("x", 60 * T, {"peak": [0.7 * S, 9 * S]})),
    "data": lambda S, T: (PATHWAY, {"use": "data", "file": "blots.csv", "noise": 0.05 * S, "starts": 1}),
    "petab": lambda S, T: (PATHWAY, {"use": "petab", "problem": "problem.yaml", "starts": 1}),
    "all-of": lambda S, T: (
        PATHWAY,
        {
            "use": "all-of",
            "costs": [
                {"use": "time-course", "until": 10 * T, "tolerance": 0.3},
                {"use": "steady-state", "ranges": {"Kp": [0.1 * S, S]}, "condition": {"ligand": 0.5 * S}},
            ],
        },
    ),
    "python": lambda S, T: (
        PATHWAY,
        {"use": "python", "function": lambda simulation: simulation.sample([T], ["Kp"])[0, 0] / (0.28 * S)},
    ),
}
SIMULATORS = [offer.component.name for offer in installed().offers("simulator")]
SIMULATORS.remove("auto")


def in_any_units(test):
    exponents = st.floats(-12, 12)
    for concentration, time in ((-12, -12), (12, 12), (-12, 12), (12, -12)):
        test = example(concentration=concentration, time=time)(test)
    test = given(concentration=exponents, time=exponents)(test)
    return settings(max_examples=2, phases=[Phase.explicit, Phase.generate])(test)


@pytest.fixture(scope="module")
def model_in(tmp_path_factory):
    def write(text, S, T):
        path = tmp_path_factory.mktemp("units") / "m.ant"
        path.write_text(text.format(S=repr(S), T=repr(T)) + "a = 1; b = 1")
        return viaspace.load_model(path), path.parent

    return write


def write_measurements(folder, S, T):
    rows = list(zip((TIMES * T).tolist(), (BLOTS * S).tolist(), strict=True))
    files = {
        "blots.csv": "time,Kp\n" + "".join(f"{time},{value}\n" for time, value in rows),
        "problem.yaml": "format_version: 1\nparameter_file: p.tsv\nproblems:\n- sbml_files: [m.xml]\n"
        "  condition_files: [c.tsv]\n  observable_files: [o.tsv]\n  measurement_files: [m.tsv]\n",
        "p.tsv": "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
        "a|log10|0.4|2.5|1|1\nb|log10|0.4|2.5|1|1\n",
        "c.tsv": f"conditionId|ligand\nlow|{0.01 * S}\nhigh|{S}\n",
        "o.tsv": f"observableId|observableFormula|noiseFormula\nactive|Kp|{0.05 * S}\n",
        "m.tsv": "observableId|preequilibrationConditionId|simulationConditionId|time|measurement\n"
        + "".join(f"active|low|high|{time}|{value}\n" for time, value in [*rows, (np.inf, 0.17 * S)]),
    }
    for name, text in files.items():
        (folder / name).write_text(text.replace("|", "\t"))


@pytest.fixture(scope="module")
def costs_in(model_in):
    """The costs of some points in units of the threshold."""

    @cache
    def evaluate(case, simulator, S, T):
        text, cost = COSTS[case](S, T)
        model, folder = model_in(text, S, T)
        if reason := build("simulator", simulator).declines(model):
            pytest.skip(f"it declines {reason}")
        write_measurements(folder, S, T)
        (folder / "m.xml").write_text(model.sbml)
        (folder / "s.toml").write_text('model = "m.xml"\nparameters = { a = [0.4, 2.5], b = [0.4, 2.5] }')
        study = viaspace.load_study(folder / "s.toml", {"cost": cost, "simulation.use": simulator})
        points = study.box.from_cube(np.random.default_rng(0).random((12, 2)))
        return study.costs(points) / study.threshold

    return evaluate


def test_every_built_in_cost_has_a_case():
    built_in = {
        offer.component.name
        for offer in installed().offers("cost")
        if offer.component.__module__.startswith("viaspace_plugins.")
    }
    assert {case(1, 1)[1]["use"] for case in COSTS.values()} == built_in


@pytest.mark.parametrize("simulator", SIMULATORS)
@pytest.mark.parametrize("case", COSTS)
@in_any_units
def test_a_cost_is_the_same_in_any_units(costs_in, case, simulator, concentration, time):
    if case == "petab":
        pytest.importorskip("petab")
    plain = costs_in(case, simulator, 1.0, 1.0)
    scaled = costs_in(case, simulator, 10.0**concentration, 10.0**time)
    assert 0 < (viable := plain < 1).sum() < len(plain)
    assert (scaled < 1).tolist() == viable.tolist()
    # The default end of a time course is rounded to two digits, which moves the times that it compares.
    assert scaled[viable] == pytest.approx(plain[viable], abs=0.03 if case == "time-course" else 0.003)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (PATHWAY, "settles"),
        (PULSE, "settles"),
        (BRUSSELATOR, "oscillates"),
        ("x' = (a*{S} - x)/{T}\nx = {S}\n", "settles"),
        ("x' = x/{T}\nx = {S}\n", "blows up"),
        ("x' = {S}/{T}\nx = {S}\n", "keeps changing"),
    ],
    ids=["pathway", "pulse", "cycle", "at rest", "growth", "filling"],
)
@in_any_units
def test_the_survey_is_the_same_in_any_units(model_in, text, kind, concentration, time):
    plain = dynamics.survey(Simulator(model_in(text, 1.0, 1.0)[0]))
    scaled = dynamics.survey(Simulator(model_in(text, 10.0**concentration, 10.0**time)[0]))
    assert scaled.kind == plain.kind == kind
    assert scaled.span / 10.0**time == pytest.approx(plain.span, rel=0.3)
    assert scaled.period / 10.0**time == pytest.approx(plain.period, rel=1e-3, nan_ok=True)


@in_any_units
def test_steady_growth_from_nothing_is_seen_in_any_units(model_in, concentration, time):
    """It has no time scale, so no span is the right one."""
    model, _ = model_in("x' = {S}/{T}\nx = 0\n", 10.0**concentration, 10.0**time)
    assert dynamics.survey(Simulator(model)).kind == "keeps changing"
