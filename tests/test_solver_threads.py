"""The built-in solvers share a batch among threads when allowed to, and give the same bits."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tiltwise as tw
from tiltwise import threads
from tiltwise.problems import BENCHMARKS

LIMITS = "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 3}, raising=False)
    for name in LIMITS:
        monkeypatch.delenv(name, raising=False)


def points(count, dimension):
    return np.random.default_rng(0).uniform(-1, 1, (count, dimension))


@pytest.mark.parametrize("name", BENCHMARKS)
@pytest.mark.parametrize("level", range(4))
def test_any_number_of_threads_gives_the_same_bits(name, level, monkeypatch):
    problem = BENCHMARKS[name].problem()
    x = points(int(2**19 / problem.costs[level]) + 3, problem.dimension)
    outputs, pools = [], []

    def counted_pool(count):
        pools.append(count)
        return ThreadPoolExecutor(count)

    monkeypatch.setattr(threads, "ThreadPoolExecutor", counted_pool)
    for count in "1234":
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        outputs.append(problem.forward(x, level))
        assert_array_equal(outputs[-1], outputs[0])
    assert pools == [1, 2, 3]


@pytest.mark.parametrize(
    ("count", "cost", "group", "edges"),
    [(0, 10**9, 1, [0, 0]), (100, 10, 1, [0, 100]), (17, 10**9, 8, [0, 8, 16, 17])],
)
def test_only_enough_work_is_shared_and_in_whole_groups(count, cost, group, edges):
    spans, before = [], threading.active_count()
    threads.share(spans.append, count, cost, group)
    assert sorted(spans) == list(map(slice, edges[:-1], edges[1:], strict=True))
    assert threading.active_count() <= before


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize(
    ("text", "allowed"), [("1", 1), (" 2 ", 2), ("3,1", 3), ("64", 4), ("0", 1), ("", 4), ("x", 4)]
)
def test_the_environment_limits_the_threads(name, text, allowed, monkeypatch):
    monkeypatch.setenv(name, text)
    assert threads.allowed() == allowed


def allowed_on_four_cores():
    os.sched_getaffinity = lambda pid: {0, 1, 2, 3}
    return threads.allowed()


@pytest.mark.parametrize(
    "pool",
    [
        tw.Workers,
        ThreadPoolExecutor,
        lambda count: ProcessPoolExecutor(count, multiprocessing.get_context("fork")),
    ],
)
def test_a_worker_has_one_thread(pool):
    assert allowed_on_four_cores() == 4
    with pool(1) as executor:
        assert executor.submit(allowed_on_four_cores).result() == 1


def test_the_first_row_that_fails_is_named_whichever_thread_has_it():
    x = points(512, 25)
    x[[300, 500]] *= 1000
    with pytest.raises(tw.RunError, match="row 300 "):
        tw.problems.darcy().forward(x, 3)


def test_threads_keep_the_callers_error_settings():
    settings = []
    with np.errstate(divide="raise"):
        threads.share(lambda span: settings.append(np.geterr()["divide"]), 4, 10**9)
    assert settings == ["raise"] * 4
