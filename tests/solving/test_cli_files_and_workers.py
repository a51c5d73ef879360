"""The command line's --workers, --store, --save and --plot."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from toy_models import decay, start_command, toy, write_model

import tiltwise as tw
from tiltwise.model_file import ModelFile
from tiltwise.solving.session import solving

UNPICKLABLE = """
from scipy import sparse
import scipy.sparse.linalg
import sibling

sibling.SCALE = 1.0
factors = sparse.linalg.splu(sparse.identity(6, format="csc"))
problem = toy(lambda x, level: os.write(1, b"step ") and factors.solve(sibling.scaled(x, level)))
"""

UNSEEDED = """
shift = np.random.default_rng().normal(size=6)
Path(__file__).with_name(f"{os.getpid()}.shift").write_bytes(shift.tobytes())
problem = toy(lambda x, level: decay(x, level) + 0.01 * shift)
"""

LOCAL_DATA = """
data = Path(__file__).with_name("data.txt")
scale = float(data.read_text())
data.unlink()
problem = toy(lambda x, level: scale * decay(x, level))
"""


def test_workers_run_a_noisy_model_that_cannot_be_pickled(tmp_path, command, serial):
    sibling = "from toy_models import *\nSCALE = 9\nscaled = lambda *at: SCALE * decay(*at)"
    (tmp_path / "sibling.py").write_text(sibling)
    model = write_model(tmp_path, UNPICKLABLE)
    for options in ([], ["--workers", 2]):
        code, result, errors = command("run", model, "--seed", 0, "--no-store", *options)
        assert (code, result["mean"]) == (0, serial.mean.tolist())
        assert errors.count("step") == serial.ledger.solves.sum()


def test_workers_use_the_owners_numbers_where_the_file_makes_new_ones(tmp_path, command):
    _, result, _ = command("run", write_model(tmp_path, UNSEEDED), "--seed", 0, "--workers", 1)
    shift = np.fromfile(tmp_path / f"{os.getpid()}.shift")
    expected = tw.estimate(toy(lambda x, level: decay(x, level) + 0.01 * shift), rng=0)
    assert result["mean"] == expected.mean.tolist()


def test_workers_need_not_see_the_models_data(tmp_path, command, serial):
    (tmp_path / "data.txt").write_text("1.0")
    _, result, _ = command("run", write_model(tmp_path, LOCAL_DATA), "--seed", 0, "--workers", 1)
    assert result["mean"] == serial.mean.tolist()


@pytest.mark.usefixtures("command")  # which restores the path that loading a model extends
def test_workers_that_outlive_a_run_see_an_edited_module(tmp_path):
    model = write_model(tmp_path, "import edited\nproblem = toy(lambda x, level: edited.solve())")
    with tw.Workers(1) as workers:
        for answer in (1, 200):
            (tmp_path / "edited.py").write_text(f"solve = lambda: {answer}")
            problem = ModelFile.read(model).problem_for_workers()
            with solving(problem, 0, executor=workers) as (solver, _):
                assert solver.solve(np.zeros((1, 2)), 0) == answer


def test_a_new_process_replaces_a_worker_that_is_killed(tmp_path, serial):
    """In a process of its own the command forks its first workers, and spawns the replacement."""
    solver = "dying_once(Path(__file__).with_name('dead'), lambda *at: print(1) or decay(*at))"
    model = write_model(tmp_path, f"problem = toy({solver})")
    with start_command("run", model, "--seed", 0, "--workers", 3, "--json") as run:
        result = json.loads(run.communicate(timeout=120)[0])
    assert (run.returncode, result["ledger"]["retries"]) == (0, 1)
    assert result["mean"] == serial.mean.tolist()


def test_files_are_written_where_they_were_named(tmp_path, command, monkeypatch):
    model = write_model(tmp_path, "os.chdir('inner')\nproblem = toy(names=['size', 'rate'])")
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path)
    code, result, _ = command("run", model, "--save", "out", "--plot", "out.PNG", "--store", "kept")
    assert (code, result["names"]) == (0, ["size", "rate"])
    assert tw.load(tmp_path / "out").mean.tolist() == result["mean"]
    assert (tmp_path / "out.PNG").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "kept").exists() and not list((tmp_path / "inner").iterdir())


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--save", "missing/out.npz"], "can't write"),
        (["--save", "."], "not a writable file"),
        (["--save", "model.py"], "the model and --save are the same file"),
        (["--plot", "missing/out.png"], "can't write"),
        (["--plot", "out.docx"], "must end in"),
        (["--save", "out.png", "--plot", "./out.png"], "same file"),
        (["--save", "kept", "--store", "kept"], "same file"),
        (["--store", "missing/kept"], "no such folder"),
        (["--workers", "0"], "number of workers"),
    ],
)
def test_bad_options_are_refused_before_any_solve(
    tmp_path, command, monkeypatch, options, complaint
):
    monkeypatch.chdir(tmp_path)
    model = write_model(tmp_path, "problem = toy(lambda x, level: Path('solved').touch())")
    code, result, errors = command("run", model, *options)
    assert (code, result) == (2, None) and complaint in errors
    assert list(tmp_path.iterdir()) == [model]


def test_a_result_survives_the_loss_of_its_folder(tmp_path, command, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "out").mkdir()
    model = write_model(tmp_path, "Path(__file__).with_name('out').rmdir()\nproblem = DECAY")
    code, result, errors = command("run", model, "--save", tmp_path / "out/result.npz")
    spare = Path(errors.split("the result is saved in ")[1].strip())
    assert code == 2 and tw.load(spare).mean.tolist() == result["mean"]


def test_a_solver_that_exits_has_not_converged(tmp_path, command):
    code, result, _ = command("run", write_model(tmp_path, "problem = toy(lambda *_: sys.exit(0))"))
    assert (code, result) == (2, None)


def test_no_store_ignores_the_default_one(tmp_path, command):
    model = write_model(tmp_path, "problem = DECAY")
    model.with_suffix(".tiltwise-store").write_text("something else")
    assert command("run", model)[0] == 2
    assert command("run", model, "--no-store")[0] == 0
