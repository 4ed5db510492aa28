import math
import pickle

import libsbml
import numpy as np
import pytest
import roadrunner
from hypothesis import given
from hypothesis import strategies as st

from viaspace import SimulationFailed, UserError
from viaspace.model import Simulator, SolverOptions, load_model


def course(simulator, values, times, variable="A"):
    return simulator.evaluate(values, lambda simulation: simulation.sample(times, [variable]))[:, 0]


def test_a_parameter_reaches_the_initial_value_that_it_feeds():
    simulator = Simulator(load_model("A -> ; r * A; r = 0.25; load = 2; A = 3 * load"), ["load"])
    assert course(simulator, [4], [0, 4]) == pytest.approx([12, 12 / math.e], rel=1e-4)


def test_a_new_volume_keeps_the_declared_concentration():
    simulator = Simulator(load_model("compartment c = 2; species A in c = 5; -> A; 6"), ["c"])
    assert course(simulator, [3], [0, 1]) == pytest.approx([5, 7])
    assert course(simulator, [6], [0, 1]) == pytest.approx([5, 6])


@pytest.mark.parametrize(
    "start",
    [
        "A = 3 * half; half := load / 2",
        "A = 1.5 * J; J: -> B; load; B = 0",
        "compartment c; c := load; species A in c; substanceOnly species A; A = 1.5 * c",
    ],
)
def test_a_parameter_reaches_an_initial_value_however_indirectly(start):
    simulator = Simulator(load_model(f"A -> ; A; load = 2; {start}"), ["load"])
    assert [course(simulator, [load], [0, 1])[0] for load in (2, 4, 6)] == pytest.approx([3, 6, 9])


@pytest.mark.parametrize("through_runner", [False, True])
def test_what_a_cost_changes_does_not_outlive_its_evaluation(through_runner):
    simulator = Simulator(
        load_model("J: $X -> A; r * gain * X * (1 + time); A = 1; X = 2; r = 1; gain = 1"), ["r"]
    )

    def meddle(simulation):
        target = simulation.runner if through_runner else simulation
        target["gain"], target["X"], target["A"] = 5, 7, 9
        return simulation.sample([1], ["A"])

    def watch(simulation):
        return [simulation["J"], *simulation.sample([0, 2], ["A"])[:, 0]]

    for _ in range(2):
        assert simulator.evaluate([1], watch) == pytest.approx([2, 1, 9], rel=1e-4)
        assert simulator.evaluate([3], watch) == pytest.approx([6, 1, 25], rel=1e-4)
        assert simulator.evaluate([1], meddle) == pytest.approx(9 + 1.5 * 35, rel=1e-4)


def test_an_event_at_time_zero_sees_the_new_value():
    simulator = Simulator(
        load_model("-> A; 1; A = 0; jump = 1; at (time >= 0), t0=false: A = jump"), ["jump"]
    )
    assert course(simulator, [9], [2]) == pytest.approx([11])


def test_a_pending_event_does_not_outlive_its_run():
    simulator = Simulator(load_model("-> A; 2; A = 0; wait = 1; at 2 after (time > wait): A = 50"), ["wait"])
    course(simulator, [1], [2])
    assert course(simulator, [99], [5]) == pytest.approx([10])


def test_a_failure_leaves_no_trace():
    simulator = Simulator(load_model("-> A; r * A^2; A = 2; r = 0.1"), ["r"])
    before = course(simulator, [0.1], [1, 2])
    with pytest.raises(SimulationFailed):
        course(simulator, [5], [1, 2])
    assert course(simulator, [0.1], [1, 2]).tolist() == before.tolist()
    assert before == pytest.approx([2.5, 10 / 3], rel=1e-4)


def test_nan_is_a_failure_in_what_is_read_and_in_what_is_set():
    simulator = Simulator(load_model("-> A; 1; A = 0; top = 9; gap := sqrt(top - A)"), ["top"])
    with pytest.raises(SimulationFailed, match="gap"):
        course(simulator, [1], [0, 3], "gap")
    with pytest.raises(SimulationFailed, match="top"):
        course(simulator, [math.nan], [0, 3])


def test_a_state_under_a_rate_rule_is_set_at_the_start():
    assert course(Simulator(load_model("A' = -A; A = 1"), ["A"]), [5], [1]) == pytest.approx(
        5 / math.e, rel=1e-4
    )


def test_times_need_not_start_at_zero_or_be_distinct():
    assert course(Simulator(load_model("-> A; 1; A = 0")), [], [3, 3, 7]) == pytest.approx([3, 3, 7])


def test_a_decayed_species_does_not_break_a_run_made_in_pieces():
    def in_pieces(simulation):
        return [simulation.sample([time], ["B"])[0, 0] for time in range(10, 400, 10)]

    simulator = Simulator(load_model("A -> B; 8 * A; -> A; piecewise(1, time > 300, 0); A = 1; B = 0"))
    assert simulator.evaluate([], in_pieces)[-1] == pytest.approx(91 - 1 / 8, rel=1e-4)


def test_molar_units_are_solved_as_accurately_as_any():
    simulator = Simulator(load_model("A -> B; A; B -> ; B; A = 1e-12; B = 0"))
    assert course(simulator, [], [3], "B") == pytest.approx(3e-12 * math.exp(-3), rel=1e-4, abs=0)


def test_an_evaluation_is_limited_by_steps():
    simulator = Simulator(load_model("two-loop-oscillator"), solver=SolverOptions(max_steps=2000))
    with pytest.raises(SimulationFailed, match="steps"):
        simulator.evaluate([], lambda simulation: simulation.steps(100, ["Rp"]))


def test_steps_that_cannot_move_the_clock_fail_and_do_not_hang():
    def in_pieces(simulation):
        while simulation.time < 2:
            simulation.steps(2, ["A"], 100)

    with pytest.raises(SimulationFailed):
        Simulator(load_model("-> A; A^2; A = 1")).evaluate([], in_pieces)


def test_a_rate_that_is_infinite_from_the_start_fails_with_the_solvers_reason():
    with pytest.raises(SimulationFailed, match="CVODE"):
        Simulator(load_model("-> A; 1 / d; A = 0; d = 0")).evaluate([], lambda run: run.steps(1, ["A"]))


def test_what_a_rule_computes_is_refused_with_its_inputs():
    with pytest.raises(UserError, match=r"assignment rule.*half_life"):
        Simulator(load_model("A -> ; r * A; r := 0.7 / half_life; half_life = 2; A = 1"), ["r"])


def test_own_values_work_out_initial_assignments():
    simulator = Simulator(
        load_model("A -> ; r * A; base = 2; r = 3 * base; A = base + 1"), ["r", "A"], {"base": 4}
    )
    assert simulator.own_values(["r", "A", "base"]).tolist() == [12, 5, 4]


OSCILLATOR = Simulator(load_model("two-loop-oscillator"), ["k1", "k12", "Rp"])


@given(st.lists(st.tuples(*[st.floats(0.01, 50)] * 3), min_size=2, max_size=4))
def test_a_repeat_is_identical_after_any_history_and_in_a_copy(history):
    first = course(OSCILLATOR, history[0], [1, 2], "Rp")
    for values in history[1:]:
        OSCILLATOR.evaluate(values, lambda simulation: simulation.steps(3, ["Xp"], 50))
    assert course(OSCILLATOR, history[0], [1, 2], "Rp").tolist() == first.tolist()


def test_a_pickled_simulator_gives_the_same():
    copy = pickle.loads(pickle.dumps(OSCILLATOR))
    assert course(copy, [4, 9, 1], [2], "Rp") == course(OSCILLATOR, [4, 9, 1], [2], "Rp")


@pytest.mark.parametrize(
    ("name", "values", "times", "expected"),
    [
        ("dose", {"dose": 5}, [0, 2], [10, 10 / math.e]),
        ("volume", {"cell": 4}, [0, 2], [2, 3.5]),
        ("event_at_start", {"level": 7}, [2], [7 / math.e]),
        ("pending_event", {"onset": 50}, [4], [4]),
        ("blow_up", {"k": 0.1}, [2], [1.25]),
        ("silent_nan", {"limit": 3}, [2], [2]),
    ],
)
def test_the_traps(shared, name, values, times, expected):
    simulator = Simulator(load_model(shared / "data" / "traps" / f"{name}.ant"), list(values))
    if name == "pending_event":
        course(simulator, [1], [2], "S")
    if name in ("blow_up", "silent_nan"):
        with pytest.raises(SimulationFailed):
            course(simulator, [1], [2], "S" if name == "blow_up" else "readout")
    assert course(simulator, list(values.values()), times, "S") == pytest.approx(expected, rel=1e-4)


def edit(sbml, name, value):
    """Set a quantity in the file itself, as a person would."""
    reaction, _, local = name.partition(".")
    if local:
        law = sbml.getReaction(reaction).getKineticLaw()
        (law.getLocalParameter(local) or law.getParameter(local)).setValue(value)
        return
    sbml.removeInitialAssignment(name)
    if species := sbml.getSpecies(name):
        (species.setInitialAmount if species.getHasOnlySubstanceUnits() else species.setInitialConcentration)(
            value
        )
    elif compartment := sbml.getCompartment(name):
        compartment.setSize(value)
    else:
        sbml.getParameter(name).setValue(value)


def test_every_real_model_equals_a_fresh_load_of_the_edited_file(shared):
    import pandas as pd

    census, rng, compared = pd.read_csv(shared / "data/biomodels/census.csv"), np.random.default_rng(1), 0
    cases = [(row.id, row.t_end / 20) for row in census.itertuples() if row.loads == "yes"]
    for name, until in [*cases, ("MODEL0478895291", 20)]:
        file = shared / "data" / "biomodels" / f"{name}.xml"
        model, times = load_model(file), np.linspace(0, until, 11)
        fixed = {state: 0.1 for state in model.states if model.quantities[state].set_by == "nothing"}
        free = [each for each in model.quantities.values() if each.set_by in ("value", "initial assignment")]
        names = [
            str(chosen)
            for kind in ("parameter", "local parameter", "species", "compartment")
            for chosen in rng.permutation([each.name for each in free if each.kind == kind])[:3]
        ]
        simulator = Simulator(
            model, names, fixed, SolverOptions(relative_tolerance=1e-9, absolute_tolerance=1e-14)
        )
        own = simulator.own_values(names)
        simulator.evaluate(
            own * 1.01, lambda simulation, times=times: simulation.sample(times)
        )  # some history
        values = own * rng.uniform(0.9, 1.1, len(own))
        ours = simulator.evaluate(values, lambda simulation, times=times: simulation.sample(times))

        document = libsbml.readSBMLFromFile(str(file))
        for quantity, value in (*zip(names, values.tolist(), strict=True), *fixed.items()):
            edit(document.getModel(), quantity, value)
        fresh = roadrunner.RoadRunner(libsbml.writeSBMLToString(document))
        fresh.integrator.relative_tolerance, fresh.integrator.absolute_tolerance = 1e-9, 1e-15
        theirs = fresh.simulate(0, until, 11, [model.selection(each) for each in model.variables])
        scale = np.abs(theirs).max(axis=0) + 1e-9 * np.abs(theirs).max()
        assert (np.abs(ours - theirs) / scale).max() < 1e-4, name
        compared += 1
    assert compared == 42


def test_a_blow_up_in_the_first_call_ends_after_any_history():
    simulator = Simulator(load_model("A' = A + b * A^2; A = 1; b = 0"), ["b"])
    for b in (1, 2, 3):
        with pytest.raises(SimulationFailed):
            simulator.evaluate([b], lambda simulation: simulation.steps(1e9, ["A"]))


def test_one_call_may_start_with_steps_too_short_for_its_end():
    simulator = Simulator(load_model("x' = 1e6 * (1 - x); y' = x - y; x = 0; y = 0"))
    rows = simulator.evaluate([], lambda run: run.steps(1e20, ["x", "y"]))
    times = rows[:, 0]
    assert (np.diff(times) > 0).all() and times[-1] == pytest.approx(1e20)
    assert rows[:, 1:] == pytest.approx(1 - np.exp(-np.outer(times, [1e6, 1])), abs=1e-4)
    assert len(simulator.evaluate([], lambda run: run.steps(1e20, ["x"], 100))) <= 101


def test_a_late_wall_in_the_first_call_is_a_failure():
    simulator = Simulator(load_model("x' = sqrt(900 - time); x = 0"))
    with pytest.raises(SimulationFailed):
        simulator.evaluate([], lambda run: run.steps(1e6, ["x"]))
