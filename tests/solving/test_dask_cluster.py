"""Against a real Dask cluster on loopback."""

import itertools
import socket
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from distributed.cfexecutor import ClientExecutor
from toy_models import bits, decay_by_batch, dying_once, toy, write_model

import tiltwise as tw
from tiltwise.solving import cluster
from tiltwise.solving.session import solving

LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(workers):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=2,
            host=LOOPBACK,
            scheduler_port=0,
            # A scheduler serves HTTP even without a dashboard, by default on every interface.
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            worker_dashboard_address=f"{LOOPBACK}:0",
            silence_logs=60,
        ) as running,
    ):
        owner = psutil.Process()
        ours = [owner, *(psutil.Process(nanny.pid) for nanny in running.workers.values())]
        assert {link.laddr.ip for process in ours for link in process.net_connections()} == {
            LOOPBACK
        }
        yield running


def test_a_cluster_gives_the_serial_bits_though_a_worker_is_killed(tmp_path, command, serial):
    model = write_model(tmp_path, f"problem = toy(dying_once(Path({str(tmp_path / 'dead')!r})))")
    vectorized = toy(decay_by_batch, vectorized=True)
    with local_cluster(2) as running, Client(running, set_as_default=False) as client:
        code, result, _ = command(
            "run", model, "--seed", 0, "--scheduler", running.scheduler_address
        )
        results = [
            tw.estimate(vectorized, rng=0, executor=e) for e in (client, client.get_executor())
        ]
    assert (tmp_path / "dead").exists()
    assert (code, result["mean"]) == (0, serial.mean.tolist())
    assert result["ledger"]["solves"] == serial.ledger.solves.tolist()
    assert not any(result["ledger"]["failures"])
    assert bits(results[0]) == bits(results[1]) == bits(tw.estimate(vectorized, rng=0))


def test_answers_lost_on_the_way_back_are_asked_for_again(monkeypatch):
    def lose_the_first(future):
        return ClientExecutor._wrap_future(executor, future) if next(calls) else Future()

    calls = itertools.count()
    monkeypatch.setattr(cluster, "PATIENCE", 0.0)
    with local_cluster(1) as running, cluster.connected(running.scheduler_address) as executor:
        monkeypatch.setattr(executor, "_wrap_future", lose_the_first)
        with solving(toy(), 0, executor=executor) as (solver, _):
            assert np.isfinite(solver.solve(np.eye(2), 0)).all()
    assert solver.ledger().retries > 0


@pytest.mark.parametrize("loss", ["workers", "scheduler"])
def test_a_cluster_that_is_gone_does_not_hang_a_run(tmp_path, monkeypatch, loss):
    monkeypatch.setattr(cluster, "PATIENCE", 0.5)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3)
    with local_cluster(1) as running, cluster.connected(running.scheduler_address) as executor:
        executor.submit(int).result()
        running.workers[0].close_gracefully()  # so that its nanny won't restart it
        problem = toy(dying_once(tmp_path / "dead", decay_by_batch), vectorized=True)
        if loss == "scheduler":
            monkeypatch.setattr(cluster, "PATIENCE", 3600)
            threading.Timer(0.5, running.sync, [running.scheduler.close]).start()
        with pytest.raises(tw.RunError, match="no workers" if loss == "workers" else "scheduler"):
            tw.estimate(problem, rng=0, executor=executor)


def test_a_scheduler_that_is_not_there_is_an_error(tmp_path, command, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{unused.getsockname()[1]}"
        code, _, errors = command(
            "run", write_model(tmp_path, "problem = DECAY"), "--scheduler", address
        )
    assert code == 2 and f"can't reach a Dask scheduler at {address}" in errors
