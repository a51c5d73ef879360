import json
import os
import sys

import pytest
from toy_models import DECAY

import tiltwise as tw
from tiltwise.cli import main
from tiltwise.solving import faults


@pytest.fixture(scope="session")
def serial():
    return tw.estimate(DECAY, rng=0)


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(faults, "PAUSES", (0.0,) * len(faults.PAUSES))


@pytest.fixture
def command(capfd, monkeypatch):
    """Runs `tiltwise ... --json` in this process; returns the exit code, the JSON and stderr."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.chdir(os.getcwd())

    def run(*arguments):
        code = main([*map(str, arguments), "--json"])
        out, err = capfd.readouterr()
        return code, json.loads(out) if out else None, err

    return run
