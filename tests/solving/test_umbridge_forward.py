"""`UMBridge` against the real server, and against a stand-in for what other servers say."""

import itertools
import pickle
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import umbridge_server
from toy_models import bits, toy

import tiltwise as tw
from tiltwise.solving.parcel import pack
from tiltwise.solving.solver import Solver, failed

pytestmark = pytest.mark.usefixtures("no_pauses")

CELLS = 8, 16, 32
POINTS = np.array([[-0.5, 0.1], [0.5, 0.1]])


@contextmanager
def real_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        command = [sys.executable, umbridge_server.__file__, str(descriptor)]
        process = subprocess.Popen(command, pass_fds=[descriptor], stderr=subprocess.DEVNULL)
    with process:
        try:
            yield url, process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url():
    with real_server() as (url, _):
        yield url


def posed(forward, **changes):
    data = umbridge_server.decay(0.2, 0.1, 1000)
    return toy(forward, likelihood=tw.Gaussian(data, sd=0.05), **changes)


def bridge(url, fault=None, **options):
    configs = [{"cells": cells, "fault": fault} for cells in np.array(CELLS)]
    return tw.UMBridge(url, configs, **options)


def test_a_served_solver_gives_the_bits_of_a_local_one(url):
    local = posed(lambda x, level: umbridge_server.decay(*x, CELLS[level]))
    with ThreadPoolExecutor(4) as pool:
        served = tw.estimate(posed(bridge(url + "/")), rng=0, executor=pool)
    assert bits(served) == bits(tw.estimate(local, rng=0))


def test_it_can_be_sent_to_workers_and_given_batches(url):
    forward = pickle.loads(pack(bridge(url, name="decay")))
    outputs = Solver(posed(forward, vectorized=True)).solve(POINTS, 1)
    assert outputs.tolist() == [umbridge_server.decay(*x, 16) for x in POINTS]


@pytest.mark.parametrize("fault", ["raise", "nan", "inf", "-inf"])
def test_the_solvers_own_failures_are_failed_solves(url, fault):
    solver = Solver(posed(bridge(url, fault)))
    assert failed(solver.solve(POINTS, 0)).tolist() == [False, True]
    assert (solver.ledger().failures[0], solver.ledger().retries) == (1, 0)
    with pytest.raises(tw.RunError, match=r"failed at level 2, x = \[0.5, 0.1\]"):
        solver.solve(POINTS, 2)


def test_mistakes_in_the_set_up_are_named(url):
    for problem, match in [
        (posed(bridge(url, name="growth")), "ModelNotFound.*decay"),
        (posed(bridge(url, "short")), "InvalidOutput"),
        (posed(bridge(url + "/api")), "404.*Is it a UM-Bridge server"),
        (posed(bridge(url), levels=1), "one config for each level"),
        (posed(bridge(url), prior=[toy().prior[0]] * 3), "takes 2 parameters"),
    ]:
        with pytest.raises(tw.InputError, match=match):
            tw.estimate(problem, rng=0)


def test_a_solve_that_times_out_is_an_error(url):
    with pytest.raises(tw.RunError, match="timed out"):
        tw.estimate(posed(bridge(url, "slow", timeout=0.02), on_failure="reject"), rng=0)


def test_a_server_that_dies_is_an_error_and_the_store_survives_it(url, tmp_path):
    with real_server() as (doomed, process):
        forward, calls = bridge(doomed), itertools.count()

        def watched(x, level):
            if next(calls) == 100:
                process.kill()
                process.wait()
            return forward(x, level)

        with pytest.raises(tw.RunError, match=f"no answer from the UM-Bridge server at {doomed}"):
            tw.estimate(posed(watched, on_failure="reject"), rng=0, store=tmp_path / "store")
    ledger = tw.estimate(posed(bridge(url)), rng=0, store=tmp_path / "store").ledger
    assert ledger.stored[0] > 50 and not ledger.failures.any()


@contextmanager
def scripted_server(answers):
    """Answers /Evaluate with each (status, body) in turn. None drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            answer = answers.pop(0) if self.path == "/Evaluate" else (200, b'{"inputSizes": [2]}')
            if answer is not None:
                self.send_response_only(answer[0])
                self.send_header("Content-Length", str(len(answer[1]) + (answer[1] == b"{")))
                self.end_headers()
                self.wfile.write(answer[1])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_dropped_connections_and_busy_proxies_are_retried():
    answers = [None, (200, b"{"), (503, b"busy"), (200, b'{"output": [[1, 2.5]]}')]
    with scripted_server(answers) as url:
        solver = Solver(posed(bridge(url, name="any")))
        assert solver.solve(POINTS[:1], 2).tolist() == [[1, 2.5]]
    assert (solver.ledger().retries, solver.ledger().failures.sum()) == (3, 0)


@pytest.mark.parametrize("spelling", [b"NaN", b"null", b"-Infinity", b"None"])
def test_other_servers_ways_of_writing_a_failure(spelling):
    with scripted_server([(200, b'{"output": [[1, %s]]}' % spelling)]) as url:
        assert failed(Solver(posed(bridge(url, name="any"))).solve(POINTS[:1], 0)).all()


@pytest.mark.parametrize(
    ("arguments", "match"),
    [
        (["localhost:4242"], "url must"),
        ([4242], "url must"),
        (["http://localhost:port"], "url must"),
        (["http://localhost:4242", {"cells": 8}], "a dict for each level"),
        (["http://localhost:4242", [{"mesh": object()}]], "JSON"),
    ],
)
def test_bad_arguments_are_refused(arguments, match):
    with pytest.raises(tw.InputError, match=match):
        tw.UMBridge(*arguments)
