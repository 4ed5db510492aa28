"""What runs inside a worker process. It holds one unpickled task, and so one compiled model."""

import ctypes
import os
import pickle
import signal
import sys
import threading
import time
import zlib
from contextlib import suppress
from functools import cache

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from viaspace.driver.evaluations import Evaluations, Task

PR_SET_PDEATHSIG = 1
_packed = b""


def start(parent: int, packed: bytes) -> None:
    """Prepare the process, so that compiling never counts against a time-out."""
    global _packed
    _packed = packed
    _die_with(parent)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a Python handler cannot run inside the solver
    os.dup2(2, 1)  # whatever a task prints stays out of the command's own output
    with suppress(Exception):  # the first chunk tries again, and its error reaches the user
        _task()


def evaluate(rows: np.ndarray) -> tuple[Evaluations, float]:
    """Evaluate a chunk, and say how many seconds it took."""
    return _task().timed(rows)


@cache
def _task() -> Task:
    task = pickle.loads(zlib.decompress(_packed))
    threadpool_limits(1)
    return task


def _die_with(parent: int) -> None:
    if sys.platform == "linux":  # unlike a thread, this needs no turn from code that hangs with the GIL
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def _watch(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
