"""Local worker processes that are replaced one by one when they die, and never outlive their owner.

The standard library's pool loses every running solve when one worker dies, can't say which solve
killed it, and leaves its workers behind when the owner is killed.
"""

import multiprocessing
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

from tiltwise import threads
from tiltwise.checks import whole_number
from tiltwise.errors import InputError, RunError
from tiltwise.solving.parcel import pack

MAX_WORKERS = 512

_ONE_BLAS_THREAD = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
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
                self._workers.append(_Worker(self._first_process()))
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

    def _first_process(self) -> Any:
        return _spawn()

    def _call(self, job: Callable[[], Any]) -> Any:
        packed, worker = pack(job), self._idle.get()
        try:
            succeeded, value = pickle.loads(worker.call(packed))
        finally:
            self._idle.put(worker)
        if not succeeded:
            raise value
        return value


class ForkedWorkers(Workers):
    """Starts at once, by forking. Only for a process that has run none of a user's code yet.

    That code may start threads, such as OpenMP's, that hang a fork. So replacements are spawned.
    """

    def _first_process(self) -> Any:
        if sys.platform != "linux" or threading.active_count() > 1:
            return _spawn()
        return _Fork([pipe for worker in self._workers for pipe in worker.pipes])


class _Fork:
    """A forked worker, with as much of `Popen`'s interface as `_Worker` uses."""

    def __init__(self, others_pipes: list[IO[bytes]]) -> None:
        (orders, ordering), (reading, replies) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(ordering, "wb"), os.fdopen(reading, "rb")
        arguments = orders, replies, [self.stdin, self.stdout, *others_pipes]
        self._child = multiprocessing.get_context("fork").Process(None, _serve_fork, args=arguments)
        try:
            self._child.start()
        finally:
            os.close(orders)
            os.close(replies)
        self.pid, self.kill = self._child.pid, self._child.kill

    def poll(self) -> int | None:
        return self._child.exitcode

    def wait(self, seconds: float | None = None) -> int | None:
        self._child.join(seconds)
        return self.poll()


class _Worker:
    """One process, spoken to through its standard input and output."""

    def __init__(self, process: Any) -> None:
        self._process, self._lock, self._dismissed = process, threading.Lock(), False

    @property
    def pipes(self) -> tuple[IO[bytes], IO[bytes]]:
        return self._process.stdin, self._process.stdout

    def call(self, job: bytes) -> bytes:
        with self._lock:
            if self._dismissed:
                raise WorkerLostError("the workers were shut down")
            if self._process.poll() is not None:
                self.reap(0)
                self._process = _spawn()
        try:
            _send(job, self._process.stdin)
            return pickle.load(self._process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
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
            self._process.kill()  # in case it has no group yet
            self._process.stdout.close()
            with suppress(OSError):
                self._process.stdin.close()
        return self._process.wait()


def _spawn() -> subprocess.Popen[bytes]:
    # In a session of its own, Ctrl-C reaches only the owner, so no solve seems to fail of it.
    return subprocess.Popen(
        [sys.executable, "-u", "-c", _SERVE, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_BLAS_THREAD,
        start_new_session=True,
    )


def _serve_fork(orders: int, replies: int, owners_pipes: list[IO[bytes]]) -> None:
    """Put a fork in the state that `_spawn` gives a new process."""
    os.setsid()
    os.environ.update(_ONE_BLAS_THREAD)
    for pipe in owners_pipes:
        pipe.close()
    for descriptor, standard in ((orders, 0), (replies, 1)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    sys.stdout = sys.stderr
    serve()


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
    threads.in_worker = True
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
