"""A fault of the machine or the network is retried, and is never a failed solve."""

import errno
import itertools
import subprocess
import urllib.error

import numpy as np
import pytest
from toy_models import bits, decay, decay_by_batch, toy

import tiltwise as tw
from tiltwise.solving import faults
from tiltwise.solving.solver import Solver

pytestmark = pytest.mark.usefixtures("no_pauses")


def wrapped(inner, outer):
    outer.__context__ = inner
    return outer


def flaky(forward, error, every=7):
    calls = itertools.count(1)

    def solve(x, level):
        if next(calls) % every == 0:
            raise error
        return forward(x, level)

    return solve


@pytest.mark.parametrize(
    "error",
    [
        ConnectionResetError(),
        TimeoutError(),
        MemoryError(),
        OSError(errno.ENOSPC, "No space left on device"),
        subprocess.CalledProcessError(-9, "solver"),
        subprocess.CalledProcessError(143, "solver.sh"),
        wrapped(ConnectionRefusedError(), urllib.error.URLError("refused")),
    ],
    ids=repr,
)
def test_a_passing_fault_leaves_no_mark(error):
    solver, x = Solver(toy(flaky(decay, error))), np.linspace(-1, 1, 40).reshape(20, 2)
    np.testing.assert_array_equal(solver.solve(x, 2), [decay(row, 2) for row in x])
    ledger = solver.ledger()
    assert (ledger.retries, ledger.solves[2], ledger.failures[2]) == (3, 20, 0)


@pytest.mark.parametrize(
    "error",
    [np.linalg.LinAlgError(), FileNotFoundError(), subprocess.CalledProcessError(1, "solver")],
    ids=repr,
)
def test_an_error_of_the_model_is_a_failed_solve_at_once(error):
    solver = Solver(toy(flaky(decay, error)))
    solver.solve(np.zeros((20, 2)), 0)
    assert (solver.ledger().retries, solver.ledger().failures[0]) == (0, 2)


def test_a_vectorized_batch_is_retried_whole():
    steady = tw.estimate(toy(decay_by_batch, vectorized=True), rng=0)
    shaken = tw.estimate(toy(flaky(decay_by_batch, BrokenPipeError(), 3), vectorized=True), rng=0)
    assert bits(shaken) == bits(steady)
    assert f"network: {shaken.ledger.retries}." in repr(shaken)


def test_a_lasting_fault_is_an_error_even_where_failures_are_rejected():
    problem = toy(flaky(decay, ConnectionRefusedError("no licence server"), 1), on_failure="reject")
    with pytest.raises(tw.RunError, match=r"10 times in a row at level 0.*no licence server"):
        tw.estimate(problem, rng=0)


def test_a_fault_that_is_slow_to_show_gets_fewer_retries(monkeypatch):
    monkeypatch.setattr(faults, "_MOST_SECONDS", -1)
    with pytest.raises(tw.RunError, match="3 times in a row"):
        tw.estimate(toy(flaky(decay, TimeoutError(), 1)), rng=0)
