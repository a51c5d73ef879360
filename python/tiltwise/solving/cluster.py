"""Dask, the way to many machines. It reruns a lost worker's tasks, if any worker is left."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import Any

from tiltwise.errors import InputError, RunError

PATIENCE = 60.0  # seconds without any worker, once there have been some
CONNECT_SECONDS = 10.0

_log = logging.getLogger("tiltwise")


@contextmanager
def connected(address: str) -> Iterator[Executor]:
    """An executor on the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a scheduler needs Dask: pip install 'tiltwise[dask]'") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"can't reach a Dask scheduler at {address}: {error}") from None
    try:
        yield client.get_executor()
    finally:
        client.close()


class ClusterWatch:
    """Stops a run that would wait for ever on a Dask cluster. Other executors pass every check."""

    def __init__(self, executor: Executor) -> None:
        on_dask = any(kind.__name__ == "ClientExecutor" for kind in type(executor).__mro__)
        self._client: Any = vars(executor)["_client"] if on_dask else None
        # Dask would otherwise answer a repeated order from its memory.
        self.submit_options = {"pure": False} if on_dask else {}
        self._idle_since: float | None = None
        self._staffed = on_dask and bool(self._tasks_by_worker())
        if on_dask and not self._staffed:
            _log.warning("tiltwise: waiting for the Dask cluster's first worker")

    def progressed(self) -> None:
        self._staffed, self._idle_since = True, None

    def stalled(self) -> bool:
        """Call while no task is finishing. The first workers may queue for as long as they like.

        True means that the workers have long been idle: a dropped connection took the answers.
        """
        if self._client is None:
            return False
        tasks = self._tasks_by_worker()
        self._staffed |= bool(tasks)
        if any(tasks.values()) or not self._staffed:
            self._idle_since = None
            return False
        self._idle_since = self._idle_since or time.monotonic()
        if time.monotonic() - self._idle_since < PATIENCE:
            return False
        if not tasks:
            raise RunError(f"the Dask cluster has had no workers for {PATIENCE:g} s")
        self._idle_since = None
        return True

    def _tasks_by_worker(self) -> dict[str, Any]:
        """Empty while the client is reconnecting, which it gives up by closing."""
        if self._client.status in ("closing", "closed"):
            raise RunError("the connection to the Dask scheduler is lost")
        with suppress(Exception):
            if self._client.status == "running":
                return self._client.processing()
        return {}


def workers_lost(error: Exception) -> int:
    """Dask gives up on a task only after it has seen several workers die with it."""
    return getattr(error, "allowed_failures", 0) + 1
