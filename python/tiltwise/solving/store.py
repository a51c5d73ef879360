"""Finished solves, kept in one SQLite file.

A run is a function of its seed and its solves, so nothing else need be saved: a rerun asks for the
same points, finds them here, and catches up. A record is one call of the solver, which for a
vectorized one is a whole batch.
"""

import hashlib
import json
import os
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError, RunError
from tiltwise.solving.batch import Batch

VERSION = 1

_SQLITE, _APPLICATION = b"SQLite format 3\0", b"Tilt"
_SCHEMA = f"""
PRAGMA application_id = {int.from_bytes(_APPLICATION)};
PRAGMA user_version = {VERSION};
CREATE TABLE run (seed TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE solves (
    level INTEGER NOT NULL, count INTEGER NOT NULL, x BLOB NOT NULL, outputs BLOB NOT NULL,
    causes TEXT NOT NULL, seconds REAL NOT NULL, checksum INTEGER NOT NULL
)"""
_FLOAT = np.dtype("<f8")


class StoreUnavailableError(RunError):
    """Nothing is wrong with the store's contents, but it can't be written to now."""


class Record(NamedTuple):
    x: Array
    level: int
    batch: Batch


class Store:
    """Opens the store at `path`, or makes one that remembers `seed`. It is locked until closed."""

    def __init__(self, path: str | os.PathLike[str], seed: int) -> None:
        self.path, self.seed = Path(path).expanduser().absolute(), seed
        # Of earlier runs' records: their numbers by key, and by level and whether any solve failed.
        self._numbers: dict[bytes, int] = {}
        self._groups: dict[tuple[int, bool], list[int]] = defaultdict(list)
        self._db: sqlite3.Connection | None = None
        self._open()

    @property
    def levels(self) -> set[int]:
        """Those at which earlier runs left solves."""
        return {level for level, _ in self._groups}

    def find(self, x: Array, level: int) -> Batch | None:
        number = self._numbers.get(_key(level, _blob(x)))
        return None if number is None else self._record(number).batch

    def records(self, level: int, failures: bool) -> Iterator[Record]:
        """Earlier runs' records with or without failures: the last, the first, and so inwards."""
        numbers = self._groups.get((level, failures), [])
        for index in range(len(numbers)):
            yield self._record(numbers[index // 2 if index % 2 else -1 - index // 2])

    def keep(self, x: Array, level: int, batch: Batch, whole: bool) -> None:
        """Commit a batch: as one record if `whole`, or else as one for each row."""
        self._write("INSERT INTO solves VALUES (?,?,?,?,?,?,?)", _rows(x, level, batch, whole))

    def forget_failures(self) -> None:
        stale = {n for (_, failures), group in self._groups.items() if failures for n in group}
        self._write("DELETE FROM solves WHERE rowid = ?", [(number,) for number in stale])
        self._numbers = {key: n for key, n in self._numbers.items() if n not in stale}
        self._groups = {key: group for key, group in self._groups.items() if not key[1]}

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    def _open(self) -> None:
        _check_header(self.path)
        try:
            self._db = db = sqlite3.connect(self.path, timeout=1, isolation_level=None)
            # An exclusive lock spares the log its shared memory, which network disks don't have.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("BEGIN EXCLUSIVE")
            if db.execute("PRAGMA user_version").fetchone() == (0,):
                self._create(db)
            self._read(db)
            db.execute("COMMIT")
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
        except (sqlite3.Error, ValueError, TypeError) as error:
            self.close()
            raise _refusal(self.path, error) from None

    def _create(self, db: sqlite3.Connection) -> None:
        for statement in _SCHEMA.split(";"):
            db.execute(statement)
        db.execute("INSERT INTO run VALUES (?, ?)", _sealed(str(self.seed)))

    def _read(self, db: sqlite3.Connection) -> None:
        (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise ValueError(verdict.splitlines()[-1])
        self.seed = int(*_unsealed(db.execute("SELECT * FROM run").fetchone()))
        for number, *row in db.execute("SELECT rowid, * FROM solves"):
            level, _, x, _, causes, _ = _unsealed(row)
            self._numbers[_key(level, x)] = number
            self._groups[level, bool(causes)].append(number)

    def _record(self, number: int) -> Record:
        with self._using("read") as db:
            row = db.execute("SELECT * FROM solves WHERE rowid = ?", (number,)).fetchone()
        level, count, x, outputs, causes, seconds, _ = row
        x, outputs = (np.frombuffer(blob, _FLOAT).reshape(count, -1) for blob in (x, outputs))
        return Record(x, level, Batch(outputs, dict(json.loads(causes)) if causes else {}, seconds))

    def _write(self, statement: str, rows: list[tuple[Any, ...]]) -> None:
        with self._using("write to") as db, db:
            db.execute("BEGIN")
            db.executemany(statement, rows)

    @contextmanager
    def _using(self, verb: str) -> Iterator[sqlite3.Connection]:
        assert self._db is not None
        try:
            yield self._db
        except sqlite3.Error as error:
            raise StoreUnavailableError(
                f"can't {verb} the store {self.path}: {error}. It keeps the solves made so far"
            ) from None


def _check_header(path: Path) -> None:
    """SQLite may write to a file that it opens, so it is shown nothing but our own."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"the store {path} must be a file")
        with path.open("rb") as file:
            header = file.read(100)
    except FileNotFoundError:
        if not path.parent.is_dir():
            raise InputError(f"can't make the store {path}: no such folder") from None
        return
    except OSError as error:
        raise InputError(f"can't read the store {path}: {error.strerror}") from None
    if header and not (header.startswith(_SQLITE) and header[68:72] == _APPLICATION):
        raise InputError(f"{path} is not a Tiltwise store, or is damaged. It was left as it is")
    if header and (version := int.from_bytes(header[60:64])) != VERSION:
        raise InputError(f"{path} is a store of version {version}; this Tiltwise reads {VERSION}")


def _refusal(path: Path, error: Exception) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return StoreUnavailableError(f"the store {path} is in use by another run")
    unusable = "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR", "SQLITE_FULL", "SQLITE_PERM"
    if getattr(error, "sqlite_errorname", "").startswith(unusable):
        return StoreUnavailableError(f"can't write to the store {path}: {error}")
    return InputError(f"the store {path} is damaged ({error}). It was left as it is")


def _rows(x: Array, level: int, batch: Batch, whole: bool) -> list[tuple[Any, ...]]:
    count = len(x) if whole else 1
    rows = []
    for start in range(0, len(x), count):
        span = range(start, start + count)
        causes = [(row - start, batch.causes[row]) for row in span if row in batch.causes]
        # The width of a failed row would depend on the points that it was grouped with.
        outputs = b"" if len(causes) == count else _blob(batch.outputs[start : span.stop])
        text, seconds = json.dumps(causes) if causes else "", batch.seconds * count / len(x)
        rows.append(_sealed(level, count, _blob(x[start : span.stop]), outputs, text, seconds))
    return rows


def _blob(values: Array) -> bytes:
    return values.astype(_FLOAT, copy=False).tobytes()


def _key(level: int, x: bytes) -> bytes:
    return hashlib.blake2b(x, digest_size=16, salt=level.to_bytes(4)).digest()


def _sealed(*fields: Any) -> tuple[Any, ...]:
    """The fields and their checksum. SQLite checks its structure, but not what it holds."""
    checksum = 0
    for field in fields:
        checksum = zlib.crc32(field if isinstance(field, bytes) else str(field).encode(), checksum)
    return *fields, checksum


def _unsealed(row: Any) -> tuple[Any, ...]:
    if _sealed(*row[:-1]) != tuple(row):
        raise ValueError("a record does not match its checksum")
    return tuple(row[:-1])
