"""The store that nobody asked for: it appears once solves are slow, and never stops a run."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.solving.batch import Batch
from tiltwise.solving.store import Record, Store, StoreUnavailableError

WORTH_SECONDS = 1.0  # of solving, before there is anything worth keeping

_MOST_BYTES_PER_SECOND = 1e6
_RECORD_BYTES = 64
_MOST_HELD_BYTES = 2**25

_log = logging.getLogger("tiltwise")


@dataclass(frozen=True)
class IfSlow:
    """As `store`, asks for a `SpareStore` at `path`."""

    path: Path


class SpareStore(Store):
    """Holds solves in memory until they have taken a second, and a second for each megabyte."""

    def __init__(self, path: Path, seed: int) -> None:
        self._held: list[tuple[Record, bool]] = []
        self._seconds, self._bytes = 0.0, 0
        self._writing = self._given_up = False
        super().__init__(path, seed)

    def keep(self, x: Array, level: int, batch: Batch, whole: bool) -> None:
        if self._given_up:
            return
        self._held.append((Record(x, level, replace(batch, error=None)), whole))
        self._seconds += batch.seconds
        self._bytes += x.nbytes + batch.outputs.nbytes + _RECORD_BYTES * (1 if whole else len(x))
        if self._writing or self._seconds >= self._price():
            self._flush()
        elif self._bytes > _MOST_HELD_BYTES:  # cheaper to solve again than to keep
            self._held, self._seconds, self._bytes = [], 0.0, 0

    def _price(self) -> float:
        return max(WORTH_SECONDS, self._bytes / _MOST_BYTES_PER_SECOND)

    def _open(self) -> None:
        if self.path.exists():
            try:
                self._begin()
            except StoreUnavailableError as error:
                self._give_up(error)

    def _begin(self) -> None:
        super()._open()
        self._writing = True
        _log.warning(
            "tiltwise: keeping solves in %s; the same command goes on from there", self.path
        )

    def _flush(self) -> None:
        held, self._held = self._held, []
        try:
            if not self._writing:
                if self.path.exists():  # and unchecked, so it may be another solver's
                    raise StoreUnavailableError(f"another run has made the store {self.path}")
                self._begin()
            for record, whole in held:
                super().keep(*record, whole)
        except (StoreUnavailableError, InputError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._given_up = True
        _log.warning("tiltwise: %s. Going on without keeping solves", error)
