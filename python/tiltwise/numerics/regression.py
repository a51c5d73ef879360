"""Ridge regression of many outputs, with its penalty chosen by the data."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tiltwise.checks import Array

# Penalties are relative to the features' total variance, over the number of rows.
_PENALTIES = 10.0 ** np.arange(4, -11.1, -1)
_FIRST_PENALTY = 1e-4
_SETTLED = 5.0  # a penalty within this factor of the best fits about as well
_MOST_TRIES = 4
_SMALL = 80  # rows or features
_SCORED_OUTPUTS = 12


_Solution = tuple[Array, Array, Array]  # slopes, residuals, and one minus each row's leverage


@dataclass(frozen=True)
class Ridge:
    """targets ≈ intercept + features @ slopes. `held_out` holds the leave-one-out residuals."""

    intercept: Array
    slopes: Array
    held_out: Array

    def __call__(self, features: Array) -> Array:
        return self.intercept + features @ self.slopes


def fit_ridge(features: Array, targets: Array, weights: Array, size: float | None = None) -> Ridge:
    """Fit at least two weighted rows. Each output counts equally, whatever its units.

    `size` is the features' usual total variance, for when a few far rows inflate it.
    """
    weights = weights / weights.sum()
    mean, roots = weights @ targets, np.sqrt(weights)[:, None]
    centre = weights.astype(features.dtype) @ features
    features, targets = features - centre, roots * (targets - mean)
    features *= roots.astype(features.dtype)
    units = np.abs(targets).max(axis=0) + 1e-300
    targets /= units
    if min(features.shape) <= _SMALL:
        slopes, residuals, slack = _by_leave_one_out(features, targets, weights)
    else:
        slopes, residuals, slack = _by_evidence(_System(features, weights), targets, size)
    # What rounding has done to the slopes is an error too.
    rounding = targets - features @ slopes.astype(features.dtype) - residuals
    held_out = residuals / slack[:, None] + rounding
    slopes = slopes * units
    return Ridge(mean - centre @ slopes, slopes, held_out * units / roots)


def _by_leave_one_out(features: Array, targets: Array, weights: Array) -> _Solution:
    """Try every penalty. One eigendecomposition serves them all."""
    basis, spectrum, right = _singular(features.astype(float, copy=False))
    projected = basis.T @ targets
    penalties = spectrum.sum() / len(weights) * _PENALTIES
    kept = spectrum / (spectrum + penalties[:, None])
    slack = np.maximum(1 - weights - kept @ np.square(basis).T, 1e-12)
    scored = _scored(targets)
    residuals = (kept[:, None] * projected.T[scored]) @ basis.T - targets.T[scored]
    squares = np.square(residuals, out=residuals) @ slack[:, :, None] ** -2
    scores = np.log(squares + 1e-300).sum(axis=(1, 2))
    # A fit that all but interpolates has leave-one-out residuals of 0/0.
    best = np.argmin(np.where(slack.min(axis=1) > 1e-6, scores, np.inf))
    slopes = right @ (projected * (np.sqrt(spectrum) / (spectrum + penalties[best]))[:, None])
    return slopes, targets - basis @ (kept[best, :, None] * projected), slack[best]


def _by_evidence(system: _System, targets: Array, size: float | None) -> _Solution:
    """Iterate to the likeliest penalty (MacKay, 1992): a Cholesky factor is ten times quicker."""
    penalty = _FIRST_PENALTY * (size or system.variance) / len(targets)
    for _ in range(_MOST_TRIES):
        system.factor(penalty)
        penalty = max(system.likelier_penalty(targets[:, _scored(targets)]), system.least_penalty)
        if 1 / _SETTLED < penalty / system.penalty < _SETTLED:
            break
    return *system.solve(targets), system.slack()


class _System:
    """The normal equations of centred, weighted features, in the smaller of their two forms."""

    def __init__(self, features: np.ndarray, weights: Array) -> None:
        self._features, self._weights = features, weights
        self._tall = features.shape[0] > features.shape[1]
        self._gram = features.T @ features if self._tall else features @ features.T
        self.variance = float(np.trace(self._gram)) + 1e-30
        rounding = float(np.finfo(features.dtype).eps)
        self.least_penalty = rounding * self.variance
        if self._tall:  # each feature has its own rounding
            self._gram.flat[:: len(self._gram) + 1] *= 1 + 8 * rounding
            self.least_penalty = rounding * (float(np.median(self._gram.diagonal())) + 1e-30)
        else:  # the intercept, as a feature too large to be penalised
            roots = np.sqrt(self.variance * weights).astype(features.dtype)
            self._gram += np.outer(roots, roots)

    def factor(self, penalty: float) -> None:
        cholesky, invert = linalg.get_lapack_funcs(("potrf", "trtri"), (self._gram,))
        self.penalty, matrix = max(penalty, self.least_penalty), self._gram.copy()
        matrix.flat[:: len(matrix) + 1] += self.penalty
        root, rounded_away = cholesky(matrix.T, lower=True, overwrite_a=True)
        if rounded_away and np.isfinite(self.penalty):
            self.least_penalty = 10 * self.penalty
            return self.factor(penalty)
        self._whitener = invert(root, lower=True, overwrite_c=True)[0]
        self._unexplained = self.penalty * np.einsum("ij,ij->j", self._whitener, self._whitener)

    def solve(self, targets: Array) -> tuple[Array, Array]:
        """The slopes and the residuals."""
        features, whitener, right = self._features, self._whitener, targets.astype(self._gram.dtype)
        if self._tall:
            slopes = whitener.T @ (whitener @ (features.T @ right))
            return slopes.astype(float), targets - features @ slopes
        duals = whitener.T @ (whitener @ right)
        return (features.T @ duals).astype(float), self.penalty * duals.astype(float)

    def likelier_penalty(self, targets: Array) -> float:
        slopes, residuals = self.solve(targets)
        used = max(len(self._gram) - float(self._unexplained.sum()), 1e-9)
        noise = np.square(residuals).sum(axis=0) / max(len(targets) - used, 1e-9)
        signal = np.square(slopes).sum(axis=0) / used
        varies = signal > 0
        return float(np.median(noise[varies] / signal[varies])) if varies.any() else self.penalty

    def slack(self) -> Array:
        if not self._tall:
            return self._unexplained.astype(float)
        multiply = linalg.get_blas_funcs("trmm", (self._gram,))
        whitened = multiply(1, self._whitener, self._features, side=1, lower=True, trans_a=True)
        return np.maximum(1 - self._weights - np.einsum("ij,ij->i", whitened, whitened), 1e-6)


def _scored(targets: Array) -> np.ndarray:
    count = min(targets.shape[1], _SCORED_OUTPUTS)
    return np.arange(count) * (targets.shape[1] - 1) // max(count - 1, 1)


def left_singular(matrix: Array) -> tuple[Array, Array]:
    """Left singular vectors, and squared singular values in ascending order."""
    return _singular(matrix)[:2]


def _singular(matrix: Array) -> tuple[Array, Array, Array]:
    """The same and the right vectors, from the smaller Gram matrix."""
    if matrix.shape[0] < matrix.shape[1]:
        return _singular(matrix.T)[::-1]
    spectrum, vectors = np.linalg.eigh(matrix.T @ matrix)
    significant = spectrum > 1e-13 * spectrum[-1]
    spectrum, vectors = spectrum[significant], vectors[:, significant]
    return matrix @ (vectors / np.sqrt(spectrum)), spectrum, vectors


def median(values: Array) -> Array:
    """Of each column's numbers; 0 if it has none."""
    return np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0)


def spread(values: Array) -> Array:
    """Each column's standard deviation; 1 for a column that is constant up to rounding."""
    sd = values.std(axis=0)
    return np.where(sd > 1e-14 * np.abs(values).max(axis=0), sd, 1.0)


def principal_axes(values: Array, most: int) -> Array:
    """A projection of rows onto at most `most` components of total variance at most 1."""
    scale = spread(values)
    scaled = (values - values.mean(axis=0)) / scale
    if values.shape[1] <= most:
        return np.diag(1 / scale) / np.sqrt(values.shape[1])
    basis, spectrum = left_singular(scaled)
    axes = scaled.T @ (basis[:, -most:] / np.sqrt(spectrum[-most:]))
    return axes / scale[:, None] / np.sqrt(values.shape[1])
