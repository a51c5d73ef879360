"""Time the Lean replay, and measure its memory, as transcripts and their lines grow.

Run with `python python/benchmarks/replay_speed.py`. It needs Lean, Linux and 300 MB of temporary
disk space. Times are processor times, the best of three.
"""

import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import tiltwise as tw
from tiltwise.checks import Array
from tiltwise.exact.audit import replay_program

ACCEPTANCE = np.exp(-1) * 2 * np.sinh(0.5)  # of `many_attempts`
REPEATS = 3


def propose(n: int, rng: np.random.Generator) -> Array:
    return rng.random(n)


def many_attempts(path: Path, attempts: int) -> tw.Draws:
    def estimate(x: Array, rng: np.random.Generator) -> Array:
        return x - rng.random(len(x))

    size = round(attempts * ACCEPTANCE)
    return tw.poisson_rejection(propose, estimate, 1.0, size, rng=0, transcript=path)


def one_long_attempt(path: Path, estimates: int) -> tw.Draws:
    def estimate(x: Array, rng: np.random.Generator) -> Array:
        return -0.01 * rng.random(len(x))

    bound = (0.3 - estimates, 0)
    return tw.poisson_rejection(
        propose, estimate, bound, rng=0, short_circuit=False, transcript=path
    )


def replay(path: Path) -> tuple[float, float]:
    """The processor seconds and peak megabytes of one replay, which must pass."""
    before, peak = os.times(), 0
    with path.open("rb") as file:
        child = subprocess.Popen([replay_program()], stdin=file, stdout=subprocess.DEVNULL)
    # `getrusage` would count this process's memory too, which the child had until it started.
    while child.poll() is None:
        with suppress(OSError):
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
        time.sleep(0.01)
    if child.returncode:
        raise RuntimeError(f"the replay refused {path}")
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, peak / 1024


def main() -> None:
    replay_program()  # so that no replay is charged for the build
    table = Table("attempts", "estimates", "file MB", "sample and write s", "replay s", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.jsonl"
        many_attempts(path, 1000)  # loads the sampler's compiled loops
        for run in many_attempts, one_long_attempt:
            for size in 10**5, 10**6:
                start = time.process_time()
                draws = run(path, size)
                writing = time.process_time() - start
                seconds, peak = min(replay(path) for _ in range(REPEATS))
                counts = f"{draws.attempts.sum():,}", f"{draws.calls:,}"
                megabytes = f"{path.stat().st_size / 1e6:.0f}"
                table.add_row(*counts, megabytes, f"{writing:.1f}", f"{seconds:.1f}", f"{peak:.0f}")
    Console().print(table)


if __name__ == "__main__":
    main()
