"""What `estimate` costs beyond the solver: by interface and dimension, and as the goal tightens.

    python python/benchmarks/overhead.py [interfaces] [scaling]

The model takes microseconds, so the times are nearly all the package's own. They are CPU seconds
on one thread. The command line's include starting Python; the others are warm.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from one_thread import one_thread

import tiltwise as tw

DIMENSIONS = 2, 50, 500
TOLERANCES = 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5
ROUNDS = 2

# One solver serves as a vectorized and as a per-sample one. Its levels differ by a ripple, which
# no smooth emulator removes, so that a tighter goal takes more solves.
MODEL = """
import numpy as np
from scipy import stats
import tiltwise as tw

dimension = {dimension}
rng = np.random.default_rng(0)
mixing = rng.standard_normal((dimension, 8)) / np.sqrt(dimension)

def forward(x, level):
    y = x @ mixing
    return y + 0.3 * np.sin(y) + 0.1 * np.cos(20 * y) / 2**level

problem = tw.Problem(
    prior=[stats.norm()] * dimension,
    forward=forward,
    levels=3,
    likelihood=tw.Gaussian(forward(rng.standard_normal(dimension), 2), sd=0.3),
    quantity=lambda x, outputs: outputs[..., 0],
    vectorized={vectorized},
)
"""

# A child's peak memory starts from its parent's, so a small process launches the command.
LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call([sys.executable, *sys.argv[1:]])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print("usage:", usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(code not in (0, 1))
"""


def model_file(folder: Path, dimension: int, vectorized: bool) -> Path:
    path = folder / f"model_{dimension}_{vectorized}.py"
    path.write_text(MODEL.format(dimension=dimension, vectorized=vectorized))
    return path


def in_process(model: Path) -> tuple[float, tw.Result]:
    problem, began = runpy.run_path(str(model))["problem"], time.process_time()
    result = tw.estimate(problem, rng=0, progress=False)
    return time.process_time() - began, result


def by_command(*arguments: object) -> tuple[float, float, str]:
    """The command's CPU seconds, its peak resident megabytes and its output."""
    command = [sys.executable, "-c", LAUNCHER, "-m", "tiltwise", *map(str, arguments)]
    output, _, usage = subprocess.check_output(command, text=True).rpartition("usage:")
    seconds, peak = map(float, usage.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output


def run_command(model: Path, *options: object) -> tuple[float, float, dict[str, Any]]:
    seconds, megabytes, output = by_command("run", model, "--seed", 0, "--json", *options)
    return seconds, megabytes, json.loads(output)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def interfaces(folder: Path) -> None:
    header("parameters", "interface", "converged", "solves", "work", "CPU seconds")
    in_process(model_file(folder, DIMENSIONS[0], True))
    for dimension in DIMENSIONS:
        batched, single = (model_file(folder, dimension, flag) for flag in (True, False))
        runs: dict[str, list[tuple[float, bool, int, float]]] = {}
        for _ in range(ROUNDS):
            for label, model in ("vectorized", batched), ("per sample", single):
                seconds, result = in_process(model)
                solves = int(result.ledger.solves.sum())
                run = seconds, result.converged, solves, result.ledger.work
                runs.setdefault(label, []).append(run)
            seconds, _, report = run_command(batched)
            ledger = report["ledger"]
            run = seconds, report["converged"], sum(ledger["solves"]), ledger["work"]
            runs.setdefault("command line, vectorized", []).append(run)
        for label, rounds in runs.items():
            seconds, converged, solves, work = min(rounds)
            row(dimension, label, converged, solves, f"{work:.2g}", f"{seconds:.2f}")
    seconds, megabytes, _ = by_command("--version")
    print(f"\nStarting the command takes {seconds:.2f} s and {megabytes:.0f} MB.")


def scaling(folder: Path) -> None:
    header("atol", "converged", "work", "work × atol²", "CPU seconds", "peak MB")
    model, works = model_file(folder, 2, True), []
    for atol in TOLERANCES:
        seconds, megabytes, report = run_command(model, "--atol", atol)
        works.append(work := report["ledger"]["work"])
        figures = f"{work:.2g}", f"{work * atol**2:.2g}", f"{seconds:.1f}", f"{megabytes:.0f}"
        row(f"{atol:.0e}", report["converged"], *figures)
    slope = np.polyfit(np.log(TOLERANCES[-3:]), np.log(works[-3:]), 1)[0]
    print(f"\nOver the last three rows, work grows as atol^{slope:.2f}.")


def main() -> None:
    parts = {part.__name__: part for part in (interfaces, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    names = parser.parse_args().parts
    if unknown := set(names) - set(parts):
        parser.error(f"no part is called {min(unknown)}: choose from {', '.join(parts)}")
    with one_thread(), tempfile.TemporaryDirectory() as folder:
        for name in names:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
