"""What a request for solves costs inside `estimate`, over one bare call of the solver. One thread.

python python/benchmarks/solve_overhead.py
"""

from dataclasses import replace
from functools import partial

import numpy as np
from one_thread import one_thread
from solver_speed import best_seconds, rounded

from tiltwise.problems import BENCHMARKS
from tiltwise.solving.solver import Solver

COUNTS = 10, 100, 1000, 10_000
CASES = ("elliptic", 0), ("darcy", 0), ("darcy", 2), ("navier-stokes", 0)


def main() -> None:
    print("Microseconds: the bare call, as a built-in solver, and with no `batch_size`.\n")
    print("| Solver |", *(f"{count:,} points |" for count in COUNTS))
    print("| --- |" + " ---: |" * len(COUNTS))
    for name, level in CASES:
        problem = BENCHMARKS[name].problem()
        wrapped = replace(problem, forward=partial(problem.forward))
        ways = problem.forward, Solver(problem).solve, Solver(wrapped).solve
        cells = []
        for count in COUNTS:
            x = np.random.default_rng(0).uniform(-1, 1, (count, problem.dimension))
            seconds = best_seconds([partial(way, x, level) for way in ways])
            cells.append(" / ".join(map(rounded, 1e6 * seconds)) + " |")
        print(f"| {name}, level {level} |", *cells, flush=True)


if __name__ == "__main__":
    with one_thread():
        main()
