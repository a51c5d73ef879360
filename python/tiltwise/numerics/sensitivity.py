"""How strongly the data depend on each direction of the parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from tiltwise.checks import Array
from tiltwise.numerics.regression import left_singular

_DENSE = 64  # with up to so many parameters, every direction is looked at
_COORDINATES = 32
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Sensitivity:
    """The matrix root @ root.T, kept as a root because its rank is mostly far below its size.

    For a Gaussian likelihood it is the precision that the linearised model adds to the prior's.
    """

    root: Array

    @staticmethod
    def of(jacobians: list[Array]) -> Sensitivity:
        """The mean of JᵀJ, for transposed Jacobians each of shape (parameters, outputs)."""
        axes, strengths = left_singular(np.hstack(jacobians) / np.sqrt(len(jacobians)))
        kept = strengths > (_NEGLIGIBLE if len(axes) > _DENSE else 0)
        return Sensitivity(axes[:, kept] * np.sqrt(strengths[kept]))

    @cached_property
    def diagonal(self) -> Array:
        return np.square(self.root).sum(axis=1)

    @property
    def rank(self) -> int:
        """How many directions the data inform more than the prior does."""
        return int(np.count_nonzero(np.square(self.root).sum(axis=0) > 1))

    def along(self, directions: Array) -> Array:
        return np.square(self.root.T @ directions).sum(axis=0)

    def leading(self, extra: Array, needed: np.ndarray | None = None) -> tuple[Array, Array]:
        """Descending eigenvalues and eigenvectors, with `extra` added to the diagonal.

        With many parameters they are sought only among the root's columns, the `needed`
        coordinates, and those with the most `extra`.
        """
        dimension = len(self.root)
        chosen = np.zeros(dimension, dtype=bool) if needed is None else needed.copy()
        chosen[np.argsort(extra)[-_COORDINATES:]] = True
        span = np.eye(dimension)
        if self.root.shape[1] + chosen.sum() < min(dimension / 2, dimension - _DENSE):
            span = linalg.qr(np.hstack([span[:, chosen], self.root]), mode="economic")[0]
        seen = span.T @ self.root
        strengths, vectors = np.linalg.eigh(seen @ seen.T + (span.T * extra) @ span)
        return strengths[::-1], span @ vectors[:, ::-1]
