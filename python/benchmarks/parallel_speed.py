"""How well workers are used, and what a solve costs beyond the solver, for docs/clusters.md.

python python/benchmarks/parallel_speed.py [speedup] [busy] [overhead]

These are wall-clock times, so `speedup` needs two idle cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

import tiltwise as tw
from tiltwise.checks import Array
from tiltwise.solving.session import solving

TIMES = np.linspace(0.2, 2, 6)
SPIN_SECONDS = 0.02
# At level 0. Dask itself would fill two cores at the rate of the shorter solves.
SLEEP_SECONDS = {"threads": 0.25, "Workers": 0.25, "Dask": 1.0}
MANY = 32
POINTS = 8192


def decay(x: Array, level: int) -> Array:
    bias = 0.04 / 4**level * TIMES * np.sin(x[1] + 1)
    return np.exp(x[0] - np.exp(x[1]) * TIMES) * (1 + bias) + 0.1 * x[2] * TIMES


def spinning(x: Array, level: int) -> Array:
    until = time.thread_time() + SPIN_SECONDS
    while time.thread_time() < until:
        pass
    return decay(x, level)


# What `tiltwise run` finds in this file.
problem = tw.Problem(
    prior=[stats.norm(0, 0.5)] * 3,
    forward=spinning,
    levels=3,
    likelihood=tw.Gaussian(decay(np.array([0.2, 0.1, 0.3]), 9), sd=0.03),
)


def speedup() -> None:
    """Whole commands, start-up and the store included: a short run, and a longer one."""

    def seconds(*options: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            command = ["tiltwise", "run", __file__, "--seed", "0", "--store", f"{folder}/store"]
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", *command, *options], check=True, capture_output=True
            )
            return time.perf_counter() - began

    for goal, repeats in (((), 3), (("--atol", "0.001"), 1)):
        times = [(seconds(*goal), seconds(*goal, "--workers", "2")) for _ in range(repeats)]
        alone, shared = np.min(times, axis=0)
        print(f"20 ms solver {goal}: {alone:.1f} s, {shared:.1f} s on 2: {alone / shared:.2f} ×")


@contextmanager
def dask_threads(count: int) -> Iterator[Executor]:
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=count // 2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client.get_executor()


EXECUTORS: dict[str, Callable[[int], AbstractContextManager[Executor]]] = {
    "threads": ThreadPoolExecutor,
    "Workers": tw.Workers,
    "Dask": dask_threads,
}


def busy_share(executor: Executor, sleeps: list[float], atol: float | None) -> str:
    """The time that the solver slept, over the whole run's time on every worker."""

    def sleeping(x: Array, level: int) -> Array:
        time.sleep(sleeps[level])
        return decay(x, level)

    began = time.perf_counter()
    result = tw.estimate(replace(problem, forward=sleeping), atol=atol, executor=executor, rng=0)
    share = result.ledger.solves @ sleeps / (MANY * (time.perf_counter() - began))
    return f"{share:.0%} of {result.ledger.solves.sum():,}"


def warm_up(executor: Executor, count: int) -> None:
    """Until every worker has started and imported the package."""
    slow = replace(problem, forward=lambda x, level: time.sleep(0.1) or x)  # type: ignore[func-returns-value]
    with solving(slow, 0, executor=executor) as (solver, _):
        solver.solve(np.zeros((2 * count, 3)), 0)


def busy() -> None:
    print(f"| Busy share of {MANY} workers | Levels alike | 1 : 4 : 16 | 1 : 4 : 16, tighter |")
    for name, make in EXECUTORS.items():
        alike, graded = [SLEEP_SECONDS[name]] * 3, list(SLEEP_SECONDS[name] * problem.costs)
        with make(MANY) as executor:
            warm_up(executor, MANY)
            cases = (alike, None), (graded, None), (graded, 0.001)
            print(f"| {name} | {' | '.join(busy_share(executor, *case) for case in cases)} |")


def overhead() -> None:
    """With a solver that does nothing, on 2 workers. The best of three."""
    free = replace(problem, forward=lambda x, level: x)
    x = np.random.default_rng(0).normal(size=(POINTS, 3))

    def microseconds(executor: Executor | None = None, store: Path | None = None) -> float:
        began = time.perf_counter()
        with solving(free, 0, executor=executor, store=store) as (solver, _):
            for request in np.split(x, POINTS // 256):
                solver.solve(request, 0)
        return (time.perf_counter() - began) / POINTS * 1e6

    with tempfile.TemporaryDirectory() as folder:
        for name in ("writing a store", "reading a store"):
            best = min(microseconds(store=Path(folder, str(n))) for n in range(3))
            print(f"| {name} | {best:.0f} µs |")
    print(f"| in this process | {min(microseconds() for _ in range(3)):.0f} µs |")
    for name, make in EXECUTORS.items():
        with make(2) as executor:
            print(f"| {name} | {min(microseconds(executor) for _ in range(3)):.0f} µs |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speedup, busy, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        parts[name]()
