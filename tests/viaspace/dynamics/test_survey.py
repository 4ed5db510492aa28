import csv

import pytest

import viaspace


@pytest.mark.parametrize(("time", "level"), [(1, 1), (1e-12, 1), (1e12, 1), (1, 1e-12), (1, 1e12)])
@pytest.mark.parametrize(
    ("rates", "start", "kind", "shortest", "longest"),
    [
        (("1 - 0.01*x", "0"), 0, "settles", 200, 1000),
        (("1e4 - 1e4*x", "0"), 1, "settles", 2e-4, 1e-3),
        (("x^2", "0"), 1, "blows up", 0.9, 1),
        (("2*x", "0"), 1, "blows up", 1, 10),
        (("x*(1 - x)", "0"), 1e-15, "settles", 35, 60),
        (("1", "0"), 1, "keeps changing", 10, 1000),
        (("y", "3*(1 - x^2)*y - x"), 1, "oscillates", 80, 100),
        (("y", "-x - 0.1*y"), 1, "settles", 50, 150),
    ],
)
def test_what_a_model_does_and_when_it_shows_in_any_units(
    tmp_path, rates, start, kind, shortest, longest, time, level
):
    (tmp_path / "m.ant").write_text(
        f"X' = L / T * ({rates[0]}); Y' = L / T * ({rates[1]}); x := X / L; y := Y / L\n"
        f"X = {start * level}; Y = 0; L = {level}; T = {time}"
    )
    behaviour = viaspace.inspect(tmp_path / "m.ant").behaviour
    assert behaviour.kind == kind
    assert shortest <= behaviour.span / time * (1 + 1e-9) <= longest * (1 + 2e-9)


def test_real_oscillators_have_their_known_periods(shared):
    folder = shared / "data/biomodels"
    known = {
        row["id"]: row["period"] for row in csv.DictReader((folder / "census.csv").read_text().splitlines())
    }
    periods = {name: float(period) for name, period in known.items() if period}
    found = {name: viaspace.inspect(folder / f"{name}.xml").behaviour.period for name in periods}
    assert found == pytest.approx(periods, rel=0.01)
    clock = viaspace.inspect(folder / "MODEL0478895291.xml", settings={"missing_values": 0.1})
    assert clock.behaviour.period == pytest.approx(24.16858, rel=1e-3)


def test_solver_noise_is_no_blow_up(shared):
    assert viaspace.inspect(shared / "data/biomodels/BIOMD0000000342.xml").behaviour.kind != "blows up"


def test_steady_growth_from_nothing_is_no_rest(tmp_path):
    (tmp_path / "m.ant").write_text("x' = 1; x = 0")
    assert viaspace.inspect(tmp_path / "m.ant").behaviour.kind == "keeps changing"


def test_a_broken_constraint_is_named_and_is_no_blow_up(tmp_path):
    (tmp_path / "m.ant").write_text("x' = x; x = 1; constraint: x < 1e6")
    inspection = viaspace.inspect(tmp_path / "m.ant")
    assert inspection.behaviour.kind == "keeps changing"
    assert "constraint" in inspection.describe()
