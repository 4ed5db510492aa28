"""Evaluating on the user's executor, or on a Dask cluster."""

import logging
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Protocol

import loky
import numpy as np

from viaspace.driver import relay
from viaspace.driver.evaluations import Answer
from viaspace.driver.pool import LONGEST_WAIT, PackedTask
from viaspace.errors import UserError

log = logging.getLogger("viaspace")

RECOUNT_SECONDS = 10.0  # a cluster grows as its jobs leave the queue
_LOST = ("KilledWorker", "ClosedClientError", "CommClosedError", "FutureCancelledError")


class DaskClient(Protocol):
    def get_executor(self, **keywords: Any) -> Executor: ...

    def nthreads(self) -> dict[str, int]: ...


Cluster = Executor | DaskClient | str
"""Any executor, a Dask client, or the address of a Dask scheduler."""


class Remote:
    """Sends the packed task along with each chunk, so that workers need no shared disk."""

    round_trip = 0.01  # seconds

    def __init__(self, cluster: Cluster, task: PackedTask, count: int | None) -> None:
        self._cleanup = ExitStack()
        self._key, self._task = uuid.uuid4().hex, task
        self._futures: set[Future[list[Answer]]] = set()
        self._given_count, self._count, self._counted_at = count, 1, -RECOUNT_SECONDS
        self._client: DaskClient | None = None
        if isinstance(cluster, str):
            cluster = self._cleanup.enter_context(_connected(cluster))
        if hasattr(cluster, "get_executor"):
            self._client, self._executor = cluster, cluster.get_executor(pure=False)  # type: ignore[assignment]
        else:
            self._executor = cluster
            self._count = getattr(cluster, "_max_workers", None) or loky.cpu_count()

    @property
    def count(self) -> int:
        if self._client is not None and time.monotonic() > self._counted_at + RECOUNT_SECONDS:
            with suppress(OSError):  # the next chunk will say so
                if not (threads := sum(self._client.nthreads().values())):
                    log.info("The Dask cluster has no workers yet; waiting for them.")
                self._count, self._counted_at = max(threads, 1), time.monotonic()
        return self._given_count or self._count

    @property
    def unanswered(self) -> int:
        return len(self._futures)

    @property
    def has_room(self) -> bool:
        return self.unanswered < 2 * self.count  # a chunk waits at each worker, to hide the round trip

    def submit(self, first: int, rows: np.ndarray) -> None:
        with _losses_explained():
            self._futures.add(self._executor.submit(relay.evaluate, self._key, self._task, first, rows))

    def collect(self) -> list[Answer]:
        wait(self._futures, LONGEST_WAIT, FIRST_COMPLETED)
        done = {future for future in self._futures if future.done()}  # `wait` overlooks cancelled ones
        self._futures -= done
        with _losses_explained():
            return [answer for future in done for answer in future.result()]

    def close(self) -> None:
        for future in self._futures:
            future.cancel()
        relay.release(self._key)  # those of an executor of threads
        self._cleanup.close()


@contextmanager
def _losses_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, BrokenExecutor | CancelledError) or type(error).__name__ in _LOST:
            raise UserError(
                f"The executor lost its workers ({type(error).__name__}). Start it again and resume the run."
            ) from None
        raise


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("A scheduler address needs Dask: pip install 'viaspace[dask]'") from None
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at '{address}' ({error}). Check the address, as in tcp://HOST:8786."
        ) from None
