"""Ridge regression of many outputs, with its penalty chosen by leave-one-out error."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tiltwise.checks import Array

_PENALTIES = 10.0 ** np.arange(4, -11.1, -1)  # relative to the features' total variance


@dataclass(frozen=True)
class Ridge:
    """targets ≈ intercept + features @ slopes. `held_out` holds the leave-one-out residuals."""

    intercept: Array
    slopes: Array
    held_out: Array

    def __call__(self, features: Array) -> Array:
        return self.intercept + features @ self.slopes


def fit_ridge(features: Array, targets: Array, weights: Array) -> Ridge:
    """Fit at least two weighted rows. Each output counts equally, whatever its units."""
    weights = weights / weights.sum()
    centre, mean, roots = weights @ features, weights @ targets, np.sqrt(weights)[:, None]
    features, targets = roots * (features - centre), roots * (targets - mean)
    basis, spectrum = _left_singular(features)
    projected = basis.T @ targets
    scored = np.unique(np.linspace(0, targets.shape[1] - 1, 12).astype(int))
    penalties = spectrum.sum() / len(weights) * _PENALTIES
    kept = spectrum / (spectrum + penalties[:, None])
    slack = np.maximum(1 - weights - kept @ np.square(basis).T, 1e-12)

    def score(choice: int) -> float:
        residuals = targets[:, scored] - basis @ (kept[choice, :, None] * projected[:, scored])
        return np.log(np.square(residuals / slack[choice, :, None]).sum(axis=0) + 1e-300).sum()

    # A fit that all but interpolates has leave-one-out residuals of 0/0.
    best = min(np.flatnonzero(slack.min(axis=1) > 1e-6).tolist(), key=score, default=0)
    slopes = features.T @ (basis @ (projected / (spectrum + penalties[best])[:, None]))
    residuals = targets - basis @ (kept[best, :, None] * projected)
    return Ridge(mean - centre @ slopes, slopes, residuals / slack[best, :, None] / roots)


def _left_singular(matrix: Array) -> tuple[Array, Array]:
    """Left singular vectors and squared singular values, from the smaller Gram matrix."""
    tall = matrix.shape[0] > matrix.shape[1]
    gram = matrix.T @ matrix if tall else matrix @ matrix.T
    spectrum, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    significant = spectrum > 1e-13 * spectrum[-1]
    spectrum, vectors = spectrum[significant], vectors[:, significant]
    return (matrix @ (vectors / np.sqrt(spectrum)) if tall else vectors), spectrum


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
    basis, spectrum = _left_singular(scaled)
    axes = scaled.T @ (basis[:, -most:] / np.sqrt(spectrum[-most:]))
    return axes / scale[:, None] / np.sqrt(values.shape[1])
