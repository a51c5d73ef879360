"""Interpolate a dear function of a few coordinates, evaluating it only where it is needed."""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array

_MOST_NUMBERS = 2**22
_PER_ENTRY = 32  # what a dictionary's entry takes, in numbers
_MOST_JOINT = 3  # coordinates: with more, nearly every point would need nodes of its own

OfRows = Callable[[Array], Array]


def interpolant(function: OfRows, centre: Array, spacings: Array) -> OfRows:
    """In many coordinates, it adds up the changes that each alone makes from the `centre`."""
    if len(centre) <= _MOST_JOINT:
        return Lattice(function, spacings)

    def line(moved: np.ndarray) -> Lattice:
        return Lattice(lambda nodes: function(np.where(moved, nodes, centre)), spacings[moved])

    lines = [line(moved) for moved in np.eye(len(centre), dtype=bool)]

    def summed(points: Array) -> Array:
        points = np.vstack([centre, points])
        total, *others = (line(points[:, [index]]) for index, line in enumerate(lines))
        return (total + sum(values - values[0] for values in others))[1:]

    return summed


class Lattice:
    """Linear on the simplices of a lattice with those `spacings`. `function` maps rows to rows."""

    def __init__(self, function: OfRows, spacings: Array) -> None:
        self._function, self._spacings, self._known = function, spacings, dict[bytes, Array]()

    def __call__(self, points: Array) -> Array:
        cells, within = np.divmod(points / self._spacings, 1)
        # From corner to corner, the coordinates rise in the order of their fractions.
        ranks = np.argsort(np.argsort(-within, axis=1), axis=1)
        corners = cells[:, None] + (ranks[:, None] < np.arange(points.shape[1] + 1)[:, None])
        weights = np.diff(np.sort(within, axis=1), prepend=0, append=1)[:, ::-1]
        nodes, copies = np.unique(corners.reshape(weights.size, -1), axis=0, return_inverse=True)
        values = self._at(nodes)[copies.reshape(weights.shape)]
        return np.einsum("nc,nc...->n...", weights, values)

    def _at(self, nodes: Array) -> Array:
        known, keys = self._known, [node.tobytes() for node in nodes]
        if new := [index for index, key in enumerate(keys) if key not in known]:
            values = self._function(nodes[new] * self._spacings)
            known.update(zip((keys[index] for index in new), values, strict=True))
        values = np.array([known[key] for key in keys])
        if len(known) * (values[0].size + _PER_ENTRY) > _MOST_NUMBERS:
            known.clear()
        return values
