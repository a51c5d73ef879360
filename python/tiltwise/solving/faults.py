"""Faults of the machine or the network, as opposed to failures of the model.

The levels telescope only if a failed solve is a property of x. So a fault that could strike any
point is retried, and stops the run if it lasts; it never counts as a failed solve.
"""

import errno
import signal
import subprocess
import time
from concurrent.futures import BrokenExecutor

from tiltwise.errors import RunError

PAUSES = (0.0, 0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 2.0, 3.0)  # seconds before each retry
_FEWEST_RETRIES = 2
_MOST_SECONDS = 60  # after which a fault that is slow to show gets no more than the fewest

_TRANSIENT = (ConnectionError, TimeoutError, MemoryError, BrokenExecutor)
_MACHINE_ERRORS = {
    *(errno.EAGAIN, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM),
    *(errno.EDQUOT, errno.ENOSPC, errno.ESTALE),
    *(errno.EADDRNOTAVAIL, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH),
}
_KILLS = (signal.SIGINT, signal.SIGTERM, 1, 9)  # Windows has no names for SIGHUP and SIGKILL
# A shell reports the signal that killed its command as 128 + the signal.
_KILLED_CODES = {code for kill in _KILLS for code in (-kill, 128 + kill)}


def is_transient(error: BaseException | None) -> bool:
    """HTTP clients wrap the system's errors in their own, so the causes are searched too."""
    seen = set()
    while error is not None and id(error) not in seen:
        if (
            isinstance(error, _TRANSIENT)
            or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS)
            or (
                isinstance(error, subprocess.CalledProcessError)
                and error.returncode in _KILLED_CODES
            )
        ):
            return True
        seen.add(id(error))
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return False


class Patience:
    """Paces the retries of one call after another."""

    def __init__(self) -> None:
        self.retries = 0
        self._call: object = None
        self._tries, self._since = 0, 0.0

    def wait(self, call: object, error: Exception, where: str) -> None:
        """Pause before `call` is tried again, or raise `RunError` if it has had its chances."""
        if call != self._call:
            self._call, self._tries, self._since = call, 0, time.monotonic()
        slow = self._tries >= _FEWEST_RETRIES and time.monotonic() - self._since > _MOST_SECONDS
        if slow or self._tries == len(PAUSES):
            raise RunError(
                f"forward met a fault of the machine or the network {self._tries + 1} times in a "
                f"row {where}: {error!r}. That says nothing about the point, so it is not counted "
                "as a failed solve"
            ) from error
        time.sleep(PAUSES[self._tries])
        self._tries += 1
        self.retries += 1
