"""Random streams keyed by name, so that what one part of a run draws never shifts another."""

import zlib
from collections import Counter

import numpy as np


class Streams:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._batches: Counter[str] = Counter()

    def next(self, phase: str) -> np.random.Generator:
        """The generator for the next batch of `phase`."""
        key = zlib.crc32(phase.encode()), self._batches[phase]
        self._batches[phase] += 1
        return np.random.Generator(
            np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key))
        )
