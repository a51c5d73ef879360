"""A Gaussian that stands in for any likelihood, where Gauss–Newton steps need one."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.reading import Reading
from tiltwise.numerics.bell import Bell
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import left_singular, spread
from tiltwise.numerics.rotation import Rotation
from tiltwise.solving.scoring import Scorer

_MOST_AXES = 128
_FAINT = 1e-6  # an axis's variance, relative to the greatest
_TESTED = 16  # points
_MOST_NUMBERS = 2**20


class Likeness:
    """Maps rows of z and of outputs to whitened residuals, for a `posterior` sample's likelihood.

    A likelihood function's are those of a bell in its free inputs, refitted as its `scales` change.
    """

    def __init__(self, scorer: Scorer, posterior: Cloud, solve: Callable[[Array], Array]) -> None:
        self._scorer, self._posterior = scorer, posterior
        self.reading = Reading(scorer, posterior, solve)

    def __call__(self, z: Array, outputs: Array) -> Array:
        if self._gaussian is not None:
            return self._gaussian.residuals(outputs)
        reading, inputs = self.reading, self.reading.inputs(z, outputs)
        free = ((inputs - reading.centre) / reading.spreads)[:, reading.free]
        return self._bell.residuals(inputs[:, np.flatnonzero(self.scales)], free @ self._axes[1])

    @property
    def scales(self) -> np.ndarray:
        return self.reading.scales

    @cached_property
    def rotation(self) -> Rotation:
        """To coordinates u in which the mask of `scales` holds, even if the prior is correlated."""
        prior = self._scorer.problem.prior_map
        return Rotation(self.scales, prior.directions(np.flatnonzero(self.scales)))

    def sharpness(self, h: Array) -> Array:
        """How far each residual varies over the sample, with each row of h as the scales' u."""
        points = self._posterior[np.tile(np.arange(_TESTED), len(h))]
        u = self.rotation.to_u(points.z)
        u[:, self.scales] = np.repeat(h, _TESTED, axis=0)
        residuals = self(self.rotation.to_z(u), points.outputs)
        return residuals.reshape(len(h), _TESTED, -1).std(axis=1) + 1e-300

    @property
    def data(self) -> int:
        """How many outputs a likelihood function reads, besides those tied to its scales."""
        return int(self.reading.free[self.reading.dimension :].sum())

    @property
    def members(self) -> int:
        """How many parameters it reads besides its scales, as it does those of a population."""
        return int(self.reading.free[: self.reading.dimension].sum())

    @cached_property
    def _gaussian(self) -> Gaussian | None:
        """Its own; or, if it is flat or has fixed hard edges, one about the posterior's outputs."""
        likelihood = self._scorer.problem.likelihood
        if type(likelihood) is Gaussian:
            return likelihood
        has_edges = self._scorer.has_excluded and not self.scales.any()
        is_flat = has_edges or not self.reading.free.any() or len(self._axes[0]) == 0
        return _about(self._posterior.outputs) if is_flat else None

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """Rows that span the free inputs' variation, each of unit size in the sample; and duals."""
        reading = self.reading
        standard = ((reading.sample - reading.centre) / reading.spreads)[:, reading.free]
        axes, variances = left_singular(standard.T / np.sqrt(len(standard)))
        count = int(np.sum(variances[-_MOST_AXES:] > _FAINT * variances.max(initial=0)))
        if len(axes) < min(2 * count, _MOST_AXES):  # the tails of the noise lie along its own axes
            return np.eye(len(axes)), np.eye(len(axes))
        axes, sds = axes[:, -count:], np.sqrt(variances[-count:])
        return (axes * sds).T, axes / sds

    @cached_property
    def _bell(self) -> Bell:
        reading = self.reading
        rows = np.zeros((len(self._axes[0]), len(reading.centre)))
        rows[:, reading.free] = self._axes[0] * reading.spreads[reading.free]

        def log_density(h: Array, c: Array) -> Array:
            if len(c) > 1 and len(c) * len(reading.centre) > _MOST_NUMBERS:
                halves = zip(np.array_split(h, 2), np.array_split(c, 2), strict=True)
                return np.concatenate([log_density(*half) for half in halves])
            inputs = reading.centre + c @ rows
            reading.set_scales(inputs, h)
            return reading.value(inputs)

        order = np.argsort(self._posterior.log_likelihood)
        return Bell(log_density, reading.sample[order][:, np.flatnonzero(self.scales)], len(rows))


def _about(outputs: Array) -> Gaussian:
    """A Gaussian that would give a posterior sample's outputs."""
    centre, spreads = outputs.mean(axis=0), spread(outputs)
    # Outputs that move together share one direction's worth of information.
    variances = left_singular((outputs - centre) / spreads)[1] / len(outputs)
    shared = np.square(variances).sum() / variances.sum() if variances.size else 1.0
    return Gaussian(centre, spreads * np.sqrt(shared))
