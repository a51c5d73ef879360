"""A run that is killed, interrupted or out of disk goes on to the same bits."""

import multiprocessing
import os
import resource
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from toy_models import (
    Counted,
    bits,
    decay,
    is_running,
    start_command,
    toy,
    wait_until,
    write_model,
)

import tiltwise as tw
from tiltwise.solving.store import Store

FORK = multiprocessing.get_context("fork")


def test_sigkill_at_random_moments(tmp_path, serial):
    """Most of a run's time here goes to writing the store, so that is where most kills land."""
    path, calls, rng = tmp_path / "store", FORK.RawValue("i"), np.random.default_rng(0)

    def forward(x, level):
        calls.value += 1
        return decay(x, level)

    kills = 12
    for _ in range(kills):
        run = FORK.Process(target=lambda: tw.estimate(toy(forward), rng=0, store=path))
        goal = calls.value + rng.integers(100)
        run.start()
        while run.is_alive() and not (calls.value >= goal and path.exists()):
            time.sleep(1e-4)
        run.kill()
        run.join()
        assert run.exitcode in (0, -signal.SIGKILL)
    result = tw.estimate(toy(forward), rng=0, store=path)
    assert bits(result) == bits(serial)
    # A kill loses at most one task of 32 quick solves, and each restart makes at most 5 checks.
    assert calls.value <= serial.ledger.solves.sum() + kills * (32 + 5)
    assert result.ledger.stored.any()


@pytest.mark.parametrize("statement", ["CREATE TABLE solves", "INSERT INTO run", "PRAGMA journal"])
def test_sigkill_while_the_store_is_being_made(tmp_path, statement):
    def make():
        def connect(*arguments, real=sqlite3.connect, **options):
            db = real(*arguments, **options)
            db.set_trace_callback(lambda sql: statement in sql and os.kill(os.getpid(), 9))
            return db

        sqlite3.connect = connect
        Store(tmp_path / "store", 5)

    run = FORK.Process(target=make)
    run.start()
    run.join()
    assert run.exitcode == -signal.SIGKILL
    store = Store(tmp_path / "store", 5)
    store.close()
    assert store.seed == 5


def test_ctrl_c_loses_only_the_slow_solve_that_it_interrupts(tmp_path, serial):
    def interrupted(x, level):
        if first.points == 20:
            raise KeyboardInterrupt
        time.sleep(0.01)
        return decay(x, level)

    first = Counted(interrupted)
    with pytest.raises(KeyboardInterrupt):
        tw.estimate(toy(first), rng=0, store=tmp_path / "store")
    assert [file.name for file in tmp_path.iterdir()] == ["store"]
    with closing(Store(tmp_path / "store", 0)) as store:
        assert len(list(store.records(0, failures=False))) == 19
    assert bits(tw.estimate(toy(), store=tmp_path / "store")) == bits(serial)


def test_a_failed_write_stops_the_run_and_spoils_nothing(tmp_path, serial):
    path = tmp_path / "store"

    def run_out_of_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        with pytest.raises(tw.RunError, match="can't write to the store"):
            tw.estimate(toy(), rng=0, store=path)

    run = FORK.Process(target=run_out_of_room)
    run.start()
    run.join()
    assert run.exitcode == 0
    result = tw.estimate(toy(), rng=0, store=path)
    assert bits(result) == bits(serial)
    assert 0 < result.ledger.stored.sum() < result.ledger.solves.sum()


STALLING = """
stall = Path(__file__).with_name("stall")

def solve(x, level):
    if stall.exists():
        if level > 0:
            stall.with_name(f"{os.getpid()}.pid").touch()
            time.sleep(3600)
        time.sleep(0.003)
    return decay(x, level)

problem = toy(solve)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_goes_on_with_no_seed_and_no_store_named(tmp_path, command, how):
    model = write_model(tmp_path, STALLING)
    (tmp_path / "stall").touch()
    with start_command("run", model, "--workers", 2, start_new_session=True) as run:
        try:
            wait_until(lambda: list(tmp_path.glob("*.pid")) or run.poll() is not None)
        finally:
            os.killpg(run.pid, how)
        errors = run.communicate()[1]
    assert run.returncode == (130 if how == signal.SIGINT else -how)
    assert "model.tiltwise-store" in errors and "Traceback" not in errors
    wait_until(lambda: not any(is_running(int(file.stem)) for file in tmp_path.glob("*.pid")))
    (tmp_path / "stall").unlink()
    _, resumed, _ = command("run", model)
    assert resumed["ledger"]["stored"][0] > 100
    assert resumed["mean"] == tw.estimate(toy(), rng=resumed["seed"]).mean.tolist()
    assert how == signal.SIGKILL or f"seed was {resumed['seed']}" in errors
