"""A polynomial emulator: linear in every input, and of higher degree in those that matter most."""

from dataclasses import dataclass
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.regression import fit_ridge

# For degrees 2, 3, ...: the most directions that terms of that degree may use, when many matter
# and when few do.
_WIDEST = (40, 6, 3, 2, 2), (12, 8, 5, 4, 3)
_CACHE_BYTES = 2**20  # features are made in pieces that stay in the processor's cache
_MANY = 200
_STEP = 1e-3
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

    @property
    def dtype(self) -> type:
        """Single precision is twice as fast, and its rounding is far below a large fit's errors."""
        return np.float32 if _count(self.widths) > _MANY else np.float64

    def __call__(self, inputs: Array) -> np.ndarray:
        centred = inputs - self.centre
        linear: np.ndarray = (self.linear_scale * centred.T).astype(self.dtype)
        return np.vstack([linear, self.products(centred)]).T

    def products(self, centred: Array) -> np.ndarray:
        """The nonlinear features, with a column for each row of `centred`."""
        features: np.ndarray = np.empty((_count(self.widths), len(centred)), self.dtype)
        projections = self.axes.T @ centred.T
        # Beyond its training points a polynomial invents things; this keeps it linear there.
        lengths = np.sqrt(np.einsum("ij,ij->j", projections, projections))
        projections *= self.radius / np.maximum(lengths, self.radius)
        lower = projections = projections.astype(self.dtype, copy=False)
        row = 0
        for sizes in _layout(self.widths):
            first = row
            for projection, size in zip(projections, sizes, strict=False):
                np.multiply(lower[:size], projection, out=features[row : row + size])
                row += size
            lower = features[first:row]
        return features


@cache
def _layout(widths: tuple[int, ...]) -> list[list[int]]:
    """By degree and axis, how many monomials of one degree less use no later axis."""
    return [
        [comb(axis + degree - 1, degree - 1) for axis in range(width)]
        for degree, width in enumerate(widths, start=2)
    ]


class Polynomial:
    """`held_out` holds the fit's leave-one-out residuals."""

    def __init__(self, monomials: Monomials, inputs: Array, outputs: Array, weights: Array) -> None:
        size, dimension = _LINEAR_WEIGHT**2 if monomials.widths else None, inputs.shape[1]
        ridge = fit_ridge(monomials(inputs), outputs, weights, size)
        self.monomials, self.held_out, self._intercept = monomials, ridge.held_out, ridge.intercept
        self._slopes = ridge.slopes[:dimension] * monomials.linear_scale
        bends = ridge.slopes[dimension:]
        self._units = np.abs(bends).max(axis=0, initial=1e-300)
        self._bends = (bends / self._units).astype(monomials.dtype)

    def __call__(self, inputs: Array) -> Array:
        centred = inputs - self.monomials.centre
        outputs = centred @ self._slopes
        outputs += self._intercept
        if len(self._bends):
            size = max(_CACHE_BYTES // self._bends[:, 0].nbytes, 256)
            for rows in (slice(start, start + size) for start in range(0, len(inputs), size)):
                outputs[rows] += (
                    self.monomials.products(centred[rows]).T @ self._bends * self._units
                )
        return outputs

    def jacobians(self, inputs: Array) -> Array:
        """Shape (points, inputs, outputs). The bends are differenced along their own few axes."""
        axes = self.monomials.axes
        steps = _STEP * (axes / np.square(axes).sum(axis=0)).T
        moved = self((inputs[:, None] + np.vstack([steps, -steps])).reshape(-1, len(axes)))
        ahead, behind = moved.reshape(len(inputs), 2, len(steps), moved.shape[1]).swapaxes(0, 1)
        return self._slopes + axes @ (((ahead - behind) / 2 - steps @ self._slopes) / _STEP)


class Shape(NamedTuple):
    """Orthogonal `axes` of the inputs, and their squared effects in descending order."""

    strengths: Array
    axes: Array

    def nonlinear_count(self, points: int) -> int:
        """How many nonlinear terms a fit to that many points would have for each output."""
        return _count(_widths(self.strengths, points))


def fit_polynomial(
    inputs: Array, outputs: Array, weights: Array, shape: Shape, degree: int = 6
) -> Polynomial:
    strengths, axes = shape
    widths = _widths(strengths, len(inputs))[: degree - 1]
    shares = np.maximum(strengths / max(strengths[0], 1e-300), 1e-6)
    axes, even = (axes * shares**0.25)[:, : widths[0]], weights / weights.sum()
    centre = even @ inputs
    centred = inputs - centre
    squares = np.square(centred @ axes).sum(axis=1)
    unit = max(np.sqrt(even @ squares), 1e-300)
    radius = max(1.2 * np.sqrt(squares.max()) / unit, 1.0)
    linear_scale = _LINEAR_WEIGHT / np.sqrt(even @ np.square(centred).sum(axis=1))
    monomials = Monomials(centre, axes / unit, widths, radius, linear_scale)
    return Polynomial(monomials, inputs, outputs, weights)


def fit_linear(inputs: Array, outputs: Array, weights: Array) -> Polynomial:
    dimension = inputs.shape[1]
    monomials = Monomials(np.zeros(dimension), np.zeros((dimension, 0)), (), 1.0, 1.0)
    return Polynomial(monomials, inputs, outputs, weights)


def _widths(strengths: np.ndarray, count: int) -> tuple[int, ...]:
    dimension = max(int((strengths > _MATTERS).sum()), 1)
    widths = tuple(min(dimension, widest) for widest in _WIDEST[dimension <= _WIDEST[1][0]])
    while widths[0] > 1 and _count(widths[:1]) > 2 * count:
        widths = tuple(min(width, widths[0] - 1) for width in widths)
    return widths


@cache
def _count(widths: tuple[int, ...]) -> int:
    return sum(comb(width + degree - 1, degree) for degree, width in enumerate(widths, start=2))
