"""The Python file that `tiltwise run` is given, and how its solver reaches the workers."""

import hashlib
import io
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from tiltwise.errors import InputError
from tiltwise.problem import Problem
from tiltwise.solving.parcel import Pickler

_MODULE = "tiltwise_model"

_loading = threading.Lock()  # a worker's threads each load a copy
_runs_seen: set[str] = set()


@dataclass(frozen=True)
class ModelFile:
    """The file as it was when the run began, and the folder that it was run from."""

    path: Path
    source: bytes
    folder: Path
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def read(cls, path: Path) -> ModelFile:
        try:
            return cls(path.resolve(), path.read_bytes(), Path.cwd())
        except OSError as error:
            raise InputError(f"can't read {path}: {error.strerror}") from error

    def problem(self) -> Problem:
        """Run the file as `python` would, beside its own imports, but not as `__main__`."""
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        module.__file__ = str(self.path)
        cloudpickle.register_pickle_by_value(module)
        sys.path.insert(0, str(self.path.parent))
        sys.argv = [str(self.path)]
        try:
            exec(compile(self.source, self.path, "exec"), vars(module))
        except SystemExit as error:
            raise InputError(f"{self.path} exited while it was being loaded") from error
        problem = getattr(module, "problem", None)
        if not isinstance(problem, Problem):
            raise InputError(
                f"{self.path} must define `problem = tiltwise.Problem(...)` at its top level"
            )
        return problem

    def problem_for_workers(self) -> Problem:
        problem = self.problem()
        return replace(problem, forward=_Travelling(problem.forward, self))


class _Travelling:
    """A file's solver, which a worker gets by running the file for itself.

    That carries what can't be pickled: factorisations, C libraries, other packages' settings. A
    pickled copy, if there can be one, stands in where the file won't run (its data are on another
    machine) or builds the solver from other numbers (they are random, or the data have changed).
    """

    def __init__(self, forward: Callable[..., Any], file: ModelFile) -> None:
        self._forward, self._file = forward, file

    def __call__(self, *arguments: Any) -> Any:
        return self._forward(*arguments)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._forward, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._file, *_copy(self._forward))


def _arrive(file: ModelFile, copy: bytes | None, numbers: str) -> Callable[..., Any]:
    with _loading:
        if file.run not in _runs_seen:
            _runs_seen.add(file.run)
            _forget_modules_in(file.path.parent)
        with suppress(OSError):
            os.chdir(file.folder)
        try:
            forward = file.problem().forward
        except Exception:
            if copy is None:
                raise
            return pickle.loads(copy)
        return forward if copy is None or _copy(forward)[1] == numbers else pickle.loads(copy)


def _forget_modules_in(folder: Path) -> None:
    """A cluster's workers outlive a run, and the modules beside the model may have changed."""
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], Path(getattr(module, "__file__", None) or "")
        beside = file == folder / f"{top}.py" or file.is_relative_to(folder / top)
        if beside and file.suffix == ".py" and top != "tiltwise":
            del sys.modules[name]


class _NumberReader(Pickler):
    """Digests the numbers in what it pickles. The pickle itself differs between processes."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.digest = hashlib.blake2b()

    def persistent_id(self, obj: Any) -> None:
        if isinstance(obj, float | np.ndarray | np.number):
            array = np.asarray(obj)
            if array.dtype.kind in "biufc":
                self.digest.update(array.tobytes())


def _copy(forward: Callable[..., Any]) -> tuple[bytes | None, str]:
    """The solver pickled, if it can be, and a digest of the numbers that it holds."""
    buffer = io.BytesIO()
    reader = _NumberReader(buffer)
    try:
        reader.dump(forward)
    except Exception:
        return None, ""
    return buffer.getvalue(), reader.digest.hexdigest()
