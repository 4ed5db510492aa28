"""Starting and ending worker processes, and keeping them from one driver to the next."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from multiprocessing import Pipe

import loky
from loky.backend.context import get_context

from viaspace.driver import worker

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # Windows has only the second, which kills there


class WorkerProcess:
    """Started by loky, which neither forks nor imports the user's `__main__` again."""

    def __init__(self, modules: Sequence[str] = ()) -> None:
        self.connection, theirs = Pipe()
        self._process = get_context("loky").Process(
            target=worker.serve, args=(theirs, os.getpid(), modules), env=ONE_THREAD
        )
        self._process.start()
        theirs.close()
        self._sender: threading.Thread | None = None

    def assign(self, pickled: bytes) -> None:
        """Send a task. A large one fills the pipe until the process has started, so a thread waits."""

        def send(assignment: worker.Assignment) -> None:
            with suppress(OSError):  # a death shows when the reply is read
                self.connection.send(assignment)

        assignment = worker.Assignment(pickled, list(sys.path), os.getcwd())
        self._sender = threading.Thread(target=send, args=(assignment,), daemon=True)
        self._sender.start()

    def kill(self) -> None:
        if self._process.is_alive():
            os.kill(self._process.pid, KILL)
        self._process.join()
        if self._sender is not None:
            self._sender.join()
        self.connection.close()


_spare: ContextVar[list[WorkerProcess] | None] = ContextVar("spare", default=None)


def take_process() -> WorkerProcess:
    spare = _spare.get()
    return spare.pop() if spare else WorkerProcess()


def release_process(process: WorkerProcess) -> None:
    """Keep an idle process for the next driver, or end it."""
    if (spare := _spare.get()) is None:
        process.kill()
    else:
        spare.append(process)


@contextmanager
def shared_workers(start: int | None = 0, modules: Sequence[str] = ()) -> Iterator[None]:
    """Let the drivers in this `with` block pass their worker processes on, so that each starts only once.

    Parameters
    ----------
    start
        How many processes start at once, while the caller goes on; `None` is one for each usable core.
        Drivers start any others that they need.
    modules
        What those processes import while they wait for a task.
    """
    if _spare.get() is not None:
        yield
        return
    spare: list[WorkerProcess] = []
    token = _spare.set(spare)
    try:
        spare.extend(WorkerProcess(modules) for _ in range(loky.cpu_count() if start is None else start))
        yield
    finally:
        _spare.reset(token)
        for process in spare:
            process.kill()
