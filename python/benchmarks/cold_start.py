"""The time from starting a new process to its end, on one thread.

    python python/benchmarks/cold_start.py [--repeats 5]

Each figure is the best wall-clock time of the repeats. "Warm" is the same estimate made again in a
running process. An empty Numba cache is timed once, since that run fills it.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from one_thread import one_thread

import tiltwise as tw
from tiltwise.problems import BENCHMARKS

SMALL_MODEL = """
from scipy import stats
import tiltwise as tw

problem = tw.Problem(
    prior=[stats.norm()] * 2,
    forward=lambda x, level: x + 0.1 * x**3 / 4**level,
    levels=3,
    likelihood=tw.Gaussian([0.5, -0.2], sd=0.3),
    vectorized=True,
)
"""
IMPORTS = (
    "import scipy.stats",
    "import tiltwise",
    "from tiltwise import Problem, estimate",
)


def best(function: Callable[[], object], repeats: int) -> str:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - began)
    return f"{min(seconds):.2f}"


def python(*arguments: object, cache: Path) -> Callable[[], object]:
    command = [sys.executable, *map(str, arguments)]
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return partial(subprocess.run, command, env=env, check=True, stdout=subprocess.DEVNULL)


def print_command(label: str, command: Callable[[], object], warm: str, repeats: int) -> None:
    empty = best(command, 1)
    print(f"| `tiltwise {label}` | {empty} | {best(command, repeats)} | {warm} |", flush=True)


def report(folder: Path, repeats: int) -> None:
    def warm(problem: tw.Problem, rtol: float | None = None) -> str:
        return best(partial(tw.estimate, problem, rtol=rtol, rng=0, progress=False), 2)

    print("| Seconds | Empty Numba cache | Filled | Warm |\n| --- | ---: | ---: | ---: |")
    light = {statement: ("-c", statement) for statement in IMPORTS}
    for label, arguments in (light | {"tiltwise --help": ("-m", "tiltwise", "--help")}).items():
        print(f"| `{label}` | | {best(python(*arguments, cache=folder), repeats)} | |", flush=True)
    model = folder / "small.py"
    model.write_text(SMALL_MODEL)
    command = python("-m", "tiltwise", "run", model, "--seed=0", cache=folder / "small")
    print_command("run small.py", command, warm(runpy.run_path(str(model))["problem"]), repeats)
    for name, benchmark in BENCHMARKS.items():
        command = python("-m", "tiltwise", "demo", name, "--seed=0", cache=folder / name)
        print_command(f"demo {name}", command, warm(benchmark.problem(), benchmark.rtol), repeats)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    if repeats < 1:
        parser.error("--repeats must be at least 1")
    with one_thread(), tempfile.TemporaryDirectory() as folder:
        report(Path(folder), repeats)


if __name__ == "__main__":
    main()
