"""The solves that sampling has made, kept as lessons for the emulator and the corrections."""

from tiltwise.checks import Array
from tiltwise.numerics.weights import distinct_rows

_LIGHTEST = 1e-3  # a weight, relative to the mean: a fit has no use for points that far out


class Harvest:
    """Keeps about `most` points for each level, with their outputs at every level up to it."""

    def __init__(self, most: int) -> None:
        self.batches: list[tuple[Array, list[Array]]] = []
        self.most, self._kept = most, dict[int, int]()

    def offer(self, z: Array, weights: Array, solved: list[Array]) -> None:
        """`solved` starts at the base level, and each of its arrays covers the first rows of z."""
        wanted = [
            min(len(outputs), self.most - self._kept.get(level, 0))
            for level, outputs in enumerate(solved)
        ]
        rows = distinct_rows(z[: max(0, *wanted)])
        rows = rows[weights[rows] > _LIGHTEST]
        if rows.size:
            solved = [outputs[rows[rows < len(outputs)]] for outputs in solved]
            self.batches.append((z[rows], solved))
            for level, outputs in enumerate(solved):
                self._kept[level] = self._kept.get(level, 0) + len(outputs)
