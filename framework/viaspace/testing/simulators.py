"""The contract of a simulator. It may decline any model but the first."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from viaspace.driver import Task
from viaspace.errors import SimulationFailed
from viaspace.model import Simulator, SolverOptions, load_model
from viaspace.simulation import CompiledModel, Runs, SerialModel
from viaspace.testing.trial import Trial, require, require_same_in_worker

DECAY = """
compartment cell = 2; species A in cell, B in cell
step: A -> B; cell * k * A
total := A + B; ratio := A / B
A = 2 * half; B = 0; half = 1; k = 1
"""
SPRING = "x' = w * y; y' = -w * x; x = 0; y = 1; w = 1"
RUNAWAY = "species X = 1; growth: -> X; g * X^2; g = 1"
DOSE = "species A = 1; loss: A -> ; k * A; k = 1; at time > 1: A = A + 1"
PULSE = "species A = 0; inflow: -> A; piecewise(k, time > 50 && time < 50.1, 0); k = 1"
SOLVER = SolverOptions(relative_tolerance=1e-8, absolute_tolerance=1e-11)
K = np.geomspace(0.2, 2, 19)  # an odd count, which fills no batch
START = 3.0  # of A in DECAY, where `half` is fixed at 1.5


def samples(trial: Trial) -> None:
    """It samples a decay at shared, repeated and each run's own times, and goes on from where it is."""

    def observe(runs: Runs) -> np.ndarray:
        first = runs.sample([0, 0.5, 0.5, 1], ["A", "total", "step"])
        own = runs.sample(1 + np.outer(K[runs.rows], [1, 2]), ["A"])
        return np.column_stack([*first.transpose(2, 0, 1), own[..., 0], runs.time])

    a = _decayed([0, 0.5, 0.5, 1])
    expected = [a, np.full(a.shape, START), 2 * K[:, None] * a, _decayed(1 + np.outer(K, [1, 2])), 1 + 2 * K]
    _require_close(_decay(trial), observe, expected, "`sample` or `time`")

    def distance(runs: Runs) -> np.ndarray:
        return runs.deviation(np.array([1.0, 2.0]), ["B"], np.zeros((2, 1)), np.array([0.5]))[:, None]

    _require_close(_decay(trial), distance, [2 * (START - _decayed([2]))], "`deviation`")


def reads_and_sets(trial: Trial) -> None:
    """It advances, reads, sets and restarts each run, and a value that was set does not outlast a restart."""

    def observe(runs: Runs) -> np.ndarray:
        runs.advance(K[runs.rows])
        runs.advance(0.1)
        seen = [runs.get(["A", "k", "cell"])]
        runs.set(["A", "k"], np.tile([1.0, 0.5], (len(runs), 1)))
        runs.advance(runs.time + 2)
        seen.append(runs.get(["A"]))
        runs.restart()
        seen += [runs.time, runs.sample([1], ["A"])[:, 0]]
        runs.start_from(["B"], K[runs.rows, None])
        return np.column_stack([*seen, runs.time, runs.sample([1], ["total"])[:, 0]])

    expected = [
        _decayed(K[:, None]),
        K,
        2 + 0 * K,
        np.exp(-1) + 0 * K,
        0 * K,
        _decayed([1]),
        0 * K,
        START + K,
    ]
    _require_close(_decay(trial), observe, expected, "`advance`, `get`, `set`, `restart` or `start_from`")


def keeps(trial: Trial) -> None:
    """The runs that are kept are the same runs, and the others stay where they are."""

    def observe(runs: Runs) -> np.ndarray:
        if (odd := runs.rows % 2 == 1).any():
            kept = runs.keep(odd)
            require(
                np.array_equal(kept.rows, runs.rows[odd]), "`keep` gives other rows than it was asked for."
            )
            kept.keep(np.arange(len(kept))).advance(1)
        return np.column_stack([runs.time, runs.get(["A"])])

    times = np.arange(len(K)) % 2
    _require_close(_decay(trial), observe, [times, _decayed(times[:, None])], "`keep`")


def gives_rates(trial: Trial) -> None:
    """Its amounts, rates, Jacobian and stoichiometry are those of the equations."""

    def observe(runs: Runs) -> np.ndarray:
        order, count = [runs.states.index(name) for name in "AB"], len(runs)
        matrix, scales, before = runs.stoichiometry(), runs.scales(), runs.amounts()[:, order]
        require(matrix is not None and matrix[order].tolist() == [[-1], [1]], "The stoichiometry is wrong.")
        require(
            scales.shape == (count, 2) and (scales > 0).all(), "`scales` must be positive, for each state."
        )
        runs.place(np.tile(np.array([4.0, 1.0])[np.argsort(order)], (count, 1)))
        jacobian = runs.jacobian(np.full((count, 2), 1e-6))[:, order][:, :, order].reshape(count, 4)
        return np.column_stack([before, runs.get(["A"]), runs.rates()[:, order], jacobian, runs.time])

    expected = [2 * START + 0 * K, 0 * K, 2 + 0 * K, -4 * K, 4 * K, -K, 0 * K, K, 0 * K, 0 * K]
    _require_close(_decay(trial), observe, expected, "`amounts`, `place`, `rates` or `jacobian`")


def follows_steps(trial: Trial) -> None:
    """Its steps lie on a sine wave, catch the peaks, and end early when there are too many."""

    def observe(runs: Runs) -> np.ndarray:
        runs.steps(1000, ["x"], 10)
        stopped = runs.time
        require(((stopped > 0) & (stopped < 30)).all(), "`steps` must stop after about `most` rows.")
        times, values, starts = runs.steps(stopped + 40, ["y", "x"], 100_000)
        owner = np.repeat(np.arange(len(runs)), np.diff(starts))
        require((np.diff(times)[np.diff(owner) == 0] >= 0).all(), "The times of `steps` go back.")
        error = np.maximum.reduceat(np.abs(values[:, 1] - np.sin(K[runs.rows][owner] * times)), starts[:-1])
        is_seen = np.maximum.reduceat(values[:, 1], starts[:-1]) > 0.9
        return np.column_stack(
            [1 + error, is_seen, times[starts[:-1]] - stopped, times[starts[1:] - 1] - stopped]
        )

    _require_close(_compiled(trial, SPRING, "w"), observe, [K**0, K**0, 0 * K, 40 + 0 * K], "`steps`")


def misses_nothing(trial: Trial) -> None:
    """It fires an event, with a step on either side, and does not step over a short pulse; or declines."""

    def dosed(runs: Runs) -> np.ndarray:
        _, values, starts = runs.steps(2, ["A"], 100_000)
        jumps = [np.diff(each).max() for each in np.split(values[:, 0], starts[1:-1])]
        return np.column_stack([jumps, runs.get(["A"])])

    _require_close(_compiled(trial, DOSE, "k"), dosed, [K**0, (np.exp(-K) + 1) * np.exp(-K)], "an event")
    _require_close(_compiled(trial, PULSE, "k"), partial(_sampled, [100], ["A"]), [0.1 * K], "a pulse")


def fails_alone(trial: Trial) -> None:
    """A run that blows up, is not finite or is failed gives NaN, or raises if strict. The others go on."""
    runaway, until = _compiled(trial, RUNAWAY, "g"), 1.2
    at_end = partial(_sampled, [until], ["X"])
    _require_close(runaway, at_end, [np.where(K * until < 1, 1 / (1 - K * until), np.nan)], "a blow-up")
    try:
        if runaway is not None:
            runaway.evaluate(K[:, None], at_end, (1,), strict=True)
            raise AssertionError("With `strict`, a failed run must raise SimulationFailed.")
    except SimulationFailed as failure:
        require(str(failure), "Give SimulationFailed the reason.")

    def failed(runs: Runs) -> np.ndarray:
        runs.fail(odd := runs.rows % 2 == 1, "It is odd.")
        course = runs.sample([1], ["A"])[:, 0]
        require((runs.failed == odd).all() and np.isnan(course[odd]).all(), "A failed run must give NaN.")
        return np.nan_to_num(course)

    def revived(runs: Runs) -> np.ndarray:
        runs.fail(np.ones(len(runs), bool), "For now.")
        runs.restart()
        return np.isinf(runs.sample([0, 1], ["ratio"], finite=False)[..., 0])

    _require_close(
        _decay(trial), failed, [np.where(np.arange(len(K)) % 2, np.nan, _decayed([1])[:, 0])], "`fail`"
    )
    _require_close(_decay(trial), revived, [K**0, 0 * K], "`restart` after a failure, or `finite=False`")
    _require_close(_decay(trial), lambda runs: np.nan_to_num(runs.get(["ratio"])), [np.nan * K], "infinity")


def agrees_with_reference(trial: Trial) -> None:
    """It agrees with libRoadRunner on the study's model, also for rows in groups; or declines."""
    if (bound := _of_study(trial)) is not None:
        compiled, rows, observe, shape = bound
        setup, rows = trial.study.setup, rows.repeat(2, axis=0) * np.tile([1, 1 + 1e-6], len(rows))[:, None]
        reference = SerialModel(Simulator(compiled.model, setup.box.names, setup.fixed, SOLVER))
        expected = reference.evaluate(rows, observe, shape)
        allowed = 1e-4 * np.fmax.reduce(np.abs(expected), axis=None)
        for group in (1, 2):
            found = compiled.evaluate(rows, observe, shape, group=group)
            is_near = np.isclose(found, expected, 1e-3, allowed) | np.isnan(expected)
            require(is_near.all(), f"With group={group}, its time courses differ from libRoadRunner's.")


def repeats(trial: Trial) -> None:
    """A row gives the same numbers alone, among others, in any order and in a worker process."""
    compiled, rows, observe, shape = _of_study(trial) or (
        _decay(trial),
        K[:, None],
        partial(_sampled, [1], ["A"]),
        (1,),
    )
    task = Task(partial(compiled.evaluate, observe=observe, shape=shape), shape[0], vectorized=True)
    together = task.evaluate(rows).values
    for other in (
        task.evaluate(rows[::-1]).values[::-1],
        [task.evaluate(row[None]).values[0] for row in rows],
    ):
        require(np.array_equal(together, other, equal_nan=True), "A row's result depends on the other rows.")
    require_same_in_worker(task, rows)


def _decayed(times: Any) -> np.ndarray:
    return START * np.exp(-K[:, None] * np.asarray(times))


def _sampled(times: Any, variables: Sequence[str], runs: Runs) -> np.ndarray:
    return runs.sample(times, variables).reshape(len(runs), -1)


def _compiled(trial: Trial, text: str, varied: str, fixed: Mapping[str, float] | None = None) -> Any:
    model = load_model(text)
    return (
        None
        if trial.component.declines(model)
        else trial.component.compile(model, [varied], fixed or {}, SOLVER)
    )


def _decay(trial: Trial) -> CompiledModel:
    compiled = _compiled(trial, DECAY, "k", {"half": START / 2})
    require(compiled, "It declines a first-order reaction with an assignment rule and an initial assignment.")
    return compiled


def _of_study(trial: Trial) -> tuple[CompiledModel, np.ndarray, Any, tuple[int]] | None:
    setup = trial.study.setup
    if trial.component.declines(model := setup.require_model()):
        return None
    rows = setup.box.values_of(
        setup.box.from_cube(np.random.default_rng(0).random((len(K), setup.box.dimension)))
    )
    compiled = trial.component.compile(model, setup.box.names, setup.fixed, SOLVER)
    return compiled, rows, partial(_sampled, [0.5, 2, 5], model.variables), (3 * len(model.variables),)


def _require_close(
    compiled: CompiledModel | None, observe: Callable[[Runs], np.ndarray], columns: list[Any], subject: str
) -> None:
    if compiled is not None:
        expected = np.column_stack(columns)
        found = compiled.evaluate(K[:, None], observe, expected.shape[1:])
        for row, column in np.argwhere(~np.isclose(found, expected, 1e-3, 1e-6, equal_nan=True)):
            raise AssertionError(
                f"In the test of {subject}, number {column + 1} of row {row} is {found[row, column]:.6g}, "
                f"and should be {expected[row, column]:.6g}."
            )


CHECKS = (
    samples, reads_and_sets, keeps, gives_rates, follows_steps, misses_nothing, fails_alone,
    agrees_with_reference, repeats,
)  # fmt: skip
