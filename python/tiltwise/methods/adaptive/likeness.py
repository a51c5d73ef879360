"""A Gaussian that stands in for any likelihood, where Gauss–Newton steps need one."""

from functools import cached_property

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.numerics.bell import Bell
from tiltwise.numerics.bends import MOST_GIVEN
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import left_singular, spread
from tiltwise.solving.scoring import Scorer

_MOST_BLOCKS = 256
_MOST_AXES = 128
_FAINT = 1e-6  # an axis's variance, relative to the greatest
_FEW = 3  # so few parameters are all taken for scales
_TESTED = 16  # parameters, and outputs
_CHANGED = 0.03  # of a curvature, by half a prior deviation
_MOST_NUMBERS = 2**20


class Likeness:
    """Maps rows of z and of outputs to whitened residuals, for a `posterior` sample's likelihood.

    A likelihood function is seen as one of *inputs*: z and the outputs, side by side. Its
    residuals are those of a bell in the inputs that it reads, refitted as its `scales` change.
    """

    def __init__(self, scorer: Scorer, posterior: Cloud) -> None:
        self._scorer, self._posterior = scorer, posterior
        self._dimension = posterior.z.shape[1]
        self._inputs = np.hstack([posterior.z, posterior.outputs])
        self._centre, self._spreads = self._inputs.mean(axis=0), spread(self._inputs)

    def __call__(self, z: Array, outputs: Array) -> Array:
        if self._gaussian is not None:
            return self._gaussian.residuals(outputs)
        inputs = (np.hstack([z, outputs]) - self._centre) / self._spreads
        return self._bell.residuals(z[:, self.scales], inputs[:, self._free] @ self._axes[1])

    @cached_property
    def scales(self) -> np.ndarray:
        """A mask of the few parameters that shape the likelihood, such as a level of noise."""
        read = self._read[: self._dimension]
        return read if read.sum() <= _FEW else self._governors()

    def sharpness(self, h: Array) -> Array:
        """How far each residual varies over the sample, with the scales set to each row of h."""
        points = self._posterior[np.tile(np.arange(_TESTED), len(h))]
        points.z[:, self.scales] = np.repeat(h, _TESTED, axis=0)
        return self(points.z, points.outputs).reshape(len(h), _TESTED, -1).std(axis=1) + 1e-300

    @property
    def data(self) -> int:
        """How many outputs a likelihood function reads."""
        return int(self._free[self._dimension :].sum())

    @property
    def members(self) -> int:
        """How many parameters it reads besides its scales, as it does those of a population."""
        return int(self._free[: self._dimension].sum())

    @cached_property
    def _gaussian(self) -> Gaussian | None:
        """Its own; or, if it is flat or has fixed hard edges, one about the posterior's outputs."""
        likelihood = self._scorer.problem.likelihood
        if type(likelihood) is Gaussian:
            return likelihood
        has_edges = self._scorer.has_excluded and not self.scales.any()
        return _about(self._posterior.outputs) if has_edges or not self._free.any() else None

    @cached_property
    def _read(self) -> np.ndarray:
        """A mask of the inputs that it depends on. Very many outputs are tried in blocks."""
        size = len(self._centre)
        if type(self._scorer.problem.likelihood) is Gaussian:
            return np.zeros(size, dtype=bool)
        outputs = size - self._dimension
        blocks = np.arange(outputs) * min(outputs, _MOST_BLOCKS) // outputs
        blocks = np.append(np.arange(self._dimension), self._dimension + blocks)
        here, *others = self._inputs[:: len(self._inputs) // 3]
        chosen = np.arange(-1, blocks[-1] + 1)[:, None] == blocks
        values = np.array([self._value(np.where(chosen, there, here)) for there in others])
        return ~np.isclose(values[:, 1:], values[:, :1], rtol=1e-12).all(axis=0)[blocks]

    @cached_property
    def _free(self) -> np.ndarray:
        """The inputs that it reads, but for the scales."""
        return self._read & ~np.pad(self.scales, (0, len(self._centre) - self._dimension))

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """Rows that span the free inputs' variation, each of unit size in the sample; and duals."""
        standard = ((self._inputs - self._centre) / self._spreads)[:, self._free]
        axes, variances = left_singular(standard.T / np.sqrt(len(standard)))
        count = int(np.sum(variances[-_MOST_AXES:] > _FAINT * variances.max(initial=0)))
        if len(axes) < min(2 * count, _MOST_AXES):  # the tails of the noise lie along its own axes
            return np.eye(len(axes)), np.eye(len(axes))
        axes, sds = axes[:, -count:], np.sqrt(variances[-count:])
        return (axes * sds).T, axes / sds

    @cached_property
    def _bell(self) -> Bell:
        scales = np.flatnonzero(self.scales)
        rows = np.zeros((len(self._axes[0]), len(self._centre)))
        rows[:, self._free] = self._axes[0] * self._spreads[self._free]

        def log_density(h: Array, c: Array) -> Array:
            if len(c) > 1 and len(c) * len(self._centre) > _MOST_NUMBERS:
                halves = zip(np.array_split(h, 2), np.array_split(c, 2), strict=True)
                return np.concatenate([log_density(*half) for half in halves])
            inputs = self._centre + c @ rows
            inputs[:, scales] = h
            return self._value(inputs)

        order = np.argsort(self._posterior.log_likelihood)
        return Bell(log_density, self._posterior.z[order][:, scales], len(rows))

    @np.errstate(all="ignore")
    def _governors(self) -> np.ndarray:
        """Of the parameters that it reads, those that change its curvature in several inputs."""
        inputs = np.flatnonzero(self._read)
        read, outputs = inputs[inputs < self._dimension], inputs[inputs >= self._dimension]
        tested = np.concatenate([part[:: 1 + len(part) // _TESTED] for part in (read, outputs)])
        steps = (tested[:, None] == np.arange(len(self._centre))) * self._spreads

        def curvatures(point: Array) -> Array:
            behind, middle, ahead = (self._value(point + side * steps) for side in (-1, 0, 1))
            return behind - 2 * middle + ahead

        here, counts = self._inputs[0], np.zeros(self._dimension)
        before = curvatures(here)
        for index in read:
            changes = curvatures(here + (np.arange(len(here)) == index) / 2) - before
            changed = np.abs(changes) > _CHANGED * np.abs(before) + 1e-6
            counts[index] = changed[tested != index].sum()
        return counts > np.sort(counts)[:-MOST_GIVEN].max(initial=1)

    def _value(self, inputs: Array) -> Array:
        return self._scorer.probe(inputs[:, : self._dimension], inputs[:, self._dimension :])


def _about(outputs: Array) -> Gaussian:
    """A Gaussian that would give a posterior sample's outputs."""
    centre, spreads = outputs.mean(axis=0), spread(outputs)
    # Outputs that move together share one direction's worth of information.
    variances = left_singular((outputs - centre) / spreads)[1] / len(outputs)
    shared = np.square(variances).sum() / variances.sum() if variances.size else 1.0
    return Gaussian(centre, spreads * np.sqrt(shared))
