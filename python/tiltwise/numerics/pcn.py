"""pCN with a fixed step, about the Gaussian that has a cloud's mean and covariance.

In whitened coordinates t, the proposal t' = ρt + √(1 − ρ²) ξ is reversible for N(0, I). Accepting
it on the ratio of γ(z) · exp(|t|²/2) therefore preserves γ = prior · likelihood^beta.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.numerics.moves import Cloud, Model

_RIDGE = 0.001


class CollapseError(RunError):
    """A cloud has no spread left to set the size of a move."""


@dataclass(frozen=True)
class Whitening:
    """z = mean + root · t, for points in rows."""

    mean: Array
    root: Array

    @staticmethod
    def of(z: Array) -> Whitening:
        """With the covariance C + 0.001 · diag(C), which two distinct points make invertible."""
        if (z == z[0]).all(axis=0).any():
            raise CollapseError(f"all {len(z)} points have collapsed onto one")
        mean = z.mean(axis=0)
        centred = z - mean
        covariance = centred.T @ centred / (len(z) - 1)
        covariance[np.diag_indices(len(mean))] *= 1 + _RIDGE
        return Whitening(mean, np.linalg.cholesky(covariance))

    def whiten(self, z: Array) -> Array:
        # A product with the inverse is several times as fast as a triangular solve of many rows.
        return (z - self.mean) @ linalg.lapack.dtrtri(self.root, lower=True)[0].T

    def colour(self, t: Array) -> Array:
        z = t @ self.root.T
        z += self.mean
        return z


class Chains:
    """One chain from each point of a cloud. It takes the cloud over, and moves it in place."""

    def __init__(self, cloud: Cloud, model: Model, whitening: Whitening, beta: float = 1.0) -> None:
        self.cloud, self._model, self._whitening, self._beta = cloud, model, whitening, beta
        self._t = whitening.whiten(cloud.z)
        self._excess = self._log_excess(cloud, self._t)

    def sweep(self, step: float, rng: np.random.Generator) -> float:
        """Move each chain once, with √(1 − ρ²) = `step`. Returns the share that accepted."""
        t = rng.standard_normal(self._t.shape)
        t *= step
        t += np.sqrt(1 - step**2) * self._t
        proposed = self._model(self._whitening.colour(t))
        excess = self._log_excess(proposed, t)
        rows = np.flatnonzero(excess + rng.standard_exponential(len(t)) > self._excess)
        self._t[rows], self._excess[rows] = t[rows], excess[rows]
        self.cloud[rows] = proposed[rows]
        return len(rows) / len(t)

    def _log_excess(self, cloud: Cloud, t: Array) -> Array:
        squares = np.vecdot(t, t) - np.vecdot(cloud.z, cloud.z)
        return self._beta * cloud.log_likelihood + squares / 2
