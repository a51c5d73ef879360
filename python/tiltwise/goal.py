"""What a run is asked to reach, and what it may spend."""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array, positive_number

DEFAULT_ACCURACY = 0.05  # of each posterior standard deviation


@dataclass(frozen=True)
class Goal:
    rtol: float | None = None
    atol: float | None = None
    max_work: float | None = None

    def __post_init__(self) -> None:
        for name in ("rtol", "atol", "max_work"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, positive_number(name, getattr(self, name)))

    def tolerance(self, size: Array, sd: Array) -> Array:
        """The error allowed on a mean of that absolute size."""
        if self.rtol is None and self.atol is None:
            return DEFAULT_ACCURACY * sd
        return (self.atol or 0.0) + (self.rtol or 0.0) * np.maximum(size, 0)
