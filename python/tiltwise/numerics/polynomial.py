"""A polynomial emulator: linear in every input, and of higher degree in those that matter most."""

from dataclasses import dataclass
from math import comb

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.regression import Ridge, fit_ridge

# For degrees 2, 3, ...: the most directions that terms of that degree may use, when many matter
# and when few do.
_WIDEST = (40, 6, 3, 2, 2), (12, 8, 5, 4, 3)
_PIECE = 512
_MATTERS = 0.02  # squared effect of one prior standard deviation, in units of the noise
_LINEAR_WEIGHT = 10.0  # penalises linear terms a hundred times less than the others


@dataclass(frozen=True)
class Monomials:
    """Features of inputs u: u itself, and products of the projections (u − centre) @ axes."""

    centre: Array
    axes: Array
    widths: tuple[int, ...]
    radius: float
    linear_scale: float

    def __call__(self, inputs: Array) -> Array:
        centred = (inputs - self.centre).T
        projections = self.axes.T @ centred
        # Beyond its training points a polynomial invents things; this keeps it linear there.
        lengths = np.sqrt(np.einsum("ij,ij->j", projections, projections))
        projections *= self.radius / np.maximum(lengths, self.radius)
        features = np.empty((len(centred) + _count(self.widths), len(inputs)))
        np.multiply(centred, self.linear_scale, out=features[: len(centred)])
        lower, row = projections, len(centred)
        for degree, width in enumerate(self.widths, start=2):
            first = row
            for axis in range(width):
                # The monomials in axes 0..axis come first in each degree.
                size = comb(axis + degree - 1, degree - 1)
                np.multiply(lower[:size], projections[axis], out=features[row : row + size])
                row += size
            lower = features[first:row]
        return features.T


@dataclass(frozen=True)
class Polynomial:
    monomials: Monomials
    ridge: Ridge

    def __call__(self, inputs: Array) -> Array:
        # In pieces whose features stay in the processor's cache.
        pieces = range(0, max(len(inputs), 1), _PIECE)
        return np.concatenate([self.ridge(self.monomials(inputs[i : i + _PIECE])) for i in pieces])


def fit_polynomial(
    inputs: Array, outputs: Array, weights: Array, sensitivity: Array, degree: int = 6
) -> Polynomial:
    """`sensitivity` is JᵀJ for the outputs' Jacobian J: it ranks the directions of the inputs."""
    strengths, directions = np.linalg.eigh(_relevance(sensitivity))
    widths = _widths(strengths, len(inputs))[: degree - 1]
    strengths = np.maximum(strengths[::-1] / max(strengths[-1], 1e-300), 1e-6)
    axes = (directions[:, ::-1] * strengths**0.25)[:, : widths[0]]
    centre = np.average(inputs, axis=0, weights=weights)
    lengths = np.linalg.norm((inputs - centre) @ axes, axis=1)
    unit = max(np.sqrt(np.average(np.square(lengths), weights=weights)), 1e-300)
    radius = max(1.2 * lengths.max() / unit, 1.0)
    variance = np.average(np.square(inputs - centre).sum(axis=1), weights=weights)
    monomials = Monomials(centre, axes / unit, widths, radius, _LINEAR_WEIGHT / np.sqrt(variance))
    return Polynomial(monomials, fit_ridge(monomials(inputs), outputs, weights))


def fit_linear(inputs: Array, outputs: Array, weights: Array) -> Polynomial:
    dimension = inputs.shape[1]
    monomials = Monomials(np.zeros(dimension), np.zeros((dimension, 0)), (), 1.0, 1.0)
    return Polynomial(monomials, fit_ridge(inputs, outputs, weights))


def feature_count(sensitivity: Array, points: int) -> int:
    """How many coefficients a fit to that many points would have for each output."""
    strengths = np.linalg.eigvalsh(_relevance(sensitivity))
    return len(sensitivity) + _count(_widths(strengths, points))


def _relevance(sensitivity: Array) -> Array:
    """The diagonal brings in inputs that matter, along directions where their effects cancel."""
    return sensitivity + np.diag(np.diag(sensitivity))


def _widths(strengths: np.ndarray, count: int) -> tuple[int, ...]:
    dimension = max(int((strengths > _MATTERS).sum()), 1)
    widths = tuple(min(dimension, widest) for widest in _WIDEST[dimension <= _WIDEST[1][0]])
    while widths[0] > 1 and _count(widths[:1]) > 2 * count:
        widths = tuple(min(width, widths[0] - 1) for width in widths)
    return widths


def _count(widths: tuple[int, ...]) -> int:
    return sum(comb(width + degree - 1, degree) for degree, width in enumerate(widths, start=2))
