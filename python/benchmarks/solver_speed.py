"""Time the benchmark problems' solvers against plain.py, for docs/problems.md.

python python/benchmarks/solver_speed.py [elliptic] [darcy] [navier-stokes]

All is on one thread but the last column, which needs two idle cores.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import plain
from one_thread import one_thread

from tiltwise.checks import Array
from tiltwise.problems import BENCHMARKS

ROUNDS = 7
SECONDS_PER_TIMING = 0.02


def seconds_per_call(function: Callable[[], object]) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_TIMING:
        function()
        calls += 1
    return elapsed / calls


def best_seconds(functions: list[Callable[[], object]]) -> Array:
    """Each function's best wall-clock time, over interleaved runs."""
    return np.array([[seconds_per_call(f) for f in functions] for _ in range(ROUNDS)]).min(axis=0)


def compare(ours: Callable[[Array], object], theirs: Callable[[Array], object], x: Array) -> str:
    """Table cells with our time for a row, plain.py's and their ratio."""
    fast, slow = best_seconds([partial(ours, x), partial(theirs, x)]) / len(x) * 1e6
    return f"{rounded(fast)} | {rounded(slow)} | {slow / fast:.1f}"


def two_core_gain(function: Callable[[], object]) -> float:
    def on_two_threads() -> None:
        os.environ["OMP_NUM_THREADS"] = "2"
        function()
        os.environ["OMP_NUM_THREADS"] = "1"

    one, two = best_seconds([function, on_two_threads])
    return one / two


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def report(name: str) -> None:
    problem, plain_name = BENCHMARKS[name].problem(), name.replace("-", "_")
    assert problem.quantity is not None
    x = problem.prior[0].rvs((4096, problem.dimension), random_state=np.random.default_rng(0))
    solver = getattr(plain, plain_name)
    forward: Any = problem.forward
    cases: list[tuple[object, Callable[..., object], Callable[..., object], int]] = [
        (
            level,
            partial(forward, level=level),
            partial(solver, level=level),
            forward.batch_size(level),
        )
        for level in range(problem.levels)
    ]
    cases.append(("quantity", problem.quantity, getattr(plain, plain_name + "_qoi"), len(x)))
    print(f"\n### {name}\n")
    print(
        "| Level | One row, µs | Plain | Ratio | Batch | Per row, µs | Plain | Ratio | Two cores |"
    )
    print("| --- |" + " ---: |" * 8)
    for label, ours, theirs, rows in cases:
        one, wide = compare(ours, theirs, x[:1]), compare(ours, theirs, x[:rows])
        gain = two_core_gain(partial(ours, x[:rows]))
        print(f"| {label} | {one} | {rows} | {wide} | {gain:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="problem", default=list(BENCHMARKS))
    names = parser.parse_args().names
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no problem is called {min(unknown)}: choose from {', '.join(BENCHMARKS)}")
    with one_thread():
        for name in names:
            report(name)


if __name__ == "__main__":
    main()
