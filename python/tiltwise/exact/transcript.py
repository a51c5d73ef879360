"""Write the record of a run. docs/transcripts.md defines the format."""

import hashlib
import json
import math
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from tiltwise.errors import InputError, RunError
from tiltwise.exact.attempts import Attempts
from tiltwise.exact.tally import Credits, Tally
from tiltwise.exact.target import Target

FORMAT = "tiltwise-transcript"
VERSION = 1
MAX_NUMBERS_IN_LABEL = 8
FLAGS = ("false", "true")

Recorder = Callable[[Attempts, Credits, int], None]


@contextmanager
def recording(
    path: str | os.PathLike[str] | None, target: Target, tally: Tally, short_circuit: bool
) -> Iterator[Recorder]:
    """A function that records each batch. The closing line is written only if the block ends."""
    if path is None:
        yield lambda attempts, credits, first_unfinished: None
        return
    with (
        _replacing(path, has_begun=lambda: tally.total_calls > 0) as file,
        closing(Writer(file, target, tally)) as writer,
    ):
        writer.begin(short_circuit)
        yield writer.record
        writer.end()


def labels(values: NDArray) -> list[str]:
    """The text that stands for each row of `values` in a transcript."""
    count, kind = math.prod(values.shape[1:]), values.dtype.kind
    rows = values.reshape(len(values), count)
    if count <= MAX_NUMBERS_IN_LABEL and kind in "biuf" and values.itemsize <= 8:
        write = float.hex if kind == "f" else "{:d}".format
        return [" ".join(map(write, row)) for row in rows.tolist()]
    return [f"sha256:{hashlib.sha256(_content(row)).hexdigest()}" for row in rows]


def _content(row: NDArray) -> bytes:
    """The row's value as bytes. Pointers and padding in memory are no part of that."""
    if row.dtype.names:
        return b"".join(_content(row[name]) for name in row.dtype.names)
    plain = row.dtype.kind in "biufcmMV" and row.dtype.char not in "gG"  # long doubles are padded
    return row.tobytes() if plain else ascii(row.tolist()).encode()


class Writer:
    """Writes each draw's lines together, though draws with states are worked on side by side."""

    def __init__(self, file: TextIO, target: Target, tally: Tally) -> None:
        self._file, self._target, self._tally = file, target, tally
        self._written = self._surplus = 0
        # Lines that must wait for an earlier draw go to a temporary table on disk.
        self._waiting = sqlite3.connect("")
        self._waiting.execute("CREATE TABLE lines (draw INTEGER, text TEXT)")
        self._waiting.execute("CREATE INDEX by_draw ON lines (draw)")

    def begin(self, short_circuit: bool) -> None:
        target = self._target
        self._write_object(
            format=FORMAT,
            version=VERSION,
            size=self._tally.size,
            given=target.states is not None,
            short_circuit=short_circuit,
            low=None if target.low is None else target.low.hex(),
            high=target.high.hex(),
        )

    def record(self, attempts: Attempts, credits: Credits, first_unfinished: int) -> None:
        lines = self._lines(attempts, credits)
        if self._target.states is None:
            self._write_lines(lines)
        else:
            self._waiting.executemany("INSERT INTO lines VALUES (?, ?)", lines)
            # The last stream here may have more surplus in the next part of the batch.
            self._release(last_draw=min(first_unfinished, int(attempts.streams[-1])))
        self._surplus += int((credits.draws < 0).sum())

    def end(self) -> None:
        self._release(last_draw=self._tally.size)
        self._write_object(
            end=True,
            draws=self._tally.size,
            attempts=int(self._tally.attempts.sum()),
            charge=int(self._tally.charge.sum()),
            surplus=self._surplus,
            calls=self._tally.total_calls,
        )

    def close(self) -> None:
        self._waiting.close()

    def _lines(self, batch: Attempts, credits: Credits) -> Iterator[tuple[int, str]]:
        """Each attempt's draw and line, less its number, with the draw's output if it gave one."""
        outputs = self._outputs(credits)
        high = batch.high.hex()
        if self._target.states is None:
            states = ["null"] * len(batch.x)
            draws = np.where(credits.draws < 0, self._tally.size - 1, credits.draws)
        else:
            states = [f'"{label}"' for label in labels(self._target.states[batch.streams])]
            draws = batch.streams
        columns = draws, batch.low, batch.counts, batch.u, batch.accepted, credits.draws < 0
        rows = zip(states, labels(batch.x), *(column.tolist() for column in columns), strict=True)
        for row, (state, x, draw, low, n, u, accepted, surplus) in enumerate(rows):
            w = '"' + '","'.join(map(float.hex, batch.estimates(row))) + '"' if n else ""
            yield (
                draw,
                f'"draw":{draw},"state":{state},"x":"{x}","low":"{low.hex()}","high":"{high}",'
                f'"n":{n},"u":"{u.hex()}","w":[{w}],'
                f'"accepted":{FLAGS[accepted]},"surplus":{FLAGS[surplus]}}}\n'
                f"{next(outputs) if accepted and not surplus else ''}",
            )

    def _outputs(self, credits: Credits) -> Iterator[str]:
        """Output lines come from the result itself, so that an audit checks what is returned."""
        tally, draws = self._tally, credits.finished
        columns = draws.tolist(), tally.attempts[draws].tolist(), tally.charge[draws].tolist()
        for x, draw, attempts, charge in zip(labels(tally.values[draws]), *columns, strict=True):
            yield f'{{"output":{draw},"x":"{x}","attempts":{attempts},"charge":{charge}}}\n'

    def _release(self, last_draw: int) -> None:
        due, execute = "FROM lines WHERE draw <= ?", self._waiting.execute
        self._write_lines(execute(f"SELECT * {due} ORDER BY draw, rowid", [last_draw]))
        execute(f"DELETE {due}", [last_draw])

    def _write_lines(self, lines: Iterator[tuple[int, str]]) -> None:
        for _, text in lines:
            self._file.write(f'{{"attempt":{self._written},{text}')
            self._written += 1
        self._file.flush()

    def _write_object(self, **fields: object) -> None:
        print(json.dumps(fields, separators=(",", ":")), file=self._file, flush=True)


@contextmanager
def _replacing(name: object, has_begun: Callable[[], bool]) -> Iterator[TextIO]:
    """Open a new file, and put the old one back if the call proves to be a mistaken one.

    A bad callback or a hopeless bound may show only late, so the old file is kept to the end.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"transcript must be a path, not {name!r:.80}")
    path, previous = Path(name), None
    try:
        path = path.resolve() if path.is_file() else path
        previous = _move_aside(path) if path.is_file() else None
        file = path.open("w", encoding="ascii", newline="\n")
    except (OSError, ValueError) as error:
        if previous:
            previous.replace(path)
        raise InputError(f"can't write the transcript to {name}: {error}") from error
    mistaken = False
    try:
        with file:
            if previous:
                shutil.copymode(previous, path)
            yield file
    except Exception as error:
        mistaken = isinstance(error, InputError | RunError) or not has_begun()
        raise
    finally:
        if previous and mistaken:
            previous.replace(path)
        elif previous:
            previous.unlink()


def _move_aside(path: Path) -> Path:
    path.open("a").close()  # a read-only file is refused, not replaced
    handle, name = tempfile.mkstemp(prefix=f"{path.name}.", suffix=".previous", dir=path.parent)
    os.close(handle)
    return path.replace(name)
