"""The files that a command is asked to write, and its standard output."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

from tiltwise.errors import InputError
from tiltwise.files import check_writable, checked_path
from tiltwise.plots import check_plot_path, save_plot
from tiltwise.result import Result


class Outputs:
    """Where a result will go. Every path is checked now, before there is a result to lose."""

    def __init__(
        self, save: Path | None, plot: Path | None, others: dict[str, Path | None]
    ) -> None:
        self._save, self._plot = (path and checked_path(path) for path in (save, plot))
        _check_distinct(others | {"--save": save, "--plot": plot})
        if self._save is not None:
            check_writable(self._save)
        if self._plot is not None:
            check_plot_path(self._plot)

    def write(self, result: Result) -> list[str]:
        """Returns what went wrong all the same, as when a disk has filled up during the run."""
        faults = []
        for path, write in ((self._save, Result.save), (self._plot, save_plot)):
            try:
                if path is not None:
                    write(result, path)
            except Exception as error:
                faults.append(str(error) if isinstance(error, InputError) else f"{path}: {error!r}")
        if faults:
            with suppress(OSError, InputError):
                spare = Path(tempfile.mkdtemp(prefix="tiltwise-"), "result.npz")
                result.save(spare)
                faults.append(f"the result is saved in {spare}")
        return faults


def _check_distinct(paths: dict[str, Path | None]) -> None:
    roles: dict[Path, str] = {}
    for role, path in paths.items():
        if path is not None and (first := roles.setdefault(checked_path(path), role)) != role:
            raise InputError(f"{first} and {role} are the same file, {path}")


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what a solver prints, in any language, out of the command's own output."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _flush_c_streams()
        os.dup2(kept, 1)
        os.close(kept)


def _flush_c_streams() -> None:
    if os.name == "posix":
        import ctypes

        ctypes.CDLL(None).fflush(None)
