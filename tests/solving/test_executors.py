"""Any executor gives the serial run's bits, whatever happens to its workers."""

import functools
import multiprocessing
import os
import signal
import threading
import time
import traceback
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from toy_models import (
    DECAY,
    bits,
    decay,
    decay_by_batch,
    dying_once,
    is_running,
    patchy_decay,
    toy,
    wait_until,
)

import tiltwise as tw
from tiltwise.solving.session import solving


@pytest.fixture(scope="module")
def workers():
    with tw.Workers(2) as pool:
        yield pool


def forking_pool():
    return ProcessPoolExecutor(2, multiprocessing.get_context("fork"))


def solve(problem, executor, count=4, level=0):
    with solving(problem, 0, executor=executor) as (solver, _):
        return solver.solve(np.linspace(-1, 1, 2 * count).reshape(count, 2), level)


@pytest.mark.parametrize(
    "problem",
    [DECAY, toy(patchy_decay), toy(decay_by_batch, vectorized=True)],
    ids=["plain", "failing", "vectorized"],
)
def test_bits_do_not_depend_on_the_executor(problem, workers):
    expected = bits(tw.estimate(problem, rng=0))
    assert bits(tw.estimate(problem, rng=0, executor=workers)) == expected
    for pool in (ThreadPoolExecutor(1), ThreadPoolExecutor(7), forking_pool()):
        with pool:
            assert bits(tw.estimate(problem, rng=0, executor=pool)) == expected


def test_large_closures_and_cached_functions_travel(workers, serial):
    mesh = np.ones(100_000)
    scale = functools.cache(lambda level: mesh[level])
    problem = toy(lambda x, level: scale(level) * decay(x, level))
    with forking_pool() as standard:
        for pool in (workers, standard):
            result = tw.estimate(problem, rng=0, executor=pool)
            assert (bits(result), result.ledger.retries) == (bits(serial), 0)


def test_a_solver_that_cannot_be_pickled_is_refused_by_processes_only(workers):
    lock = threading.Lock()
    problem = toy(lambda x, level: decay(x, level) + lock.locked())
    with ThreadPoolExecutor(2) as threads:
        assert np.isfinite(solve(problem, threads)).all()
    with forking_pool() as standard:
        for pool in (workers, standard):
            with pytest.raises(tw.InputError, match=r"can't be sent.*lock"):
                solve(problem, pool)


def test_workers_have_one_blas_thread():
    def threads(x, level):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2), forking_pool() as pool, ThreadPoolExecutor(2) as shared:
        assert pool.submit(max, 1, 2).result() == 2  # forked while unpinned
        assert threads(0, 0) == 2
        assert (solve(toy(threads), pool) == 1).all()
        assert (solve(toy(threads), shared) == 1).all()
        assert threads(0, 0) == 2


def test_a_killed_worker_is_replaced(workers, serial, tmp_path):
    with forking_pool() as standard:
        for name, pool in (("ours", workers), ("standard", standard)):
            result = tw.estimate(toy(dying_once(tmp_path / name)), rng=0, executor=pool)
            assert (tmp_path / name).exists()
            assert (bits(result), result.ledger.retries) == (bits(serial), 1)


def crash(x, level):
    if x[0] == -1:
        os.kill(os.getpid(), signal.SIGKILL)
    return decay(x, level)


def test_a_point_that_kills_every_worker_is_named(workers, monkeypatch):
    monkeypatch.setattr("tiltwise.solving.dispatch._MOST_LOSSES", 2)
    with pytest.raises(tw.RunError, match=r"level 0, x = \[-1.0, .* lost 2 times.*signal 9"):
        solve(toy(crash, on_failure="reject"), workers)


def test_a_standard_pool_that_keeps_breaking_is_an_error():
    with forking_pool() as pool, pytest.raises(tw.RunError, match="a worker was lost"):
        solve(toy(crash), pool)


class StubbornError(Exception):
    """It can be pickled, but not unpickled."""

    def __init__(self, code, text):
        super().__init__(text)


@pytest.mark.parametrize("error", [ZeroDivisionError("singular"), None])
def test_the_original_error_comes_back_from_a_worker(workers, error):
    def forward(x, level):
        raise error or StubbornError(3, "singular")

    with pytest.raises(tw.RunError, match=r"failed at level 2, x = .*singular") as caught:
        solve(toy(forward), workers, level=2)
    cause = caught.value.__cause__
    assert type(cause) is (ZeroDivisionError if error else RuntimeError)
    assert "in forward" in "".join(traceback.format_exception(cause))


def test_a_malformed_output_is_reported_from_a_worker(workers):
    with pytest.raises(tw.InputError, match="must be real numbers"):
        solve(toy(lambda x, level: "done"), workers)


class Careless(Executor):
    """Cancels every seventh task, up to seven of them, and runs the others at once."""

    submitted = 0

    def submit(self, function, /, *arguments):
        self.submitted += 1
        future = Future()
        if self.submitted % 7 or self.submitted > 49:
            future.set_result(function(*arguments))
        else:
            future.cancel()
        return future


def test_cancelled_tasks_are_submitted_again(serial):
    result = tw.estimate(DECAY, rng=0, executor=Careless())
    assert bits(result) == bits(serial) and result.ledger.retries > 0


def test_unusable_executors_are_refused():
    with pytest.raises(tw.InputError, match="executor must be"):
        tw.estimate(DECAY, executor=4)
    with ThreadPoolExecutor(1) as pool:
        pass
    with pytest.raises(tw.RunError, match="takes no more work"):
        tw.estimate(DECAY, executor=pool)
    for count in (0, 2.5, 10**6):
        with pytest.raises(tw.InputError, match="number of workers"):
            tw.Workers(count)


def test_an_error_does_not_wait_for_running_solves():
    with pytest.raises(KeyboardInterrupt), tw.Workers(1) as pool:
        pid = pool.submit(os.getpid).result()
        wait_until(pool.submit(time.sleep, 3600).running)
        raise KeyboardInterrupt
    assert not is_running(pid)


def test_workers_that_are_never_shut_down_end_with_their_executor():
    pid = tw.Workers(1).submit(os.getpid).result()
    wait_until(lambda: not is_running(pid))
