"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from tiltwise.errors import InputError

FilePath = str | os.PathLike[str]


def checked_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the path of a file, not {path!r:.80}")
    return Path(os.path.realpath(os.path.expanduser(path)))


def check_writable(path: FilePath) -> None:
    """Raise now what `replacing` would raise later. Nothing is changed."""
    with _draft(checked_path(path)):
        pass


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` once it has been written."""
    target = checked_path(path)
    with _draft(target) as file:
        yield file
        file.close()
        os.replace(file.name, target)


@contextmanager
def _draft(target: Path) -> Iterator[IO[bytes]]:
    draft = target.parent / f".tiltwise-{uuid.uuid4().hex}"
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"can't write {target}: it is not a writable file")
        with draft.open("xb") as file:
            yield file
    except OSError as error:
        raise InputError(f"can't write {target}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()
