"""`tiltwise audit` as a command, from a wheel, without Lean, and from several processes at once."""

import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tiltwise import cli
from tiltwise.errors import InputError, RunError
from tiltwise.exact import audit as auditing

PROJECT = Path(__file__).resolve().parents[2]
SAMPLE = Path(__file__).with_name("audit_sample_v1.jsonl")


def test_exit_codes(tmp_path, capsys):
    assert cli.main(["audit", str(SAMPLE)]) == 0
    assert capsys.readouterr().out == (
        "passed: every step agrees: draws 2, attempts 3, charge 5, surplus 1, calls 4\n"
    )
    (tmp_path / "émpty file").touch()
    assert cli.main(["audit", str(tmp_path / "émpty file")]) == 1
    assert capsys.readouterr().out == "FAILED: line 1: the file is empty\n"
    assert cli.main(["audit", str(tmp_path / "missing")]) == 2
    assert "No such file" in capsys.readouterr().err


@pytest.mark.parametrize("path", [PROJECT, None, 0, "a\0b"])
def test_a_path_that_cannot_be_opened_is_an_input_error(path):
    with pytest.raises(InputError, match="can't read the transcript"):
        auditing.audit(path)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder, outside the checkout, that holds the contents of the wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


@pytest.fixture
def packaged(installed, tmp_path, monkeypatch):
    """Use the wheel's Lean sources, with an empty cache and nothing on PATH."""
    project = installed / "tiltwise" / "exact" / auditing.PACKAGED_PROJECT.name
    monkeypatch.setattr(auditing, "PACKAGED_PROJECT", project)
    monkeypatch.setattr(auditing, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setenv("PATH", str(tmp_path))


def test_the_wheel_holds_exactly_the_sources_that_the_checkout_builds(installed):
    """The cache is keyed by the sources, so both must arrive at the same program."""
    lake = auditing._find_lake(PROJECT, "")
    script = (
        "import sys, tiltwise.exact.audit as a\n"
        "print(a.__file__, a.replay_program(), a.audit(sys.argv[1]).passed, sep='\\n')"
    )
    path = os.pathsep.join([str(lake.parent), os.environ["PATH"]])
    environment = os.environ | {"PYTHONPATH": str(installed), "PATH": path}
    output = subprocess.check_output(
        [sys.executable, "-c", script, SAMPLE], cwd=installed, env=environment, text=True
    )
    module, program, passed = output.splitlines()
    assert Path(module).is_relative_to(installed.resolve())
    assert (Path(program), passed) == (auditing.replay_program(), "True")


def test_without_lean_it_says_how_to_get_it(packaged, capsys):
    assert cli.main(["audit", str(SAMPLE)]) == 2
    assert "conda install -c conda-forge lean4=4.33.0" in capsys.readouterr().err


def stand_in_lake(folder, version="4.33.0", build="exit 1"):
    lake = folder / "lake"
    lake.write_text(
        f"#!/bin/sh\nPATH={os.defpath}\n"
        f'if [ "$1" = --version ]; then echo "Lake (Lean version {version})"; exit; fi\n{build}\n'
    )
    lake.chmod(0o755)


def writes_a_program(body):
    """Shell commands that write the replay slowly, so that a reader could see half of it."""
    program = ".lake/build/bin/replay"
    return (
        f"mkdir -p .lake/build/bin; echo '#!/bin/sh' > {program}; chmod +x {program}\n"
        f"sleep 0.2; echo '{body}' >> {program}"
    )


@pytest.mark.parametrize(
    ("lake", "cause"),
    [
        ({"version": "4.3.0"}, "wrong version.*Get Lean 4.33.0"),
        ({"build": "echo no compiler; exit 1"}, "no compiler"),
        ({"build": writes_a_program("exit 0")}, "status 0"),
        ({"build": writes_a_program("echo partial; exit 134")}, "status 134"),
    ],
)
def test_a_broken_toolchain_gives_an_error_and_no_verdict(packaged, tmp_path, lake, cause):
    stand_in_lake(tmp_path, **lake)
    with pytest.raises(RunError, match=cause):
        auditing.audit(SAMPLE)


def test_an_unusable_cache_folder_is_named(packaged, tmp_path):
    stand_in_lake(tmp_path)
    (tmp_path / "cache").touch()
    with pytest.raises(RunError, match=r"can't build the replay in .*cache"):
        auditing.audit(SAMPLE)


def test_first_audits_may_run_at_once_and_later_ones_do_not_build(packaged, tmp_path):
    stand_in_lake(tmp_path, build=writes_a_program("echo whole"))
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(auditing.audit, [SAMPLE] * 4))
    assert verdicts == [auditing.Audit(True, "whole")] * 4
    assert [path.name for path in (tmp_path / "cache").glob("*/*")] == ["replay"]
    stand_in_lake(tmp_path, build="exit 1")
    assert auditing.audit(SAMPLE).message == "whole"


def test_changed_sources_are_built_afresh(packaged, tmp_path, monkeypatch):
    stand_in_lake(tmp_path, build=writes_a_program("echo old"))
    assert auditing.audit(SAMPLE).message == "old"
    project = shutil.copytree(auditing.PACKAGED_PROJECT, tmp_path / "project")
    (project / "lean" / "Tiltwise" / "Sampler.lean").write_text("-- changed")
    monkeypatch.setattr(auditing, "PACKAGED_PROJECT", project)
    stand_in_lake(tmp_path, build=writes_a_program("echo new"))
    assert auditing.audit(SAMPLE).message == "new"
