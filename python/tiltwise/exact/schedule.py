"""How many attempts to make next, and for which draws.

Attempts are independent of everything before them, so no choice here can change the law. Wide
batches are fast, but attempts past the last success that is needed are wasted. A batch therefore
gambles only a small share of what has been spent already.
"""

import math

import numpy as np

from tiltwise.exact.attempts import MAX_ESTIMATES, Indices, kernels
from tiltwise.exact.tally import Credits, Tally
from tiltwise.exact.target import Target

CAUTION = 8  # a draw that has failed k times gets k / CAUTION attempts at once
SHORT_RUN_ROWS = 12_000  # only a long run repays the page faults of wider batches


def capacity(target: Target, tally: Tally) -> int:
    """The widest batch whose proposals and estimates should fit in memory."""
    mean_count = 1 + tally.total_charge // max(1, tally.total_attempts)
    repaid = max(SHORT_RUN_ROWS, tally.total_attempts // 16)
    return max(1, min(target.rows_per_call, repaid, MAX_ESTIMATES // (2 * mean_count)))


class SharedStream:
    """Without states, the draws are the first successes of one stream of attempts."""

    def __init__(self, target: Target, tally: Tally) -> None:
        self._target, self._tally = target, tally

    @property
    def first_unfinished(self) -> int:
        return self._tally.done

    def next_batch(self) -> Indices:
        done, tried = self._tally.done, self._tally.total_attempts
        attempts_per_draw = max(1, tried / (done + math.sqrt(done) + CAUTION))  # on the low side
        # The second term saves a long run from ending in many tiny batches.
        wanted = int((self._tally.size - done) * attempts_per_draw) + (tried - done) // 32
        return np.zeros(min(wanted, capacity(self._target, self._tally)), dtype=np.int64)

    def retire(self, credits: Credits) -> None:
        """The tally's count of finished draws is all that this schedule needs."""


class StreamPerState:
    """With states, each draw is the first success of its own stream.

    Earlier states have first claim on a batch. So if they are all hopeless, the first reaches its
    limit without the others having to keep up.
    """

    def __init__(self, target: Target, tally: Tally) -> None:
        self._target, self._tally = target, tally
        self._queue = np.empty(0, dtype=np.int64)  # unfinished draws, in order
        self._admitted = 0

    @property
    def first_unfinished(self) -> int:
        return int(self._queue[0]) if self._queue.size else self._admitted

    def next_batch(self) -> Indices:
        room = capacity(self._target, self._tally)
        stop = min(self._tally.size, self._admitted + max(0, room - self._queue.size))
        self._queue = np.concatenate([self._queue, np.arange(self._admitted, stop)])
        self._admitted = stop
        return kernels().share_out(self._queue, self._tally.attempts, CAUTION, room)

    def retire(self, credits: Credits) -> None:
        self._queue = kernels().without(self._queue, credits.finished)
