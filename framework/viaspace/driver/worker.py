"""What runs inside a worker. It holds one unpickled task, and so one compiled model."""

import os
import pickle
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from viaspace.driver.evaluations import Evaluations, Task

_held = threading.local()  # an executor's threads must not share a simulator


def start(parent: int, key: str, pickled: bytes) -> None:
    """Prepare a process of our own pool, so that compiling never counts against a time-out."""
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    os.dup2(2, 1)  # whatever a task prints stays out of the command's own output
    _held.pickled = pickled
    with suppress(Exception):  # the first chunk tries again, and its error reaches the user
        _task(key, pickled)


def evaluate(key: str, pickled: bytes | None, rows: np.ndarray) -> tuple[Evaluations, float]:
    """Evaluate a chunk, and say how many seconds it took."""
    task = _task(key, pickled or _held.pickled)
    began = time.perf_counter()
    return task.evaluate(rows), time.perf_counter() - began


def _task(key: str, pickled: bytes) -> Task:
    if getattr(_held, "key", None) != key:
        _held.task, _held.key = pickle.loads(pickled), key
        threadpool_limits(1)
    return _held.task


def _exit_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
