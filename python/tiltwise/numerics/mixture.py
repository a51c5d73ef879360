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

    def plus(self, weight: float, mean: Array, covariance: Array) -> Mixture:
        """One more component, which takes that share of the weight."""
        return Mixture(
            np.append(self.weights * (1 - weight), weight),
            np.vstack([self.means, mean]),
            np.concatenate([self.covariances, covariance[None]]),
        )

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
    mixture = best = Mixture(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None])
    shares, fit = posterior_shares(best.log_joint(points))
    plain_score = best_score = fit.mean() - price
    misses = 0
    # One split may not pay until the next, as on a ring or a symmetric bend.
    while misses < 2 + 4 // dimension and len(shares) < _MOST_COMPONENTS:
        shares = _split(points, shares, mixture)
        score = -np.inf
        for _ in range(_ITERATIONS):
            mixture = _maximise(points, shares)
            shares, fit = posterior_shares(mixture.log_joint(points))
            before, score = score, fit.mean() - price * len(shares)
            if score - before < 0.1 * price:
                break
        # A split whose new component dies leaves the same fit, which may creep up without end.
        if score > best_score + 0.1 * price:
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


def _split(points: Array, shares: Array, mixture: Mixture) -> Array:
    """Cut in two the component, along the direction, that looks least Gaussian."""
    gains, sides = _cuts(mixture.whiten(points), shares)
    chosen, axis = np.unravel_index(gains.argmax(), gains.shape)
    halves = shares[chosen] * sides[chosen, axis], shares[chosen] * ~sides[chosen, axis]
    return np.vstack([np.delete(shares, chosen, axis=0), *halves])


def _cuts(whitened: Array, shares: Array) -> tuple[Array, np.ndarray]:
    """By component and axis: what two Gaussians gain over one, and the side of each point."""
    count, dimension, _ = whitened.shape
    totals = np.maximum(shares.sum(axis=1), 1e-300)[:, None]
    products = (
        (whitened[:, :, None] * whitened[:, None]).reshape(count, dimension**2, -1).swapaxes(1, 2)
    )
    # Third moments reveal bends and unequal modes; fourth moments reveal equal ones.
    third = (shares[:, None] * whitened) @ products
    fourth = (shares * np.square(whitened).sum(axis=1))[:, None] @ products
    skewed = np.linalg.eigh(third @ third.swapaxes(1, 2))[1][:, :, -2:]
    flat = np.linalg.eigh(fourth.reshape(count, dimension, dimension))[1][:, :, :1]
    sides = (
        np.concatenate(
            [whitened, skewed.swapaxes(1, 2) @ whitened, flat.swapaxes(1, 2) @ whitened], axis=1
        )
        > 0
    )
    halves = np.concatenate([sides, ~sides], axis=1) * shares[:, None]
    counts, sums = np.maximum(halves.sum(axis=2), 1e-9), halves @ whitened.swapaxes(1, 2)
    scatter = (halves @ products).reshape(count, -1, dimension, dimension) + np.eye(dimension)
    scatter -= sums[..., None] * (sums / counts[..., None])[..., None, :]
    log_volumes = (np.linalg.slogdet(scatter)[1] - dimension * np.log1p(counts)) / 2
    gains = counts * (np.log(counts / totals) - log_volumes)
    gains = np.where(counts < _FEWEST_POINTS, -np.inf, gains).reshape(count, 2, -1).sum(axis=1)
    return gains + totals * np.log(2 * np.sqrt(1 - 2 / np.pi)), sides
