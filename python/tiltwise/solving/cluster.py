"""Dask, the way to many machines. It reruns a lost worker's tasks, if any worker is left."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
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
        self._empty_since: float | None = None
        self._staffed = on_dask and self._has_workers()
        if on_dask and not self._staffed:
            _log.warning("tiltwise: waiting for the Dask cluster's first worker")

    def check(self) -> None:
        """Call while no task is finishing. The first workers may queue for as long as they like."""
        if self._client is None:
            return
        if self._has_workers():
            self._staffed, self._empty_since = True, None
        elif self._staffed:
            self._empty_since = self._empty_since or time.monotonic()
            if time.monotonic() - self._empty_since > PATIENCE:
                raise RunError(f"the Dask cluster has had no workers for {PATIENCE:g} s")

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads())
        except Exception as error:
            raise RunError(f"the connection to the Dask scheduler is lost: {error!r}") from None


def workers_lost(error: Exception) -> int:
    """Dask gives up on a task only after it has seen several workers die with it."""
    return getattr(error, "allowed_failures", 0) + 1
