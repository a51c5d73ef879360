"""The accounts: which attempt gave each draw, and what the draw cost."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiltwise.checks import whole_number
from tiltwise.errors import InputError, RunError
from tiltwise.exact.attempts import Attempts, Indices, kernels
from tiltwise.exact.target import COST, Target

# The default limit is on the charge, not the attempts, so that it bounds the time whatever B is.
# It grows with the logarithm of a draw's index, as the longest of many waits does.
MAX_CHARGE = 2e8
UNLIMITED = 2**63 - 1


@dataclass(frozen=True, eq=False)
class Draws:
    """Exact draws and their cost.

    Attributes
    ----------
    values : ndarray, shape (size, ...)
        The first accepted proposals, in the order in which they were proposed.
    attempts : ndarray of int, shape (size,)
        For each draw, its rejected attempts and the accepted one.
    charge : ndarray of int, shape (size,)
        For each draw, the theorem's full-batch charge: the sum of N over those attempts.
    calls : int
        The estimates really made (rows passed to `estimate`), surplus attempts included.
    """

    values: NDArray
    attempts: Indices
    charge: Indices
    calls: int


class Credits(NamedTuple):
    """For a batch: each attempt's draw (−1 if it is surplus), and the draws that finished."""

    draws: Indices
    finished: Indices


class Tally:
    """A run's result so far. The `total_` counts include surplus attempts."""

    def __init__(self, target: Target, size: int | None, max_attempts: int | None) -> None:
        self._shared = target.states is None
        default = 1 if target.states is None else len(target.states)
        self.size = default if size is None else whole_number("size", size)
        if not self._shared and self.size != default:
            raise InputError(f"size is {size}, but given has {default} states: leave size out")
        if max_attempts is None:
            self._limits = UNLIMITED, MAX_CHARGE
        else:
            self._limits = min(whole_number("max_attempts", max_attempts), UNLIMITED), math.inf
        self.values = np.empty(0)  # until the proposals' shape and type are known
        # Not np.zeros: its pages fault once when first read and again when first written.
        self.attempts, self.charge = np.full((2, self.size), 0, dtype=np.int64)
        self.done = self.total_attempts = self.total_charge = self.total_calls = 0
        self._last_won = -1

    @property
    def complete(self) -> bool:
        return self.done == self.size

    def add(self, batch: Attempts) -> Credits:
        """Charge decided attempts to their draws, and keep each draw's first accepted proposal."""
        stuck, draws, winners = kernels().credit(
            batch.streams, self._shared, batch.counts, batch.accepted, self._last_won,
            *self._limits, self.attempts, self.charge,
        )  # fmt: skip
        if stuck >= 0:
            raise self._give_up(stuck, batch)
        finished = draws.take(winners)
        if winners.size:
            if not self.done:
                self.values = np.empty((self.size, *batch.x.shape[1:]), dtype=batch.x.dtype)
            self.values = self.values.astype(batch.x.dtype, copy=False)  # the type may widen
            slots = slice(self.done, self.done + winners.size) if self._shared else finished
            self.values[slots] = batch.x.take(winners, axis=0)
            self._last_won = int(finished[-1])
        self.done += winners.size
        self.total_attempts += len(batch.x)
        self.total_charge += batch.charge
        self.total_calls += int(batch.calls.sum())
        return Credits(draws, finished)

    def result(self) -> Draws:
        return Draws(self.values, self.attempts, self.charge, self.total_calls)

    def _give_up(self, draw: int, batch: Attempts) -> RunError:
        tried = int(self.attempts[draw])
        return RunError(
            f"Gave up on draw {draw} of {self.size:,} after {tried:,} rejected attempts, with "
            f"2B = {batch.high - batch.low.mean():.4g}. {COST} To try for longer, pass a larger "
            f"limit, such as max_attempts={100 * tried:_}."
        )
