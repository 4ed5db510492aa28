"""What runs inside a worker process. It holds one unpickled task, and so one compiled model."""

import ctypes
import importlib
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import zlib
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from viaspace.driver.evaluations import Task

PR_SET_PDEATHSIG = 1


class Assignment(NamedTuple):
    """A pickled task, and the surroundings in which the main process would unpickle it."""

    pickled: bytes
    import_path: list[str]
    directory: str


class Raised(NamedTuple):
    error: BaseException
    traceback: str


def serve(connection: Connection, parent: int, modules: Sequence[str]) -> None:
    """Answer each assignment with None, and each chunk with its values, statuses and seconds."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's to handle
    _die_with(parent)
    os.dup2(2, 1)  # whatever a task prints stays out of the command's own output
    if sys.platform == "linux":
        with suppress(OSError):  # or waking up would interrupt the main process as it hands out chunks
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    for module in modules:
        importlib.import_module(module)
    with suppress(EOFError, OSError):
        while True:
            request, reply = connection.recv(), None
            try:
                if isinstance(request, Assignment):
                    task = _unpacked(request)
                else:
                    count, rows = request  # bytes are pickled several times faster than arrays
                    result, seconds = task.timed(np.frombuffer(rows).reshape(count, -1))
                    reply = (result.values.tobytes(), result.status.tobytes(), seconds)
                message = pickle.dumps(reply)
            except BaseException as error:
                message = _pickled(error)
            connection.send_bytes(message)


def _unpacked(assignment: Assignment) -> Task:
    sys.path[:] = assignment.import_path
    os.chdir(assignment.directory)
    task = pickle.loads(zlib.decompress(assignment.pickled))
    threadpool_limits(1)
    return task


def _pickled(error: BaseException) -> bytes:
    import cloudpickle

    text = "".join(traceback.format_exception(error))
    try:
        pickle.loads(message := cloudpickle.dumps(Raised(error, text)))
    except Exception:  # such as an exception whose constructor takes other arguments than it keeps
        message = pickle.dumps(Raised(RuntimeError(repr(error)), text))
    return message


def _die_with(parent: int) -> None:
    if sys.platform == "linux":  # unlike a thread, this needs no turn from code that hangs with the GIL
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def _watch(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
