"""Time the benchmark problems' solvers against plain.py, on one thread, for docs/problems.md.

python python/benchmarks/solver_speed.py [elliptic] [darcy] [navier-stokes]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import plain
from threadpoolctl import threadpool_limits

from tiltwise.checks import Array
from tiltwise.problems import BENCHMARKS

# Rows in a wide batch, at each level: fewer where a solve is dear, as in a run of the estimator.
WIDE = {
    "elliptic": [4096, 4096, 1024, 1024, 256, 256, 64, 64, 16, 16],
    "darcy": [4096, 1024, 256, 64, 16, 16, 4],
    "navier-stokes": [1024, 256, 64, 16, 4],
}
ROUNDS = 7
SECONDS_PER_TIMING = 0.02

FIRST_USE = """
import time, numpy as np
from tiltwise.problems import BENCHMARKS
problem = BENCHMARKS[{name!r}].problem()
x = np.zeros((1, problem.dimension))
start = time.process_time()
for level in range(problem.levels):
    problem.quantity(x, problem.forward(x, level))
print(time.process_time() - start)
"""


def seconds_per_call(function: Callable[[], object]) -> float:
    calls, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < SECONDS_PER_TIMING:
        function()
        calls += 1
    return elapsed / calls


def compare(ours: Callable[[Array], object], theirs: Callable[[Array], object], x: Array) -> str:
    """Table cells with our time for a row, plain.py's and their ratio: best of interleaved runs."""
    rounds = [[seconds_per_call(partial(f, x)) for f in (ours, theirs)] for _ in range(ROUNDS)]
    fast, slow = np.min(rounds, axis=0) / len(x) * 1e6
    return f"{rounded(fast)} | {rounded(slow)} | {slow / fast:.1f}"


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def first_use(name: str) -> list[float]:
    """Seconds for a new process to solve each level once: with an empty cache, then a full one."""
    command = [sys.executable, "-c", FIRST_USE.format(name=name)]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache, "OPENBLAS_NUM_THREADS": "1"}
        return [float(subprocess.check_output(command, env=env)) for _ in range(2)]


def report(name: str) -> None:
    problem, plain_name = BENCHMARKS[name].problem(), name.replace("-", "_")
    assert problem.quantity is not None
    x = problem.prior[0].rvs((4096, problem.dimension), random_state=np.random.default_rng(0))
    solver = getattr(plain, plain_name)
    cases: list[tuple[object, Callable[..., object], Callable[..., object], int]] = [
        (level, partial(problem.forward, level=level), partial(solver, level=level), rows)
        for level, rows in enumerate(WIDE[name])
    ]
    cases.append(("quantity", problem.quantity, getattr(plain, plain_name + "_qoi"), len(x)))
    print(f"\n### {name}\n")
    print("| Level | One row, µs | Plain | Ratio | Batch | Per row, µs | Plain | Ratio |")
    print("| --- |" + " ---: |" * 7)
    for label, ours, theirs, rows in cases:
        one, wide = compare(ours, theirs, x[:1]), compare(ours, theirs, x[:rows])
        print(f"| {label} | {one} | {rows} | {wide} |", flush=True)
    print("\nFirst use: {:.2f} s with an empty cache, {:.2f} s after.".format(*first_use(name)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="problem", default=list(BENCHMARKS))
    names = parser.parse_args().names
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no problem is called {min(unknown)}: choose from {', '.join(BENCHMARKS)}")
    with threadpool_limits(1):
        for name in names:
            report(name)


if __name__ == "__main__":
    main()
