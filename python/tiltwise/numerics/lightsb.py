"""LightSB: a Schrödinger bridge between two samples (Korotin, Gushchin and Burnaev, 2024).

The coupling that minimises E|x − y|²/2 − ε · entropy has the conditional law
p(y | x) = exp(xᵀy / ε) v(y) / c(x). With a Gaussian mixture for the potential v, both the
normaliser c and that law have closed forms:

    v(y) = Σ_k α_k N(y; r_k, εS_k)         a_k(x) = α_k exp((xᵀS_k x + 2 r_kᵀx) / 2ε)
    c(x) = Σ_k a_k(x)                      y | x, k ~ N(r_k + S_k x, εS_k), k ~ a_k(x) / c(x)

Up to a constant, the divergence from the true coupling is E log c(x) − E log v(y), which needs only
a sample of each side. Each S_k is diagonal, so the logarithm of every summand is linear in the
features (x², x, 1), and a step of the fit is four thin matrix products.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tiltwise.checks import Array

Features = NDArray[np.floating]

COMPONENTS = 4

_BATCH = 1024
_LEAST_LOG_SHARE = -40.0  # as good as zero, and clear of exp's slow path for underflow
_LONGEST_GRADIENT = 10.0
_MOMENTUM, _SQUARE_MOMENTUM, _ADAM_FLOOR = 0.9, 0.999, 1e-8


def resting_scale(epsilon: float) -> float:
    """s(ε): the S of the bridge from N(0, I) to itself, and its correlation. 1 − s² = εs."""
    return float(2 / (np.sqrt(epsilon**2 + 4) + epsilon))


@dataclass(frozen=True)
class Bridge:
    """Row k of `parameters` is (log S_k, r_k, ε log α_k), laid out like the features."""

    parameters: Array
    epsilon: float

    def children(self, parents: Array, rng: np.random.Generator) -> Array:
        log_scales, centres, _ = _columns(self.parameters)
        scales = np.exp(log_scales)
        log_shares = self._coefficients(scales)[0] @ features(parents)
        k = np.argmax(log_shares + rng.gumbel(size=log_shares.shape), axis=0)
        noise = np.sqrt(self.epsilon * scales)[k] * rng.standard_normal(parents.shape)
        return centres[k] + scales[k] * parents + noise

    def gradient(self, source: Features, target: Features) -> Array:
        """Of mean log c − mean log v, from the `features` of two batches of one size."""
        log_scales, centres, _ = _columns(self.parameters)
        scales, count = np.exp(log_scales), source.shape[1]
        of_c, of_v = self._coefficients(scales).astype(source.dtype)
        shares = np.empty((2, len(scales), count), source.dtype)
        np.matmul(of_c, source, out=shares[0])
        np.matmul(of_v, target, out=shares[1])
        shares -= shares.max(axis=1, keepdims=True)
        np.exp(np.maximum(shares, _LEAST_LOG_SHARE, out=shares), out=shares)
        shares /= shares.sum(axis=1, keepdims=True)

        # Each component's moments of the source, less what the target's moments would imply.
        gradient, moments = np.array([shares[0] @ source.T, shares[1] @ target.T], np.float64)
        by_log_scale, by_centre, by_height = _columns(gradient)
        squares, sums, mass = _columns(moments)
        pull = sums - mass * centres
        by_log_scale *= scales
        by_log_scale -= (squares - centres * (sums + pull)) / scales - self.epsilon * mass
        by_log_scale /= 2
        by_centre -= pull / scales
        by_height -= mass
        return gradient / (self.epsilon * count)

    def _coefficients(self, scales: Array) -> Array:
        """Those of the features in the log summands of c, and of v: shape (2, K, 2d + 1).

        They are relative to the first component's, which cancels a common part of size 1 / ε.
        """
        log_scales, centres, _ = _columns(self.parameters)
        dimension, slopes = scales.shape[1], centres / scales
        both = np.array([self.parameters, self.parameters])
        both[0, :, :dimension], both[1, :, :dimension] = scales / 2, -0.5 / scales
        both[1, :, dimension:-1] = slopes
        both[1, :, -1] -= (slopes * centres + self.epsilon * log_scales).sum(axis=1) / 2
        return (both - both[:, :1]) / self.epsilon


def features(points: Features) -> Features:
    """(x², x, 1) for each row x, in *columns* and in the precision of the points."""
    return np.vstack([np.square(points.T), points.T, np.ones(len(points), points.dtype)])


def fit_bridge(
    source: Array,
    target: Array,
    epsilon: float,
    iterations: int,
    rate: float,
    rng: np.random.Generator,
) -> Bridge:
    """Fit two whitened samples of one size by Adam, with a cosine schedule that starts at `rate`.

    The fit starts near the bridge from N(0, I) to itself, each component leaning to a target point.
    """
    scale = resting_scale(epsilon)
    parameters = np.zeros((COMPONENTS, 2 * source.shape[1] + 1))
    log_scales, centres, _ = _columns(parameters)
    log_scales[:] = np.log(scale)
    centres[:] = (1 - scale) * target[rng.integers(len(target), size=COMPONENTS)]
    bridge = Bridge(parameters, epsilon)

    batches = zip(_batches(source, iterations, rng), _batches(target, iterations, rng), strict=True)
    mean, square = np.zeros((2, *parameters.shape))
    for done, pair in enumerate(batches):
        gradient = bridge.gradient(*pair)
        gradient *= _LONGEST_GRADIENT / max(np.vdot(gradient, gradient) ** 0.5, _LONGEST_GRADIENT)
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _SQUARE_MOMENTUM) * (gradient * gradient - square)
        size = np.sqrt(square / (1 - _SQUARE_MOMENTUM ** (done + 1))) + _ADAM_FLOOR
        step = rate * (1 + np.cos(np.pi * done / iterations)) / 2
        parameters -= step / (1 - _MOMENTUM ** (done + 1)) * mean / size
    return bridge


def _batches(points: Array, count: int, rng: np.random.Generator) -> list[Features]:
    """Random batches of features. They are windows on one shuffled ring, so none is copied.

    Single precision halves the time of a step, and moves the fit by about 1e-7.
    """
    order = rng.permutation(len(points))
    ring = features(points.astype(np.float32)[np.concatenate([order, order[:_BATCH]])])
    ring, size = np.ascontiguousarray(ring), min(len(points), _BATCH)
    return [ring[:, start : start + size] for start in rng.integers(len(points), size=count)]


def _columns(rows: Array) -> tuple[Array, Array, Array]:
    """Views of the three blocks of columns: d, d and 1 wide."""
    dimension = rows.shape[1] // 2
    return rows[:, :dimension], rows[:, dimension:-1], rows[:, -1:]
