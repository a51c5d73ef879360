"""Fit the emulator to the solves that exploration has made, and measure how far off it is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.discrepancy import misfit
from tiltwise.methods.adaptive.ladder import without_blow_ups
from tiltwise.methods.adaptive.pilots import relevance
from tiltwise.methods.adaptive.surrogate import BaseLevel, Emulator
from tiltwise.numerics.linearised import Linearised
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.polynomial import Polynomial, Shape, fit_linear, fit_polynomial
from tiltwise.numerics.regression import spread
from tiltwise.numerics.sensitivity import Sensitivity
from tiltwise.problem import Problem
from tiltwise.solving.solver import failed

_FEWEST_POINTS = 16
_GOOD_ENOUGH = 0.003
_CHANCE = 4  # how far noise can inflate the squared slope along one direction
_LOOK_AHEAD = 30  # how far in beta an emulator may leap
_MOST_SPREADS = 1e12
_SLOPE_PROBES = 300


@dataclass(frozen=True)
class Fit:
    """An emulator, with its errors at the latest points, which it has not seen."""

    emulator: Emulator
    residuals: Array
    explained: bool  # whether it accounts for most of the outputs' variation
    known: float  # how many points its training set is worth

    def misfit(self, cloud: Cloud, beta: float, wary: bool = False) -> float:
        weights = np.ones(len(self.residuals))
        return misfit(self.emulator.scorer, cloud, self.residuals, weights, beta, wary)


class Training:
    """Solves of the base level, by the beta at which they were drawn.

    `sensitivity` is the mean of JᵀJ for the outputs' Jacobian J, in units of the noise.
    """

    def __init__(self, problem: Problem, most: int) -> None:
        self.problem, self.most = problem, most
        self.sensitivity = Sensitivity(np.zeros((problem.dimension, 0)))
        self.shape = Shape(np.zeros(1), np.eye(problem.dimension, 1))
        self._clouds: list[tuple[float, Cloud]] = []
        self._emulator: Emulator | None = None
        self._clouds_fitted = 0

    def add(self, cloud: Cloud, beta: float) -> None:
        self._clouds.append((beta, cloud[~failed(without_blow_ups(cloud.outputs))]))

    def fit(self, model: BaseLevel, cloud: Cloud, beta: float) -> Fit | None:
        """An emulator of `model` for use at `beta`, where `cloud` holds predicted outputs."""
        known, weights, latest = self._table(model)
        if latest.sum() < _FEWEST_POINTS:
            return None
        variation = known.outputs[latest].var(axis=0) + 1e-300
        best, least = None, np.inf
        for polynomial, residuals in self._candidates(known, weights, latest):
            unexplained = np.median(np.square(residuals).mean(axis=0) / variation)
            emulator = Emulator(model.scorer, polynomial)
            fit = Fit(emulator, residuals, bool(unexplained < 0.5), weights.sum())
            if (error := fit.misfit(cloud, beta)) < least:
                best, least = fit, error
                self._emulator = emulator
                self._learn_directions(cloud.z, known.outputs[latest], residuals, beta)
            if least < _GOOD_ENOUGH * beta:
                break
        return best

    def linearised(self, cloud: Cloud) -> Linearised | None:
        """The emulator about a cloud of its own outputs, if the noise is Gaussian."""
        likelihood = self.problem.likelihood
        if type(likelihood) is not Gaussian:
            return None
        slopes = likelihood.whiten(likelihood.select(self.mean_slopes(cloud)))
        return Linearised.about(cloud.z, likelihood.residuals(cloud.outputs), slopes)

    def measure(self, cloud: Cloud) -> Callable[[Array], Array]:
        """A map of changes in the outputs to units of the noise, for a cloud at the posterior."""
        return partial(self._in_noise_units, spreads=spread(cloud.outputs))

    def mean_slopes(self, cloud: Cloud) -> Array:
        """The emulator's mean Jacobian over the cloud, of shape (parameters, outputs)."""
        return self._slopes(cloud.z).mean(axis=0)

    def _candidates(
        self, known: Cloud, weights: Array, latest: np.ndarray
    ) -> Iterator[tuple[Polynomial, Array]]:
        """Emulators and their errors at points that they have not seen, the cheapest first."""
        inputs = self.problem.prior_map.natural(known.z)
        if self._emulator is not None and len(self._clouds) > self._clouds_fitted:
            unseen = Cloud.join([cloud for _, cloud in self._clouds[self._clouds_fitted :]])
            rows = np.isin(known.z[:, 0], unseen.z[:, 0]) & latest
            if rows.sum() >= _FEWEST_POINTS:
                old = self._emulator.polynomial
                yield old, known.outputs[rows] - old(inputs[rows])
        self._clouds_fitted = len(self._clouds)
        linear = fit_linear(inputs, known.outputs, weights)
        yield linear, linear.held_out[latest]
        polynomial = fit_polynomial(inputs, known.outputs, weights, self.shape)
        yield polynomial, polynomial.held_out[latest]

    def _table(self, model: BaseLevel) -> tuple[Cloud, Array, np.ndarray]:
        """The most relevant distinct points, their weights, and which came at the latest beta."""
        betas = np.concatenate([np.full(len(cloud), beta) for beta, cloud in self._clouds])
        known = Cloud.join([cloud for _, cloud in self._clouds])
        rows = len(known) - 1 - np.unique(known.z[::-1, 0], return_index=True)[1]
        rows = rows[np.lexsort((rows, betas[rows]))][-self.most :]
        weights = relevance(betas[rows], betas.max(initial=0))
        # Old points from far away spoil a fit that has enough near ones.
        needed = 2 * (self.problem.dimension + self.shape.nonlinear_count(len(rows)))
        kept = (weights > 0.02) | (np.arange(len(rows)) >= len(rows) - needed)
        rows, weights = rows[kept], weights[kept]
        return model.predicted(known[rows]), np.maximum(weights, 1e-9), weights > 0.9

    def _learn_directions(self, z: Array, outputs: Array, residuals: Array, beta: float) -> None:
        def measured(changes: Array) -> Array:
            return self._in_noise_units(changes, spread(outputs) * np.sqrt(beta))

        self.sensitivity = Sensitivity.of([measured(jacobian) for jacobian in self._slopes(z)])
        # The diagonal brings in inputs that matter along directions where their effects cancel.
        strengths, axes = self.sensitivity.leading(self.sensitivity.diagonal)
        unexplained = np.square(measured(residuals)).sum(axis=1).mean()
        noise = _CHANCE * unexplained / len(outputs)
        # What the emulator doesn't explain may depend on any direction.
        anywhere = 0.1 * unexplained / z.shape[1] * min(1, _LOOK_AHEAD * beta)
        self.shape = Shape(np.maximum(strengths - noise, 0) + anywhere, axes)

    def _slopes(self, z: Array) -> Array:
        """The emulator's Jacobians at a few of the points."""
        assert self._emulator is not None
        z = z[: np.clip(_SLOPE_PROBES // z.shape[1], 4, 32)]
        prior, step = self.problem.prior_map, 1e-5
        inputs = prior.natural(z)
        stretch = (prior.natural(z + step) - inputs) / step
        return self._emulator.polynomial.jacobians(inputs) * stretch[:, :, None]

    def _in_noise_units(self, changes: Array, spreads: Array) -> Array:
        """For outputs with no stated noise, their `spreads` in the cloud stand in for it."""
        likelihood = self.problem.likelihood
        if not isinstance(likelihood, Gaussian):
            return _in_units(changes, spreads)
        measured = likelihood.whiten(likelihood.select(changes))
        if likelihood.observed is None:
            return measured
        return np.hstack([measured, _in_units(changes, 2 * spreads)])


def _in_units(changes: Array, spreads: Array) -> Array:
    """Bounded, since an output may all but vanish over the cloud, as in the wings of a peak."""
    return np.clip(changes, -_MOST_SPREADS * spreads, _MOST_SPREADS * spreads) / spreads
