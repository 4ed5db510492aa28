"""What runs on someone else's executor: it hands each chunk on to a process of our own.

An executor can neither stop a hung solver nor outlive a crashed one, and its threads must not share a
simulator. So each of its busy threads borrows a pool of one process, which ends when it is left idle.
"""

import multiprocessing
import os
import threading
from concurrent.futures import Future
from multiprocessing.util import Finalize
from queue import Empty, SimpleQueue

import numpy as np

from viaspace.driver.evaluations import Answer
from viaspace.driver.pool import PackedTask, Pool

IDLE_SECONDS = 60.0

Request = tuple[int, np.ndarray, Future[list[Answer]]]


def evaluate(key: str, task: PackedTask, first: int, rows: np.ndarray) -> list[Answer]:
    lender = _lender(os.getpid())
    relay = lender.take(key) or _Relay(key, Pool(task, 1), lender)
    try:
        return relay.evaluate(first, rows)
    finally:
        lender.put_back(relay)


def release(key: str) -> None:
    """End this process's idle pools for a task."""
    while relay := _lender(os.getpid()).take(key):
        relay.close()


class _Relay:
    """A pool with a thread of its own: on Linux a worker dies with the thread that started it."""

    def __init__(self, key: str, pool: Pool, lender: "_Lender") -> None:
        self.key, self._pool, self._lender = key, pool, lender
        self._requests: SimpleQueue[Request | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def evaluate(self, first: int, rows: np.ndarray) -> list[Answer]:
        answer: Future[list[Answer]] = Future()
        self._requests.put((first, rows, answer))
        return answer.result()

    def close(self) -> None:
        self._requests.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while request := self._next():
            first, rows, answer = request
            try:
                self._pool.submit(first, rows)
                answers = []
                while self._pool.unanswered:
                    answers += self._pool.collect()
                answer.set_result(answers)
            except BaseException as error:
                self._pool.close()
                answer.set_exception(error)
        self._pool.close()

    def _next(self) -> Request | None:
        while True:
            try:
                return self._requests.get(timeout=IDLE_SECONDS)
            except Empty:
                if self._lender.withdraw(self):
                    return None


class _Lender:
    """The idle relays of one process."""

    def __init__(self) -> None:
        self._idle: list[_Relay] = []
        self._lock = threading.Lock()
        # Dask's workers are daemons, which may have no children lest they be orphaned. Ours die with them.
        multiprocessing.current_process().daemon = False
        Finalize(None, self._close, exitpriority=100)  # or an exiting process would wait for its children

    def take(self, key: str) -> _Relay | None:
        with self._lock:
            if relay := next((each for each in reversed(self._idle) if each.key == key), None):
                self._idle.remove(relay)
            return relay

    def put_back(self, relay: _Relay) -> None:
        with self._lock:
            self._idle.append(relay)

    def withdraw(self, relay: _Relay) -> bool:
        with self._lock:
            if is_idle := relay in self._idle:
                self._idle.remove(relay)
            return is_idle

    def _close(self) -> None:
        for relay in list(self._idle):
            if self.withdraw(relay):
                relay.close()


_lenders: dict[int, _Lender] = {}
_creating = threading.Lock()


def _lender(process: int) -> _Lender:
    """By process id, as a forked executor inherits its parent's."""
    with _creating:
        if process not in _lenders:
            _lenders[process] = _Lender()
        return _lenders[process]
