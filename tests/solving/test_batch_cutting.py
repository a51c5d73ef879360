"""How requests are cut, and that asking for several levels at once changes nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from toy_models import Counted, decay, decay_by_batch, toy

import tiltwise as tw
from tiltwise.solving import spare_store
from tiltwise.solving.session import solving
from tiltwise.solving.solver import BudgetSpentError, Solver
from tiltwise.solving.tasks import Cutter

POINTS = np.random.default_rng(0).normal(size=(4096, 2))


def test_levels_solved_together_match_those_solved_in_turn():
    problem = toy(decay_by_batch, vectorized=True)
    requests = [(POINTS[:300], 0), (POINTS[:0], 1), (POINTS[:70], 2), (POINTS[5:9], 0)]
    together, in_turn = Solver(problem), Solver(problem)
    for outputs, request in zip(together.solve_together(requests), requests, strict=True):
        np.testing.assert_array_equal(outputs, in_turn.solve(*request))
    assert together.work == in_turn.work == 304 + 70 * 16
    assert together.ledger().solves.tolist() == [304, 0, 70]


def test_a_joint_request_over_budget_solves_nothing():
    forward = Counted()
    with pytest.raises(BudgetSpentError):
        Solver(toy(forward), max_work=20).solve_together([(POINTS[:10], 0), (POINTS[:1], 2)])
    assert forward.points == 0


@pytest.mark.parametrize(
    ("vectorized", "batch_size", "counts"),
    [(False, None, [20, 8, 4]), (True, 2, [40, 16, 8]), (True, None, [2048, 0, 0])],
)
def test_32_workers_all_get_work_at_once(vectorized, batch_size, counts):
    everyone = threading.Barrier(32, timeout=30)

    def forward(x, level):
        everyone.wait()
        return decay(x, level)

    forward.batch_size = batch_size
    problem = toy(forward, vectorized=vectorized)
    with ThreadPoolExecutor(32) as pool, solving(problem, 0, executor=pool) as (solver, _):
        solver.solve_together([(POINTS[:count], level) for level, count in enumerate(counts)])
    assert not solver.ledger().failures.any()


def test_slow_wide_batches_on_workers_draw_advice_once(caplog):
    problem = toy(vectorized=True)
    for parallel, seconds in ((False, 5.0), (True, 0.01), (True, 5.0)):
        assert "batch_size" not in caplog.text
        cutter = Cutter(problem, problem.costs, parallel)
        for _ in range(4):
            cutter.timed(0, 64, seconds)
    assert caplog.text.count("forward.batch_size") == 1


def test_the_batch_size_may_depend_on_the_level():
    sizes = []

    def forward(x, level):
        sizes.append(len(x))
        return decay(x, level)

    forward.batch_size = lambda level: 1000 // 10**level
    Solver(toy(forward, vectorized=True)).solve_together([(POINTS[:1500], 0), (POINTS[:25], 2)])
    assert sizes == [10, 10, 5, 1000, 500]


def test_solves_held_for_a_store_outlive_the_callers_arrays(tmp_path, monkeypatch):
    problem, path, x = toy(vectorized=True), tmp_path / "store", POINTS[:10].copy()
    with solving(problem, 0, store=spare_store.IfSlow(path)) as (solver, _):
        outputs = solver.solve(x, 0)
        expected = outputs.copy()
        x[:] = outputs[:] = 0
        monkeypatch.setattr(spare_store.SpareStore, "_price", lambda self: 0)
        solver.solve(POINTS[10:20], 0)
    with solving(problem, 0, store=path) as (solver, _):
        np.testing.assert_array_equal(solver.solve(POINTS[:10], 0), expected)
    assert solver.ledger().stored[0] == 10


@pytest.mark.parametrize("batch_size", [0, lambda level: 0.5])
def test_a_bad_batch_size_is_refused(batch_size):
    forward = Counted()
    forward.batch_size = batch_size
    with pytest.raises(tw.InputError, match=r"forward\.batch_size"):
        tw.estimate(toy(forward, vectorized=True))
