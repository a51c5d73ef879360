"""A status line on standard error while a run lasts."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tiltwise.checks import Array


class Progress:
    """What a run is doing now. It only listens: nothing here steers a run."""

    def __init__(self) -> None:
        self._phase, self._work, self._accuracy = "start", 0.0, ""

    def solved(self, phase: str, work: float) -> None:
        self._phase, self._work = phase, work

    def accuracy(self, error: Array, tolerance: Array) -> None:
        known = tolerance > 0
        if known.any():
            self._accuracy = f", error {np.max(error[known] / tolerance[known]):.3g} × tolerance"

    def __rich__(self) -> str:
        return f"{self._phase}: work {self._work:.3g}{self._accuracy}"


@contextmanager
def shown(wanted: bool) -> Iterator[Progress]:
    """A `Progress` that is displayed if that is wanted and standard error is a terminal."""
    progress = Progress()
    if not wanted:
        yield progress
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table

    console, line = Console(stderr=True), Table.grid(padding=(0, 1))
    if not console.is_terminal:
        yield progress
        return
    line.add_row(Spinner("dots"), progress)
    with Live(line, console=console, transient=True, redirect_stdout=False):
        yield progress
