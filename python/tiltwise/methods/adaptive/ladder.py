"""Corrections that turn coarse outputs into predictions of the finest level's.

Each rung predicts the difference between two successive levels: the difference below it scaled
down (Richardson's idea), plus a regression on the parameters and the base level's outputs.
The finest level is never corrected, so a sum over levels telescopes to it whatever the fit.
"""

from dataclasses import dataclass, replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.domain import Domain
from tiltwise.numerics.polynomial import Polynomial, Shape, fit_polynomial
from tiltwise.numerics.regression import Ridge, fit_ridge, principal_axes, spread
from tiltwise.problem import Problem
from tiltwise.solving.solver import Solver, failed

_MOST_OUTPUT_FEATURES = 64
_FEWEST_TO_BEND = 128
_FARTHEST = 20  # standard deviations
_BLOWN_UP = 1e100


@dataclass(frozen=True)
class Rung:
    """difference ≈ rate · (the difference below) + fit(features)."""

    rate: float
    fit: Ridge | Polynomial
    differences: Array  # at the pilot points
    errors: Array  # there, when each is left out
    weights: Array


@dataclass(frozen=True)
class Ladder:
    """Rungs from level `base` upwards. Levels below the base are not used."""

    problem: Problem
    base: int = 0
    rungs: tuple[Rung, ...] = ()
    input_scale: float = 1.0
    output_axes: Array | None = None
    output_bounds: tuple[Array | float, Array | float] = (-np.inf, np.inf)  # along those axes
    domain: Domain | None = None

    @property
    def top(self) -> int:
        return self.base + len(self.rungs)

    def predict(self, z: Array, solved: list[Array]) -> Array:
        """The finest level's outputs, from those of levels base, base + 1, and so on.

        A failed solve above the base is replaced by its prediction, except at the finest level.
        """
        if self.base + len(solved) == self.problem.levels:
            return solved[-1]
        predicted = self._climb(z, solved, self.problem.finest)
        return self.domain.kept(predicted, solved[-1]) if self.domain else predicted

    def errors(self, level: int) -> Array:
        """The held-out errors of the difference at `level`, as they reach the prediction."""
        rates = [self._rate(above) for above in range(level + 1, self.problem.levels)]
        return self.rungs[level - self.base - 1].errors * float(1 + np.cumprod(rates).sum())

    def difference(self, z: Array, outputs: Array, level: int) -> Array:
        """The predicted difference between `level` and the one below, from the base's outputs."""
        return self._climb(z, [outputs], level) - self._climb(z, [outputs], level - 1)

    def solve_base(self, solver: Solver, z: Array) -> Array:
        return self.mend(solver, z, solver.solve(self.problem.prior_map(z), self.base))

    def mend(self, solver: Solver, z: Array, outputs: Array) -> Array:
        """Replace the base level's failures by what it should have given, by finer solves."""
        for level in range(self.base + 1, self.problem.levels):
            outputs = without_blow_ups(outputs)
            rows = np.flatnonzero(failed(outputs))
            if rows.size == 0:
                break
            solver.last_failure = solver.last_failure or f"a solve at level {level - 1} blew up"
            finer = guess = solver.solve(self.problem.prior_map(z[rows]), level)
            for _ in range(3):
                guess = guess + finer - self._climb(z[rows], [guess], level)
            if outputs.shape[1] == 0:
                outputs = np.full((len(z), solver.length), np.nan)
            outputs[rows] = guess
        return outputs

    def restarted(self, z: Array, outputs: Array, may_fail: bool) -> Ladder:
        """No rungs, and features scaled to these points and their outputs at the base.

        If solves `may_fail` the outputs are no features, or `mend` could not undo the corrections.
        """
        axes = principal_axes(outputs, _MOST_OUTPUT_FEATURES)[:, : 0 if may_fail else None]
        scale = float(np.linalg.norm(spread(self.problem.prior_map.natural(z))))
        along = outputs @ axes
        centre, reach = along.mean(axis=0), _FARTHEST * along.std(axis=0)
        domain = None if type(self.problem.likelihood) is Gaussian else Domain.of(outputs)
        bounds = centre - reach, centre + reach
        return Ladder(self.problem, self.base, (), scale, axes, bounds, domain)

    def extended(
        self, z: Array, solved: list[Array], weights: Array, shape: Shape | None = None
    ) -> Ladder:
        """One more rung, from weighted pilot points solved at every level up to it.

        With enough points, it may also bend along the axes of a `shape`.
        """
        differences = solved[-1] - solved[-2]
        below = solved[-2] - solved[-3] if self.rungs else np.zeros_like(differences)
        expected = self._rate(self.top + 1)
        rate, rates_without = _fit_rate(below, differences, weights, expected)
        residuals = differences - rate * below
        features = self._features(z, solved[0])
        slopes = np.zeros((features.shape[1], residuals.shape[1]))
        fits: list[Ridge | Polynomial] = [Ridge(np.zeros(residuals.shape[1]), slopes, residuals)]
        if len(z) > 1:
            fits.append(fit_ridge(features, residuals, weights))
        if shape and weights.sum() > _FEWEST_TO_BEND + 2 * features.shape[1]:
            axes = np.zeros((features.shape[1], shape.axes.shape[1]))
            axes[: z.shape[1]] = shape.axes
            fits.append(fit_polynomial(features, residuals, weights, shape._replace(axes=axes), 3))
        fit = min(fits, key=lambda fit: _log_size(fit.held_out, weights))
        # The rate too must be judged on points that it has not seen.
        errors = fit.held_out + (rate - rates_without)[:, None] * below
        rungs = *self.rungs, Rung(rate, fit, differences, errors, weights)
        domain = self.domain and self.domain.given(solved[0], solved[-1])
        return replace(self, rungs=rungs, domain=domain)

    def _climb(self, z: Array, solved: list[Array], top: int) -> Array:
        outputs = solved[0]
        if not self.rungs:
            return outputs
        features = self._features(z, outputs)
        difference, nowhere = np.zeros_like(outputs), np.zeros(len(z), dtype=bool)
        for index, level in enumerate(range(self.base + 1, top + 1), start=1):
            known = ~failed(without_blow_ups(solved[index])) if index < len(solved) else nowhere
            if not known.all():
                difference = self._rate(level) * difference
                if level <= self.top:
                    difference += self.rungs[index - 1].fit(features)
            if known.any():
                difference = np.where(known[:, None], solved[index] - outputs, difference)
            outputs = outputs + difference
        return outputs

    def _rate(self, level: int) -> float:
        if level <= self.top:
            return self.rungs[level - self.base - 1].rate
        return float(np.clip(self.rungs[-1].rate, 0, 0.7)) if self.rungs else 0.0

    def _features(self, z: Array, outputs: Array) -> Array:
        assert self.output_axes is not None
        inputs = self.problem.prior_map.natural(z) / self.input_scale
        # An output may hardly vary over the cloud, as when it saturates, and vary much elsewhere.
        return np.hstack([inputs, np.clip(outputs @ self.output_axes, *self.output_bounds)])


def without_blow_ups(outputs: Array) -> Array:
    """An unstable coarse solve can stay finite, yet overflow any fit. It counts as failed."""
    huge = np.abs(outputs) > _BLOWN_UP
    return np.where(huge.any(axis=1, keepdims=True), np.nan, outputs) if huge.any() else outputs


def _fit_rate(
    below: Array, differences: Array, weights: Array, expected: float
) -> tuple[float, Array]:
    """The least-squares ratio of differences, and the same with each point left out."""
    scale = np.sqrt(np.square(below).sum(axis=0) + np.square(differences).sum(axis=0) + 1e-300)
    below, differences = below / scale, differences / scale
    products = weights * (below * differences).sum(axis=1)
    squares = weights * np.square(below).sum(axis=1)
    if squares.sum() < 1e-12:
        return 0.0, np.zeros(len(below))
    others = squares.sum() - squares
    known = others > 1e-9 * squares.sum()
    without = np.where(known, (products.sum() - products) / np.where(known, others, 1), expected)
    return float(np.clip(products.sum() / squares.sum(), -1, 1)), np.clip(without, -1, 1)


def _log_size(residuals: Array, weights: Array) -> float:
    return float(np.log(weights @ np.square(residuals) + 1e-300).sum())
