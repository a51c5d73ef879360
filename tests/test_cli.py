"""`tiltwise demo` and `tiltwise run`, and the same from an installed package."""

import io
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tiltwise as tw
from tiltwise.cli import DEMOS, main

ROOT = Path(__file__).parent.parent
MODEL = """\
# Température
import tiltwise as tw
from scipy import stats

print("a chatty model")
problem = tw.Problem(
    prior=[stats.norm()],
    forward=lambda x, level: x + 0.1 / 4**level,
    levels=3,
    likelihood=tw.Gaussian([2.0], sd=1.0),
)
"""
TRUTH = (2 - 0.1 / 16) / 2


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.py").write_text(MODEL, encoding="utf-8")
    return str(tmp_path / "model.py")


def run_json(capsys, *arguments):
    code = main([*arguments, "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_demo_shows_the_estimate_the_published_value_and_every_level(capsys):
    assert main(["demo", "--seed", "0"]) == 0
    shown = capsys.readouterr()
    assert "Converged" in shown.out and "Published: 50.33335" in shown.out
    assert {str(level) for level in range(10)} <= {
        line.split()[0] for line in shown.out.splitlines() if line.strip()
    }
    assert shown.err == ""


def test_run_prints_only_json_and_meets_the_tolerance(capsys, model):
    code, found = run_json(capsys, "run", model, "--atol", "0.01", "--seed", "1")
    assert code == 0 and found["converged"] and found["error"][0] <= 0.01
    assert abs(found["mean"][0] - TRUTH) < 5 * found["error"][0]  # false alarms: 1e-6


def test_a_run_without_a_seed_shows_one_that_repeats_it(capsys, model):
    first = run_json(capsys, "run", model)[1]
    again = run_json(capsys, "run", model, "--seed", str(first["seed"]))[1]
    assert again["mean"] == first["mean"]


def test_a_model_saved_by_windows_gives_the_same_result(capsys, model, tmp_path):
    windows = tmp_path / "my model.py"
    windows.write_text(MODEL, encoding="utf-8-sig", newline="\r\n")
    results = [run_json(capsys, "run", path, "--seed", "2")[1] for path in (model, str(windows))]
    assert results[0]["mean"] == results[1]["mean"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_name_that_the_locale_cannot_spell_loses_no_result(monkeypatch, model, encoding):
    Path(model).write_text(MODEL.replace("levels=3", 'levels=3, names=["κ"]'), encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), encoding))
    assert main(["run", model, "--seed", "0"]) == 0
    assert rb"\u03ba" in shown.getvalue() and b"seed 0" in shown.getvalue()


def test_a_result_prints_to_a_windows_code_page():
    exec(MODEL, names := {})
    assert b"Converged" in str(tw.estimate(names["problem"], rng=0)).encode("cp1252")


def test_falling_short_exits_with_1_and_says_why(capsys, model):
    assert main(["run", model, "--max-work", "100"]) == 1
    assert "NOT CONVERGED: max_work" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, [], "can't read"),
        ("x = 1", [], "must define `problem"),
        ("def f(:", [], "SyntaxError"),
        (MODEL, ["--rtol", "-1"], "rtol must be"),
    ],
)
def test_bad_input_exits_with_2(capsys, tmp_path, source, options, message):
    if source is not None:
        (tmp_path / "model.py").write_text(source, encoding="utf-8")
    assert main(["run", str(tmp_path / "model.py"), *options]) == 2
    assert message in capsys.readouterr().err


def test_progress_is_shown_on_a_terminal(model):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "tiltwise", "run", model, "--json"]
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    assert json.loads(done.stdout)["converged"]
    assert b"work" in os.read(screen, 65536)
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_package_runs_the_demo(tmp_path, route):
    def call(*command, **options):
        return subprocess.run(command, check=True, capture_output=True, text=True, **options)

    source, target = tmp_path / "source", tmp_path / "installed"
    left_out = shutil.ignore_patterns(".*", "build", "tests", "docs", "__pycache__")
    shutil.copytree(ROOT, source, ignore=left_out)
    pip, alone = (sys.executable, "-m", "pip"), ("--no-deps", "--no-build-isolation", "--no-index")
    if route == "wheel":
        call(*pip, "wheel", *alone, "--wheel-dir", tmp_path, source)
        package = next(tmp_path.glob("*.whl"))
    else:
        author = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "source"]):
            call("git", *author, *step, cwd=source)
        package = f"git+{source.as_uri()}"
    call(*pip, "install", *alone, "--target", target, package)
    shutil.rmtree(source)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    where = call(sys.executable, "-c", "import tiltwise; print(tiltwise.__file__)", **outside)
    assert where.stdout.startswith(str(target))
    assert "Converged" in call(target / "bin" / "tiltwise", "demo", "--seed=0", **outside).stdout


def test_every_benchmark_is_a_demo():
    assert list(DEMOS) == list(tw.problems.BENCHMARKS)


def test_the_parser_and_a_worker_start_without_scipy():
    script = "import sys, tiltwise.cli, tiltwise.solving.workers; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_public_names_are_found_on_first_use():
    script = "import tiltwise as tw; assert {*tw.__all__} <= {*dir(tw)}; from tiltwise import *"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not hasattr(tw, "estimator")
