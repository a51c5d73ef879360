"""Checked calls of a user's likelihood and quantity.

They are called on two kinds of outputs. *Exact* ones come straight from the solver that defines
the answer, so a NaN or an exception there is the user's to know about. Predicted ones may lie
where no solver would go (a negative concentration, say), so there it only means "no value".
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.likelihood import Gaussian
from tiltwise.problem import Problem
from tiltwise.solving.batch import MAX_OUTPUTS, as_rows
from tiltwise.solving.solver import failed

_BATCH = 1024
_EXTREME = 100  # a power of two
_AS_GOOD_AS_ZERO = -1e150  # users write such numbers for −inf, and their squares overflow


class Scorer:
    """Evaluates the likelihood and the quantity at standard normal coordinates z."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._lengths = {"likelihood": 1}
        self._worked: set[str] = set()
        self.has_excluded = False  # whether the likelihood has ruled out a successful solve
        self.has_hard_edges = False  # and by being zero, not by having no value
        self.units: Array | float = 1.0
        self.quantity_shape: tuple[int, ...] = (problem.dimension,)

    def log_likelihood(self, z: Array, outputs: Array, exact: bool = False) -> Array:
        """Shape (n,). It is −inf for failed solves, and where there is no value."""
        likelihood = self.problem.likelihood
        if outputs.shape[1] == 0:  # no solve has succeeded yet
            return np.full(len(z), -np.inf)
        if type(likelihood) is Gaussian:
            with np.errstate(over="ignore", invalid="ignore"):
                values = likelihood(None, outputs)
        else:
            x = self.problem.prior_map(z)
            values = self._evaluate("likelihood", likelihood, x, outputs, exact)[:, 0]
            if exact:
                self._require("likelihood", (values < np.inf) | failed(outputs), x, values)
            values[values < _AS_GOOD_AS_ZERO] = -np.inf
            self.has_hard_edges |= bool(np.isneginf(values).any())
            self.has_excluded |= bool((~np.isfinite(values) & ~failed(outputs)).any())
        return np.where(values < np.inf, values, -np.inf)

    def probe(self, x: Array, outputs: Array) -> Array:
        """The log likelihood of made-up outputs, where a zero shows no hard edge of the model's."""
        values = self._evaluate("likelihood", self.problem.likelihood, x, outputs, False)[:, 0]
        return np.where((values > _AS_GOOD_AS_ZERO) & (values < np.inf), values, -np.inf)

    def quantity(self, z: Array, outputs: Array, exact: bool = False) -> Array:
        """Shape (n, k), in `units`. It is NaN for failed solves, and where there is no value."""
        x = self.problem.prior_map(z)
        if self.problem.quantity is None:
            return x / self.units
        values = self._evaluate("quantity", self.problem.quantity, x, outputs, exact)
        finite = np.isfinite(values)
        if exact:
            self._require("quantity", finite.all(axis=1) | failed(outputs), x, values)
        with np.errstate(over="ignore"):
            return np.where(finite, values, np.nan) / self.units

    def choose_units(self, z: Array, outputs: Array) -> None:
        """Rescale the components whose squares, at such points, might overflow or underflow."""
        sizes = np.nan_to_num(np.abs(self.quantity(z, outputs) * self.units)).max(axis=0)
        exponents = np.frexp(sizes)[1] - 1
        self.units = np.ldexp(1.0, np.where(np.abs(exponents) > _EXTREME, exponents, 0))

    def _evaluate(
        self, name: str, function: Callable[..., Any], x: Array, outputs: Array, exact: bool
    ) -> Array:
        count, rows = len(x), np.flatnonzero(~failed(outputs))
        x, outputs = x[rows], outputs[rows]
        size = _BATCH if self.problem.vectorized else 1
        spans = [(start, min(start + size, len(x))) for start in reversed(range(0, len(x), size))]
        found = []
        with np.errstate(all=None if exact else "ignore"):
            while spans:
                start, stop = spans.pop()
                at = slice(start, stop) if self.problem.vectorized else start
                try:
                    value = function(x[at].copy(), outputs[at].copy())
                except Exception as error:
                    # If it has never worked, the fault is in the function, not in the outputs.
                    hopeless = stop - start == 1 and not spans and name not in self._worked
                    if exact or hopeless:
                        error.add_note(f"raised by the problem's {name}")
                        raise
                    if stop - start > 1:
                        spans += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
                else:
                    # For one point, None or an empty array is another way to have no value.
                    lenient = name in self._worked and not (exact or self.problem.vectorized)
                    self._worked.add(name)
                    try:
                        found.append((at, self._checked(name, value, stop - start)))
                    except InputError:
                        if not lenient:
                            raise
        values = np.full((len(x), self._lengths.get(name, 0)), np.nan)
        for at, value in found:
            values[at] = value
        everywhere = np.full((count, values.shape[1]), np.nan)
        everywhere[rows] = values
        return everywhere

    def _checked(self, name: str, value: Any, count: int) -> Array | float:
        if isinstance(value, float) and self._lengths.get(name) == count == 1:
            return value  # the usual case, at a tenth of the cost of the checks below
        rows = as_rows(name, value, self.problem.vectorized, count)
        length = rows.shape[1]
        if name not in self._lengths:
            if length > MAX_OUTPUTS:
                raise InputError(f"{name} has {length} components and the limit is {MAX_OUTPUTS}")
            self._lengths[name] = length
            self.quantity_shape = np.shape(value)[self.problem.vectorized :]
        if length != self._lengths[name]:
            raise InputError(
                f"{name} must return {self._lengths[name]} value(s) for each point, not {length}"
                + ("; sum the log densities of the data" if name == "likelihood" else "")
            )
        return rows

    def _require(self, name: str, good: np.ndarray, x: Array, values: Array) -> None:
        if not good.all():
            row = np.argmin(good)
            raise InputError(f"{name} returned {values[row]} at x = {x[row].tolist()}")
