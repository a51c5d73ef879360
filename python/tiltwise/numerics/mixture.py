"""Gaussian mixtures fitted by expectation-maximisation, grown one split at a time."""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array

_MOST_COMPONENTS = 12
_ITERATIONS = 12
_FEWEST_POINTS = 3.0


@dataclass(frozen=True)
class Mixture:
    weights: Array  # (k,)
    means: Array  # (k, d)
    covariances: Array  # (k, d, d)

    def log_joint(self, points: Array) -> Array:
        """log(weight · density) of each component at each point, up to a constant: (k, n)."""
        roots = np.linalg.cholesky(self.covariances)
        whitened = np.linalg.inv(roots) @ (points.T - self.means[:, :, None])
        heights = np.log(self.weights) - np.log(np.einsum("kii->ki", roots)).sum(axis=1)
        return heights[:, None] - np.einsum("kdn,kdn->kn", whitened, whitened) / 2


def fit_mixture(points: Array, worth: float) -> Mixture:
    """The mixture that BIC prefers, for whitened points worth `worth` independent ones."""
    dimension = points.shape[1]
    price = (dimension + 1) * (dimension + 2) / 2 * np.log(worth) / (2 * worth)
    best = Mixture(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None])
    shares, fit = posterior_shares(best.log_joint(points))
    best_score, misses = fit.mean() - price, 0
    # One split may not pay until the next, as on a ring or a symmetric bend.
    while misses < 2 and len(shares) < _MOST_COMPONENTS:
        shares = _split(points, shares)
        for _ in range(_ITERATIONS):
            mixture = _maximise(points, shares)
            shares, fit = posterior_shares(mixture.log_joint(points))
        score = fit.mean() - price * len(shares)
        if score > best_score:
            best, best_score, misses = mixture, score, 0
        else:
            misses += 1
    return best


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
    pooled = scatter.sum(axis=0) / counts.sum() + 1e-12 * np.eye(dimension)
    borrowed = np.minimum(dimension, 4 * dimension**2 / counts)[:, None, None]
    covariances = (scatter + borrowed * pooled) / (counts[:, None, None] + borrowed)
    return Mixture(counts / counts.sum(), means, covariances)


def _split(points: Array, shares: Array) -> Array:
    """Cut in two the component, along the direction, that looks least Gaussian."""
    mixture = _maximise(points, shares)
    shares = posterior_shares(mixture.log_joint(points))[0]
    cuts = []
    for share, mean, covariance in zip(shares, mixture.means, mixture.covariances, strict=True):
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), (points - mean).T).T
        weighted = whitened * share[:, None] / max(share.sum(), 1e-300)
        # Third moments reveal bends and unequal modes; fourth moments reveal equal ones.
        third = np.einsum("ni,nj->nij", weighted, whitened).reshape(len(points), -1).T @ whitened
        fourth = (weighted * np.square(whitened).sum(axis=1)[:, None]).T @ whitened
        axes = np.linalg.eigh(third.T @ third)[1][:, -2:], np.linalg.eigh(fourth)[1][:, :1]
        views = np.hstack([whitened, *(whitened @ axis for axis in axes)])
        gains = [_gain(whitened, share, view > 0) for view in views.T]
        cuts.append((max(gains), views[:, np.argmax(gains)] > 0))
    chosen = int(np.argmax([gain for gain, _ in cuts]))
    side = cuts[chosen][1]
    halves = shares[chosen] * side, shares[chosen] * ~side
    return np.vstack([np.delete(shares, chosen, axis=0), *halves])


def _gain(whitened: Array, share: Array, side: np.ndarray) -> float:
    """How much better two Gaussians fit the two sides of a cut than they would a Gaussian's."""
    gain = share.sum() * (np.log(2) + np.log(1 - 2 / np.pi) / 2)
    for half in (share * side, share * ~side):
        count = half.sum()
        if count < _FEWEST_POINTS:
            return -np.inf
        mean = half @ whitened / count
        scatter = (whitened * half[:, None]).T @ whitened - count * np.outer(mean, mean)
        covariance = (scatter + np.eye(len(mean))) / (count + 1)
        gain += count * (np.log(count / share.sum()) - np.linalg.slogdet(covariance)[1] / 2)
    return gain
