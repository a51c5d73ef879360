"""Gaussian measurement noise."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from tiltwise.checks import Array, finite_array, positive_array
from tiltwise.errors import InputError


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The normalised likelihood of ``data = outputs[observed] + noise``.

    Parameters
    ----------
    data : (m,) array_like
        The measurements.
    sd : float or (m,) array_like
        Standard deviation of independent noise. Give this or `cov`.
    cov : (m, m) array_like
        Covariance of the noise.
    observed : slice, indices or boolean mask, optional
        The outputs that the data measure; by default all. The rest are predictions.

    Examples
    --------
    >>> round(float(Gaussian([1.0], sd=1.0)(None, [1.0])), 4)
    -0.9189
    """

    data: ArrayLike
    sd: ArrayLike | None = None
    _: KW_ONLY
    cov: ArrayLike | None = None
    observed: ArrayLike | slice | None = None
    _root: Array = field(init=False, repr=False)  # sd, or the Cholesky factor of cov
    _log_peak: float = field(init=False, repr=False)

    def __post_init__(self) -> None:
        data = np.atleast_1d(finite_array("data", self.data))
        if data.ndim != 1 or data.size == 0:
            raise InputError(f"data must be a non-empty vector, not of shape {data.shape}")
        if (self.sd is None) == (self.cov is None):
            raise InputError("give exactly one of sd and cov")
        if self.cov is None:
            root = scales = _noise_scales(self.sd, data.size)
        else:
            root = covariance_root("cov", self.cov, data.size)
            scales = np.diag(root)
        log_peak = -np.log(scales).sum() - data.size * np.log(2 * np.pi) / 2
        object.__setattr__(self, "data", data)
        object.__setattr__(self, "observed", _selection(self.observed, data.size))
        object.__setattr__(self, "_root", root)
        object.__setattr__(self, "_log_peak", log_peak)

    def __call__(self, x: object, outputs: ArrayLike) -> Array:
        """Log density of the data, for one vector of outputs or a batch of them."""
        residuals = self.residuals(np.asarray(outputs))
        return self._log_peak - np.einsum("...i,...i->...", residuals, residuals) / 2

    def residuals(self, outputs: Array) -> Array:
        """The measured outputs less the data, in units of independent standard noise."""
        return self.whiten(self.select(outputs) - np.asarray(self.data))

    def select(self, outputs: Array) -> Array:
        """The measured outputs, taken from the last axis."""
        length, size = outputs.shape[-1], np.size(self.data)
        try:
            chosen = outputs if self.observed is None else outputs[..., self.observed]  # type: ignore[index]
        except IndexError as error:
            raise InputError(
                f"observed does not fit the {length} outputs of forward: {error}"
            ) from error
        if chosen.shape[-1] != size:
            raise InputError(
                f"data has {size} values, but forward gives {chosen.shape[-1]} observed outputs; "
                "use observed= to pick the outputs that the data measure"
            )
        return chosen

    def whiten(self, residuals: Array) -> Array:
        """Differences of measured outputs, in units of independent standard noise."""
        if self._root.ndim == 1:
            return residuals / self._root
        return linalg.solve_triangular(self._root, residuals.T, lower=True, check_finite=False).T


def covariance_root(name: str, value: object, size: int) -> Array:
    """The lower Cholesky factor of a covariance matrix, whatever the units of its rows."""
    cov = np.atleast_2d(finite_array(name, value))
    if cov.shape != (size, size):
        raise InputError(f"{name} must have shape {(size, size)}, not {cov.shape}")
    scales = np.sqrt(np.abs(np.diag(cov)))
    if (np.abs(cov - cov.T) > 1e-6 * np.outer(scales, scales)).any():
        raise InputError(f"{name} must be symmetric")
    try:
        return np.linalg.cholesky(cov).astype(np.float64)
    except np.linalg.LinAlgError as error:
        raise InputError(f"{name} must be positive definite") from error


def _noise_scales(sd: object, size: int) -> Array:
    scales = positive_array("sd", sd)
    if scales.shape not in ((), (size,)):
        raise InputError(f"sd must be a number or have shape {(size,)}, not {scales.shape}")
    return np.full(size, scales)


def _selection(observed: ArrayLike | slice | None, size: int) -> ArrayLike | slice | None:
    if observed is None or isinstance(observed, slice):
        return observed
    index = np.array(observed, ndmin=1)
    if index.ndim != 1 or index.dtype.kind not in "biu":
        raise InputError(f"observed must be a slice, indices or a boolean mask, not {observed!r}")
    count = index.sum() if index.dtype == bool else index.size
    if count != size:
        raise InputError(f"observed picks {count} outputs, but data has {size} values")
    return index
