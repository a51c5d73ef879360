"""Gaussian mixtures fitted by expectation-maximisation, grown one split at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tiltwise.checks import Array

_MOST_COMPONENTS = 20
_ITERATIONS = 12
_FEWEST_POINTS = 3.0


@dataclass(frozen=True)
class Mixture:
    weights: Array  # (k,)
    means: Array  # (k, d)
    covariances: Array  # (k, d, d)

    @cached_property
    def _inverse_roots(self) -> Array:
        return np.linalg.inv(np.linalg.cholesky(self.covariances))

    def whiten(self, points: Array) -> Array:
        """The points as each component sees them: (k, d, n)."""
        return self._inverse_roots @ (points.T - self.means[:, :, None])

    def log_joint(self, points: Array) -> Array:
        """log(weight · density) of each component at each point, up to a constant: (k, n)."""
        whitened = self.whiten(points)
        heights = np.log(self.weights) + np.log(np.einsum("kii->ki", self._inverse_roots)).sum(
            axis=1
        )
        return heights[:, None] - np.einsum("kdn,kdn->kn", whitened, whitened) / 2


def fit_mixture(points: Array, worth: float) -> tuple[float, Mixture]:
    """The mixture that BIC prefers, for whitened points worth `worth` independent ones.

    Also returns its gain in BIC over N(0, I), in nats per point.
    """
    dimension = points.shape[1]
    price = (dimension + 1) * (dimension + 2) / 2 * np.log(worth) / (2 * worth)
    best = Mixture(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None])
    shares, fit = posterior_shares(best.log_joint(points))
    plain_score = best_score = fit.mean() - price
    misses = 0
    # One split may not pay until the next, as on a ring or a symmetric bend.
    while misses < 2 + 4 // dimension and len(shares) < _MOST_COMPONENTS:
        shares = _split(points, shares)
        score = -np.inf
        for _ in range(_ITERATIONS):
            mixture = _maximise(points, shares)
            shares, fit = posterior_shares(mixture.log_joint(points))
            before, score = score, fit.mean() - price * len(shares)
            if score - before < 0.1 * price:
                break
        if score > best_score:
            best, best_score, misses = mixture, score, 0
        else:
            misses += 1
    return best_score - plain_score, best


def posterior_shares(log_joint: Array) -> tuple[Array, Array]:
    """Each component's share of each point, and each point's log density."""
    peak = log_joint.max(axis=0)
    shares = np.exp(log_joint - peak)
    total = shares.sum(axis=0)
    return shares / total, peak + np.log(total)


def _maximise(points: Array, shares: Array) -> Mixture:
    shares = shares[shares.sum(axis=1) >= min(_FEWEST_POINTS, shares.sum(axis=1).max())]
    counts = shares.sum(axis=1)
    means = shares @ points / counts[:, None]
    centred = points.T - means[:, :, None]
    scatter = (centred * shares[:, None, :]) @ centred.transpose(0, 2, 1)
    # A small component borrows the shape of the others, or its few points would make it flat.
    dimension = points.shape[1]
    pooled = scatter.sum(axis=0) / counts.sum() + 1e-9 * np.eye(dimension)
    borrowed = np.minimum(dimension, 4 * dimension**2 / counts)[:, None, None]
    covariances = (scatter + borrowed * pooled) / (counts[:, None, None] + borrowed)
    return Mixture(counts / counts.sum(), means, covariances)


def _split(points: Array, shares: Array) -> Array:
    """Cut in two the component, along the direction, that looks least Gaussian."""
    mixture = _maximise(points, shares)
    shares = posterior_shares(mixture.log_joint(points))[0]
    cuts = [
        _best_cut(whitened.T, share)
        for whitened, share in zip(mixture.whiten(points), shares, strict=True)
    ]
    chosen = int(np.argmax([gain for gain, _ in cuts]))
    side = cuts[chosen][1]
    halves = shares[chosen] * side, shares[chosen] * ~side
    return np.vstack([np.delete(shares, chosen, axis=0), *halves])


def _best_cut(whitened: Array, share: Array) -> tuple[float, np.ndarray]:
    """The side of each point, and how much more two Gaussians gain there than on a Gaussian."""
    dimension, total = whitened.shape[1], max(share.sum(), 1e-300)
    products = (whitened[:, :, None] * whitened[:, None, :]).reshape(len(share), -1)
    # Third moments reveal bends and unequal modes; fourth moments reveal equal ones.
    third = (share * whitened.T) @ products
    fourth = ((share * np.square(whitened).sum(axis=1)) @ products).reshape(dimension, dimension)
    axes = np.eye(dimension), np.linalg.eigh(third @ third.T)[1][:, -2:], np.linalg.eigh(fourth)[1]
    sides = np.hstack(axes)[:, : dimension + 3].T @ whitened.T > 0
    halves = np.vstack([sides, ~sides]) * share
    counts = np.maximum(halves.sum(axis=1), 1e-9)
    sums = halves @ whitened
    scatter = (halves @ products).reshape(-1, dimension, dimension) + np.eye(dimension)
    scatter -= sums[:, :, None] * sums[:, None, :] / counts[:, None, None]
    log_volumes = np.linalg.slogdet(scatter / (counts[:, None, None] + 1))[1] / 2
    gains = np.where(
        counts < _FEWEST_POINTS, -np.inf, counts * (np.log(counts / total) - log_volumes)
    )
    gains = gains.reshape(2, -1).sum(axis=0) + total * np.log(2 * np.sqrt(1 - 2 / np.pi))
    return float(gains.max()), sides[gains.argmax()]
