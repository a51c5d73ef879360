"""Local worker processes that are replaced one by one when they die, and never outlive their owner.

The standard library's pool loses every running solve when one worker dies, can't say which solve
killed it, and leaves its workers behind when the owner is killed.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any

from tiltwise.checks import whole_number
from tiltwise.errors import InputError, RunError
from tiltwise.solving.parcel import pack

MAX_WORKERS = 512

_BLAS_THREADS = "OPENBLAS_NUM_THREADS MKL_NUM_THREADS BLIS_NUM_THREADS VECLIB_MAXIMUM_THREADS"
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; import tiltwise.solving.workers as w; w.serve()"
_EXIT_SECONDS = 1.0


class WorkerLostError(Exception):
    """A worker process died while it held a task."""


class Workers(Executor):
    """An executor of `count` local processes, each with one BLAS thread.

    Lambdas, closures and functions defined in a script or a notebook all work, and a script needs
    no ``if __name__ == "__main__"``. What the workers print goes to standard error.

    Examples
    --------
    >>> with Workers(2) as workers:
    ...     workers.submit(lambda: 6 * 7).result()
    42
    """

    def __init__(self, count: int) -> None:
        if whole_number("the number of workers", count) > MAX_WORKERS:
            raise InputError(f"the number of workers must be at most {MAX_WORKERS}, not {count}")
        self._threads = ThreadPoolExecutor(count, "tiltwise")
        self._workers: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._release = weakref.finalize(self, _release, self._workers)  # even if never shut down
        try:
            for _ in range(count):
                self._workers.append(_Worker())
                self._idle.put(self._workers[-1])
        except OSError as error:
            self.shutdown(wait=False)
            raise RunError(f"can't start {count} workers: {error.strerror}") from None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._call, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Without `wait`, running tasks are killed and the rest cancelled."""
        self._threads.shutdown(wait, cancel_futures=cancel_futures or not wait)
        if not wait:
            for worker in self._workers:
                worker.dismiss(at_once=True)
            self._threads.shutdown()
        self._release()

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        self.shutdown(wait=kind is None)

    def _call(self, job: Callable[[], Any]) -> Any:
        packed, worker = pack(job), self._idle.get()
        try:
            succeeded, value = pickle.loads(worker.call(packed))
        finally:
            self._idle.put(worker)
        if not succeeded:
            raise value
        return value


class _Worker:
    """One process, spoken to through its standard input and output."""

    def __init__(self) -> None:
        self._lock, self._dismissed = threading.Lock(), False
        self._start()

    def call(self, job: bytes) -> bytes:
        with self._lock:
            if self._dismissed:
                raise WorkerLostError("the workers were shut down")
            if self._process.poll() is not None:
                self.reap(0)
                self._start()
        try:
            _send(job, self._process.stdin)
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self.reap(_EXIT_SECONDS)
            how = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit code {code}"
            raise WorkerLostError(f"its worker died ({how})") from None

    def dismiss(self, at_once: bool) -> None:
        with self._lock, suppress(OSError):
            self._dismissed = True
            if at_once:
                self._process.kill()
            else:
                self._process.stdin.close()

    def reap(self, seconds: float) -> int:
        """Give the process that long to end, then end it and whatever programs it started."""
        if not self._process.stdout.closed:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            _kill_group(self._process.pid)
            self._process.stdout.close()
            with suppress(OSError):
                self._process.stdin.close()
        return self._process.wait()

    def _start(self) -> None:
        # In a session of its own, Ctrl-C reaches only the owner, so no solve seems to fail of it.
        self._process: Any = subprocess.Popen(
            [sys.executable, "-u", "-c", _SERVE, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_BLAS_THREADS.split(), "1"),
            start_new_session=True,
        )


def _release(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.dismiss(at_once=False)
    deadline = time.monotonic() + _EXIT_SECONDS
    for worker in workers:
        worker.reap(deadline - time.monotonic())


def serve() -> None:
    """The life of a worker process."""
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    del sys.argv[1:]
    if hasattr(os, "register_at_fork"):  # a fork that held the pipe would hide this worker's death
        os.register_at_fork(after_in_child=partial(os.dup2, nothing, replies.fileno()))
    jobs: SimpleQueue[bytes | None] = SimpleQueue()
    threading.Thread(target=_listen, args=(orders, jobs), daemon=True).start()
    while (job := jobs.get()) is not None:
        try:
            reply = pack((True, pickle.loads(job)()))
        except Exception as error:
            reply = pack((False, error))
        try:
            _send(reply, replies)
        except OSError:
            _kill_group(os.getpid())


def _listen(orders: IO[bytes], jobs: SimpleQueue[bytes | None]) -> None:
    """The pipe closes when the owner is done or dead, even in the middle of a long solve."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(orders))
    jobs.put(None)
    time.sleep(_EXIT_SECONDS)
    _kill_group(os.getpid())


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _kill_group(leader: int) -> None:
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(leader, signal.SIGKILL)
        else:
            os.kill(leader, signal.SIGTERM)
