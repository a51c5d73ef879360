"""Each guard on the proofs refuses a small project that has the weakness it is there for."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tiltwise.exact.audit import _find_lake

PROJECT = Path(__file__).resolve().parents[2]
GUARDS = PROJECT / "scripts" / "check_proofs.py"
source_faults = runpy.run_path(str(GUARDS))["source_faults"]


def write(project, name, text):
    path = project / "lean" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    "text",
    [
        "@[implemented_by fast] def f := 1",
        '@[extern "f"] def f := 1',
        "@[csimp] theorem t : f = g := h",
        "unsafe def f := 1",
        "def f := unsafeCast 1",
        "partial def f (n : Nat) : Nat := f n",
        "theorem t : 1 = 1 := by native_decide",
        "theorem t : 1 = 1 := by decide +native",
        "set_option debug.skipKernelTC true",
        "set_option warningAsError false",
        "#exit",
    ],
)
def test_ways_around_the_kernel_are_refused(tmp_path, text):
    write(tmp_path, "Tiltwise/A.lean", f"def fine := 0\n{text}\n")
    [fault] = source_faults(tmp_path)
    assert "A.lean:2: " in fault


def test_a_file_outside_the_glob_is_refused(tmp_path):
    write(tmp_path, "Stray.lean", "")
    assert "covers only" in source_faults(tmp_path)[0]


def guard(project, files):
    """Run the guards on a project with the real settings and these files, which nothing imports."""
    for name in "lean-toolchain", "lake-manifest.json":
        shutil.copy(PROJECT / name, project)
    library = (PROJECT / "lakefile.lean").read_text(encoding="utf-8").partition("/-- Replays")[0]
    (project / "lakefile.lean").write_text(library, encoding="utf-8")
    for name, text in files.items():
        write(project, f"Tiltwise/{name}.lean", text)
    path = os.pathsep.join([str(_find_lake(PROJECT, "").parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, GUARDS, project],
        env=os.environ | {"PATH": path},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 1
    return done.stdout + done.stderr


def test_an_unfinished_proof_and_a_mistyped_variable_fail_the_build(tmp_path):
    files = {
        "A": "theorem a : False := sorry",
        "B": "theorem b (n : Nat) (_ : m < n) : 0 < 1 := .refl",
    }
    output = guard(tmp_path, files)
    assert re.search(r"error: .*A\.lean.*sorry", output)
    assert re.search(r"error: .*B\.lean.*Unknown identifier `m`", output)


def test_an_extra_axiom_is_refused_even_with_its_warning_silenced(tmp_path):
    hidden = "#guard_msgs (drop all) in\ntheorem cheat : False := sorry"
    assert "cheat depends on the axiom sorryAx" in guard(tmp_path, {"A": hidden})


def test_a_declaration_that_skipped_the_kernel_is_refused(tmp_path):
    unchecked = """import Lean.CoreM
import Lean.Elab.Command
open Lean in
run_cmd do
  let bogus := .thmDecl {
    name := `bogus, levelParams := [], type := mkConst ``False, value := mkConst ``True.intro }
  let .ok env := (← getEnv).addDeclCore 0 0 bogus none (doCheck := false) | throwError "not added"
  setEnv env
"""
    assert "the kernel refused" in guard(tmp_path, {"A": unchecked})


def test_the_auditors_page_names_only_things_that_exist():
    page = (PROJECT / "docs" / "auditing.md").read_text(encoding="utf-8")
    claims = page.partition("## Claims")[2].partition("\n## ")[0]
    rows = [line.split("|")[2:5] for line in claims.splitlines() if line.startswith("| ")]
    places = [
        ("lean/Tiltwise/Statements", "*.lean"),
        ("python/tiltwise", "*.py"),
        ("tests", "*.py"),
    ]
    for column, (folder, pattern) in enumerate(places):
        text = "".join(p.read_text(encoding="utf-8") for p in (PROJECT / folder).rglob(pattern))
        defined = set(re.findall(r"\b(?:theorem|def|class) (?:\w+\.)*(\w+)", text))
        named = {name for row in rows for name in re.findall(r"`(?:\w+\.)*(\w+)`", row[column])}
        assert named and named <= defined, named - defined
