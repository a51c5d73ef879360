"""A prior as a map from standard normal coordinates z to the user's parameters x.

Every sampler works in z, where the prior is N(0, I) whatever its support and units.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy import special, stats

from tiltwise.checks import Array, finite_array
from tiltwise.errors import InputError
from tiltwise.likelihood import covariance_root

MAX_PARAMETERS = 2000

_FROZEN_MULTIVARIATE_NORMAL = type(stats.multivariate_normal([0.0]))
_NORMAL, _UNIFORM = type(stats.norm), type(stats.uniform)


class PriorMap:
    """Maps rows of z to rows of x, always strictly inside the prior's support."""

    def __init__(self, prior: Any) -> None:
        self._root: Array | None = None
        self._marginals: list[tuple[Any, list[int]]] = []
        if isinstance(prior, _FROZEN_MULTIVARIATE_NORMAL):
            self._shift = finite_array("prior's mean", prior.mean)
            self.dimension = _checked_dimension(self._shift.size)
            self._root = covariance_root("prior's covariance", prior.cov, self.dimension)
            self._scale = np.linalg.norm(self._root, axis=1)
            self.bounded = np.zeros(self.dimension, dtype=bool)
        else:
            self._read_marginals(list(prior) if np.iterable(prior) else [prior])

    def _read_marginals(self, marginals: list[Any]) -> None:
        self.dimension = _checked_dimension(len(marginals))
        self._shift, self._scale = np.zeros(self.dimension), np.ones(self.dimension)
        self._uniform = np.zeros(self.dimension, dtype=bool)
        low, high = np.empty((2, self.dimension))
        columns_of = defaultdict(list)
        for column, marginal in enumerate(marginals):
            columns_of[id(marginal)].append(column)
        for columns in columns_of.values():
            marginal = marginals[columns[0]]
            low[columns], high[columns] = start, end = _support(marginal, columns[0])
            # SciPy's quantile functions cost more than a coarse solve, so the usual two skip them.
            family = type(getattr(marginal, "dist", None))
            if family is _NORMAL:
                self._shift[columns], self._scale[columns] = marginal.mean(), marginal.std()
            elif family is _UNIFORM:
                self._shift[columns], self._scale[columns] = start, end - start
                self._uniform[columns] = True
            else:
                self._marginals.append((marginal, columns))
        self.bounded = np.isfinite(low) & np.isfinite(high)
        self._inside = np.nextafter(low, high), np.nextafter(high, low)

    def __call__(self, z: Array) -> Array:
        if self._root is not None:
            return self._shift + z @ self._root.T
        x = z.copy()
        x[:, self._uniform] = special.ndtr(z[:, self._uniform])
        x *= self._scale
        x += self._shift
        for marginal, columns in self._marginals:
            x[:, columns] = _quantiles(marginal, z[:, columns])
        return np.clip(x, *self._inside, out=x)

    def scores(self, z: Array) -> Array:
        """Each parameter's own normal score. They are z itself, unless the prior is correlated."""
        return z if self._root is None else z @ self._root.T / self._scale

    def at_scores(self, scores: Array) -> Array:
        return self(scores) if self._root is None else self._shift + scores * self._scale

    def directions(self, parameters: np.ndarray) -> Array:
        """The unit vectors, as rows, along which z sets those parameters' scores."""
        if self._root is None:
            return 1.0 * (parameters[:, None] == np.arange(self.dimension))
        return self._root[parameters] / self._scale[parameters, None]

    def natural(self, z: Array) -> Array:
        """Coordinates of unit variance in which a model is likeliest to be nearly linear.

        They are z itself, but uniform for bounded parameters: z would stretch their ends.
        """
        if not self.bounded.any():
            return z
        return np.where(self.bounded, (special.ndtr(z) - 0.5) * np.sqrt(12), z)


def _quantiles(marginal: Any, z: Array) -> Array:
    """Each tail comes from its own quantile function, which keeps its precision."""
    lower, upper = (
        (marginal.ppf, marginal.isf)
        if hasattr(marginal, "ppf")
        else (marginal.icdf, marginal.iccdf)
    )
    tail = np.maximum(special.ndtr(-np.abs(z)), np.finfo(float).tiny)
    x = np.empty_like(z)
    x[z <= 0], x[z > 0] = lower(tail[z <= 0]), upper(tail[z > 0])
    return x


def _checked_dimension(dimension: int) -> int:
    if not 1 <= dimension <= MAX_PARAMETERS:
        raise InputError(f"prior must have 1 to {MAX_PARAMETERS} parameters, not {dimension}")
    return dimension


def _support(marginal: Any, column: int) -> tuple[float, float]:
    name = f"prior[{column}]"
    family = getattr(marginal, "dist", marginal)
    if isinstance(family, stats.rv_discrete) or any(
        base.__name__ == "DiscreteDistribution" for base in type(marginal).__mro__
    ):
        raise InputError(f"{name} is discrete; every parameter must be continuous")
    try:
        ends = np.array(marginal.support(), dtype=float)
        with np.errstate(all="ignore"):
            quartiles = (
                _quantiles(marginal, np.array([-0.67, 0.67])) if ends.shape == (2,) else ends
            )
    except (AttributeError, TypeError) as error:
        raise InputError(
            f"{name} must be a SciPy distribution such as stats.norm(0, 1), not {marginal!r:.80}"
        ) from error
    if ends.shape != (2,):
        raise InputError(f"{name} has array arguments; list one distribution for each parameter")
    if not (np.isfinite(quartiles).all() and quartiles[0] < quartiles[1]):
        raise InputError(
            f"{name} has invalid arguments: is its scale positive, and are its quartiles finite?"
        )
    return ends[0], ends[1]
