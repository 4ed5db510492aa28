import ctypes
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import psutil
import pytest

from viaspace import SimulationFailed, UserError
from viaspace.driver import Diverged, Driver, Execution, Journal, OutOfTime, Status, Task, shared_workers

INLINE = Execution(1, inline=True)
ROWS = np.arange(12.0)[:, None]


def troubled():
    """A local function, so that it travels by value."""

    def square(row):
        if row[0] == 3:
            time.sleep(600)
        if row[0] == 5:
            os._exit(11)
        if row[0] == 7:
            raise SimulationFailed("no")
        return row[0] ** 2

    return Task(square)


def assert_one_loss_each(result):
    expected = np.zeros(12)
    expected[[3, 5, 7]] = Status.TIME_OUT, Status.CRASH, Status.SOLVER_FAILURE
    assert result.status.tolist() == expected.tolist()
    assert result.values[result.ok].tolist() == (ROWS[result.ok] ** 2).tolist()


def workers_left():
    children = psutil.Process().children(recursive=True)
    return [each for each in children if "popen_loky" in " ".join(each.cmdline())]


def test_a_hang_or_crash_costs_one_evaluation():
    with Driver(troubled(), Execution(2, timeout=0.5)) as driver:
        assert_one_loss_each(driver.map(ROWS))
    assert (driver.evaluations, driver.failures) == (12, 3)
    assert not workers_left()


@pytest.mark.parametrize(
    "make", [lambda: ThreadPoolExecutor(1), lambda: ProcessPoolExecutor(1, get_context("spawn"))]
)
def test_the_same_holds_on_any_executor(make):
    with make() as executor, Driver(troubled(), Execution(executor=executor, timeout=0.5)) as driver:
        assert_one_loss_each(driver.map(ROWS))
    assert not workers_left()


def test_a_bug_in_the_task_is_raised_even_if_it_looks_like_a_time_out():
    def buggy(row):
        raise TimeoutError("the user's own")

    with Driver(Task(buggy), Execution(1)) as driver, pytest.raises(TimeoutError, match="user's own"):
        driver.map(ROWS)


def test_a_worker_killed_while_idle_costs_nothing():
    with Driver(Task(lambda row: os.getpid()), Execution(1)) as driver:
        first = int(driver.map(ROWS).values[0, 0])
        time.sleep(0.1)
        psutil.Process(first).kill()
        time.sleep(0.3)
        assert driver.map(ROWS).ok.all()


def test_a_forgotten_return_is_no_solver_failure():
    with Driver(Task(lambda row: None), INLINE) as driver, pytest.raises(UserError, match="returned None"):
        driver.map(ROWS)


def test_a_function_that_cannot_travel_is_explained():
    pointer = ctypes.pointer(ctypes.c_int())
    with Driver(Task(lambda row: pointer[0]), Execution(1)) as driver, pytest.raises(UserError, match="sent"):
        driver.map(ROWS)


def test_replay_evaluates_only_what_the_journal_lacks(tmp_path):
    calls = []
    task = Task(lambda row: calls.append(row[0]) or [row[0], -row[0]], width=2)
    with Driver(task, INLINE, journal=tmp_path / "j", block=4) as driver:
        driver.map(ROWS[:8])
    with Driver(task, INLINE, journal=tmp_path / "j", block=4) as driver:
        assert driver.map(ROWS).values.tolist() == np.hstack([ROWS, -ROWS]).tolist()
    assert calls == ROWS[:, 0].tolist()
    with Driver(task, INLINE, journal=tmp_path / "j", strict=True) as driver, pytest.raises(Diverged):
        driver.map(ROWS + 1)


def test_a_longer_limit_retries_time_outs_and_keeps_the_rest(tmp_path):
    def slow_at_one(row):
        with open(tmp_path / "calls", "a") as calls:
            calls.write(f"{row[0]:g} ")
        time.sleep(0.8 * (row[0] == 1))
        return row[0]

    def run(timeout):
        (tmp_path / "calls").write_text("")
        execution = Execution(1, timeout=timeout)
        with Driver(Task(slow_at_one), execution, journal=tmp_path / "j", block=1, strict=True) as driver:
            first = driver.map(ROWS[:2])
            driver.map(ROWS[5:6] if first.ok.all() else ROWS[4:5])  # a path that depends on the answer
            driver.map(ROWS[9:])
        return driver.failures, (tmp_path / "calls").read_text().split()

    assert run(0.3)[0] == 1
    assert run(0.3) == (1, [])
    assert run(30) == (0, ["1", "5"])
    assert run(30) == (0, [])


def test_a_deadline_ends_the_run_after_one_block(tmp_path):
    execution = Execution(1, inline=True, deadline=time.monotonic())
    for blocks in (1, 2):
        driver = Driver(Task(np.sum), execution, journal=tmp_path / "j", block=4)
        with driver, pytest.raises(OutOfTime):
            driver.map(ROWS)
        with Journal(tmp_path / "j") as journal:
            assert len(journal) == blocks


def test_groups_stay_together_and_fail_together():
    def differences(rows):
        if 301 in rows:
            os._exit(1)
        groups = rows.reshape(-1, 3)
        return groups - groups[:, :1]

    with Driver(Task(differences, vectorized=True, group=3), Execution(2), block=100) as driver:
        result = driver.map(np.arange(3000.0)[:, None])
        with pytest.raises(ValueError, match="groups of 3"):
            driver.map(ROWS[:4])
    assert np.flatnonzero(result.status == Status.CRASH).tolist() == [300, 301, 302]
    assert result.values[result.ok, 0].tolist() == [0, 1, 2] * 999


def test_a_time_out_is_of_one_row_and_not_of_its_chunk():
    def slow_later(rows):
        time.sleep(0.1 * (rows >= 100).sum())
        return rows

    with Driver(Task(slow_later, vectorized=True), Execution(1, timeout=0.5)) as driver:
        driver.map(ROWS)
        assert driver.map(100 + ROWS[:7]).ok.all()


@pytest.mark.parametrize("inline", [True, False])
def test_a_slow_first_call_is_not_taken_for_the_cost_of_a_row(inline):
    calls = []

    def compiling(row):
        if not calls:
            time.sleep(0.6)
        calls.append(row)
        return row

    with Driver(Task(compiling), Execution(1, inline=inline, deadline=time.monotonic() + 60)) as driver:
        driver.map(ROWS[:1])
        assert driver.map(np.zeros((1000, 1))).ok.all()
        assert driver.seconds_each < 0.6 / 1001


def test_drivers_pass_their_workers_on():
    with shared_workers(1):
        answers = []
        for sign in (1, -1):
            with Driver(Task(lambda row, sign=sign: sign * os.getpid()), Execution(1)) as driver:
                answers.append(driver.map(ROWS).values[0, 0])
    assert answers[0] == -answers[1] != os.getpid()
    assert not workers_left()


def test_an_exception_that_cannot_be_unpickled_still_arrives():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def buggy(row):
        raise Odd("this", "that")

    with Driver(Task(buggy), Execution(1)) as driver, pytest.raises(RuntimeError, match="this and that"):
        driver.map(ROWS)


def test_a_kill_loses_only_seconds_of_a_block_of_dear_rows(tmp_path):
    script = f"""
import os, time, numpy as np
from viaspace.driver import Driver, Execution, Task
task = Task(lambda row: os._exit(0) if row[0] == 25 else time.sleep(0.1) or row)
with Driver(task, Execution(1, inline=True), journal={str(tmp_path / "j")!r}) as driver:
    driver.map(np.arange(40.0)[:, None])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    calls, rows = [], np.arange(40.0)[:, None]
    with Driver(Task(lambda row: calls.append(row[0]) or row), INLINE, journal=tmp_path / "j") as driver:
        assert driver.map(rows).values.tolist() == rows.tolist()
    assert 8 <= min(calls) <= 25
