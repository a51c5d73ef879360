"""A small problem, and helpers to watch what happens to its solver."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

import tiltwise as tw

TIMES = np.linspace(0.2, 2, 6)


def decay(x, level):
    """For one point or a batch."""
    size, rate = np.exp(x[..., :1]), np.exp(x[..., 1:])
    return size * np.exp(-rate * TIMES) * (1 + 0.04 * TIMES / 4**level)


def decay_by_batch(x, level):
    """Its last bits depend on the whole batch, as a matrix product's may."""
    return decay(x, level) * (1 + 1e-15 * (len(x) % 7 + np.arange(len(x))[:, None] % 3))


def patchy_decay(x, level):
    if level == 0 and x[0] > 0.6:
        raise ArithmeticError("the coarse mesh diverged")
    return np.nan if level == 0 and x[1] > 0.6 else decay(x, level)


DECAY = tw.Problem(
    prior=[stats.norm(0, 0.5)] * 2,
    forward=decay,
    levels=3,
    likelihood=tw.Gaussian(decay(np.array([0.2, 0.1]), 9), sd=0.05),
)


def toy(forward=decay, **changes):
    return replace(DECAY, forward=forward, **changes)


class Counted:
    """A solver that counts the points that it is given, in this process."""

    def __init__(self, forward=decay):
        self.forward, self.points = forward, 0

    def __call__(self, x, level):
        self.points += len(np.atleast_2d(x))
        return self.forward(x, level)


def bits(result):
    """Everything about a result that must not depend on where or when it was computed."""
    ledger, sample = result.ledger, result.sample
    numbers = result.mean, result.error, result.log_evidence, sample.points, sample.weights
    counts = ledger.solves.tolist(), ledger.failures.tolist(), ledger.work
    return [np.asarray(number).tobytes() for number in numbers], counts


def dying_once(flag, forward=decay):
    """A solver whose process is killed the first time that it meets level 1."""

    def solve(x, level):
        if level == 1:
            try:
                flag.touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                os.kill(os.getpid(), signal.SIGKILL)
        return forward(x, level)

    return solve


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.002)


def is_running(pid):
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write_model(folder, text):
    """A model file that can use everything here."""
    path = folder / "model.py"
    here = str(Path(__file__).parent)
    path.write_text(f"import sys\nsys.path.append({here!r})\nfrom toy_models import *\n{text}")
    return path


def start_command(*arguments, **options):
    command = [sys.executable, "-m", "tiltwise", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)
