"""Replay a transcript with the Lean program that the proofs are about. See docs/auditing.md.

All checking is done in Lean. This file only builds that program, once, and runs it.
"""

import hashlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from tiltwise.errors import InputError, RunError

PACKAGED_PROJECT = Path(__file__).resolve().parent / "lean_project"
SOURCES = (
    "lean-toolchain",
    "lakefile.lean",
    "lake-manifest.json",
    "lean/Tiltwise/Sampler.lean",
    "lean/Tiltwise/Replay/*.lean",
)
PROGRAM = "replay.exe" if os.name == "nt" else "replay"


@dataclass(frozen=True)
class Audit:
    """Whether every step of a transcript agrees with the replay.

    The `message` gives the totals if it does, and otherwise the first line that does not and why.
    """

    passed: bool
    message: str

    def __bool__(self) -> bool:
        return self.passed


def audit(path: str | os.PathLike[str]) -> Audit:
    """Run the proved sampler, in exact arithmetic, on the numbers in a transcript.

    This confirms that each decision follows from the recorded numbers, that each output is the
    first accepted proposal, and that the totals add up. It does not show that the numbers had the
    right laws. The first call compiles the replay into the user's cache folder.

    Parameters
    ----------
    path : path
        A file written by ``poisson_rejection(..., transcript=path)``.

    Raises
    ------
    InputError
        If the file can't be opened. A file that is not a sound transcript fails the audit.
    RunError
        If Lean is missing, or the replay can't be built or run.
    """
    with _opened(path) as transcript:
        program = replay_program()
        try:
            replay = subprocess.run(
                [program], stdin=transcript, capture_output=True, text=True, errors="replace"
            )
        except OSError as error:
            raise RunError(f"can't run the replay; delete it to rebuild it: {error}") from error
    if replay.returncode not in (0, 1) or not replay.stdout:
        raise RunError(f"{program} ended with status {replay.returncode}: {replay.stderr.strip()}")
    return Audit(passed=replay.returncode == 0, message=replay.stdout.strip())


def _opened(path: str | os.PathLike[str]) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"can't read the transcript {path!s:.200}: {error}") from error


def replay_program() -> Path:
    """The compiled replay. It is built on first use, and again if its sources or Lean change."""
    project = PACKAGED_PROJECT if PACKAGED_PROJECT.is_dir() else PACKAGED_PROJECT.parents[3]
    files = (path for pattern in SOURCES for path in sorted(project.glob(pattern)))
    sources = {path.relative_to(project).as_posix(): path.read_bytes() for path in files}
    version = sources["lean-toolchain"].decode().strip().rpartition(":v")[2]
    lake = _find_lake(project, version)
    # The program links to libraries in Lean's own folder, so that is part of the key.
    key = hashlib.sha256(ascii((str(lake.resolve()), sources)).encode()).hexdigest()[:16]
    program = user_cache_path("tiltwise") / key / PROGRAM
    if not program.is_file():
        try:
            _build(sources, lake, version, program)
        except OSError as error:
            raise RunError(
                f"can't build the replay in {program.parent}: {error}. "
                "XDG_CACHE_HOME can name another folder."
            ) from error
    return program


def _find_lake(project: Path, version: str) -> Path:
    """The `lake` that `make proofs` installed in a checkout, or else the one on PATH."""
    lake = shutil.which("lake", path=project / ".toolchain" / "bin") or shutil.which("lake")
    if lake is None:
        raise RunError(f"an audit needs Lean, and `lake` is not on PATH. {_how_to_get(version)}")
    return Path(lake).absolute()


def _how_to_get(version: str) -> str:
    return (
        f"Get Lean {version} with `conda install -c conda-forge lean4={version}`, with Lean's "
        "installer elan, or with `make proofs` in a checkout of Tiltwise."
    )


def _build(sources: dict[str, bytes], lake: Path, version: str, program: Path) -> None:
    """Build in a private folder and rename, so that no process ever sees half a program."""
    program.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as name:
        folder = Path(name)
        for source, content in sources.items():
            (folder / source).parent.mkdir(parents=True, exist_ok=True)
            (folder / source).write_bytes(content)
        found = _run_lake(lake, folder, "--version")
        if f"(Lean version {version})" not in found:
            raise RunError(f"{lake} is the wrong version: {found}. {_how_to_get(version)}")
        _run_lake(lake, folder, "build", "--quiet", "replay")
        (folder / ".lake" / "build" / "bin" / PROGRAM).replace(program)


def _run_lake(lake: Path, folder: Path, *arguments: str) -> str:
    # Lean's C compiler stands beside `lake`.
    path = os.pathsep.join([str(lake.resolve().parent), os.environ.get("PATH", os.defpath)])
    done = subprocess.run(
        [lake, *arguments],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise RunError(f"`lake {' '.join(arguments)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()
