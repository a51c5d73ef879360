"""What a likelihood function reads, and which parameters shape it, however they reach it.

Its *inputs* are the parameters' normal scores and the outputs, side by side.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import stats

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.numerics.bends import MOST_GIVEN
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import spread
from tiltwise.numerics.weights import distinct_rows
from tiltwise.solving.scoring import Scorer

_MOST_BLOCKS = 256
_FEW = 3  # so few parameters are all taken for scales
_TESTS, _FEWEST_TESTED = 1024, 16  # of parameters and of outputs: in all, and for each candidate
_CHANGED = 1.5  # a factor on a curvature, from one end of the sample to the other
_FLAT = 1e-5
_RANKED, _TIED = 48, 0.999  # points, and a rank correlation over them
_TABULATED, _TABLE_END = 129, 4.5  # points, and a score


class Reading:
    """Judged at a `posterior` sample. `solve` gives the outputs at other rows of z."""

    def __init__(self, scorer: Scorer, posterior: Cloud, solve: Callable[[Array], Array]) -> None:
        self._scorer, self._z, self._solve = scorer, posterior.z, solve
        self._prior, self.dimension = scorer.problem.prior_map, posterior.z.shape[1]
        self.sample = self.inputs(posterior.z, posterior.outputs)
        self.centre, self.spreads = self.sample.mean(axis=0), spread(self.sample)

    def inputs(self, z: Array, outputs: Array) -> Array:
        return np.hstack([self._prior.scores(z), outputs])

    def value(self, inputs: Array) -> Array:
        scores, outputs = np.hsplit(inputs, [self.dimension])
        return self._scorer.probe(self._prior.at_scores(scores), outputs)

    @cached_property
    def scales(self) -> np.ndarray:
        """A mask of the few parameters that shape the likelihood, such as a level of noise."""
        direct = self._read[: self.dimension]
        if direct.sum() > _FEW:
            return self._governors(self._read)
        return direct | self._governors(self._read & ~np.append(direct, False)[self._owners])

    @cached_property
    def free(self) -> np.ndarray:
        """A mask of the inputs that it reads, but for the scales and the outputs tied to them."""
        return self._read & ~np.append(self.scales, False)[self._owners]

    @property
    def has_tied_scales(self) -> bool:
        return bool((self._read & ~self.free)[self.dimension :].any())

    def set_scales(self, inputs: Array, h: Array) -> None:
        """Change rows of inputs in place, as the scales' scores become the rows of h."""
        inputs[:, np.flatnonzero(self.scales)] = h
        for scale, column, levels, values in self._tables:
            inputs[:, column] = np.interp(h[:, scale], levels, values)

    @cached_property
    def _tables(self) -> list[tuple[int, int, Array, Array]]:
        """Each tied output, as a function of its scale: well beyond the sample, so by solves."""
        tables = []
        for scale, owner in enumerate(np.flatnonzero(self.scales)):
            columns = np.flatnonzero(self._owners == owner)
            if (columns := columns[columns >= self.dimension]).size:
                low, high = self.sample[:, owner].min() - 1, self.sample[:, owner].max() + 1
                levels = np.linspace(min(low, -_TABLE_END), max(high, _TABLE_END), _TABULATED)
                along = self._prior.directions(np.array([owner]))
                z = self._z[0] + (levels - self.sample[0, owner])[:, None] * along
                inputs = np.vstack([self.inputs(z, self._solve(z)), self.sample])
                inputs = inputs[np.isfinite(inputs[:, columns]).all(axis=1)]
                inputs = inputs[np.argsort(inputs[:, owner])]
                tables += [
                    (scale, c, inputs[:, owner].copy(), inputs[:, c].copy()) for c in columns
                ]
        return tables

    @cached_property
    def _read(self) -> np.ndarray:
        """A mask of the inputs that it depends on. Very many outputs are tried in blocks."""
        size = len(self.centre)
        if type(self._scorer.problem.likelihood) is Gaussian:
            return np.zeros(size, dtype=bool)
        outputs = size - self.dimension
        blocks = np.arange(outputs) * min(outputs, _MOST_BLOCKS) // outputs
        blocks = np.append(np.arange(self.dimension), self.dimension + blocks)
        here, *others = self.sample[:: len(self.sample) // 3]
        chosen = np.arange(-1, blocks[-1] + 1)[:, None] == blocks
        values = np.array([self.value(np.where(chosen, there, here)) for there in others])
        return ~np.isclose(values[:, 1:], values[:, :1], rtol=1e-12).all(axis=0)[blocks]

    @cached_property
    def _owners(self) -> np.ndarray:
        """For each input that it reads, the one parameter that sets it; otherwise −1.

        An output that rises or falls with one parameter alone is *tied* to it.
        """
        rows, read = distinct_rows(self._z)[:_RANKED], np.flatnonzero(self._read)
        owners = np.full(len(self.centre), -1)
        if read.size:
            ranks = stats.rankdata(self.sample[rows], axis=0)
            ranks = (ranks - ranks.mean(axis=0)) / spread(ranks) / np.sqrt(len(rows))
            likenesses = np.abs(ranks[:, read].T @ ranks[:, : self.dimension])
            tied = np.where(likenesses.max(axis=1) > _TIED, likenesses.argmax(axis=1), -1)
            owners[read] = np.where(read < self.dimension, read, tied)
        return owners

    @np.errstate(all="ignore")
    def _governors(self, inputs: np.ndarray) -> np.ndarray:
        """Of those inputs' owners, the ones that change its curvature in several of the rest."""
        owners, counts = self._owners, np.zeros(self.dimension + 1)
        candidates = np.unique(owners[inputs & (owners >= 0)])
        if candidates.size == 0:
            return np.zeros(self.dimension, dtype=bool)
        parts = np.split(np.flatnonzero(inputs), [inputs[: self.dimension].sum()])
        shuffled = np.random.default_rng(0).permutation  # a stride could skip a group of data
        most = max(_TESTS // max(len(candidates), _FEW), _FEWEST_TESTED)
        tested = np.concatenate([shuffled(part)[:most] for part in parts])
        steps = (tested[:, None] == np.arange(len(self.centre))) * self.spreads

        def curvatures(owner: int, row: int) -> Array:
            point = np.where(owners == owner, self.sample[row], self.sample[0])
            values = self.value(point + np.vstack([0 * point, steps, -steps]))
            return np.abs(values[1:].reshape(2, -1).sum(axis=0) - 2 * values[0]) + _FLAT

        lows, highs = self.sample.argmin(axis=0).tolist(), self.sample.argmax(axis=0).tolist()
        factors = np.array([curvatures(k, highs[k]) / curvatures(k, lows[k]) for k in candidates])
        changed = np.maximum(factors, 1 / factors) > _CHANGED
        changed &= owners[tested] != candidates[:, None]
        counts[candidates] = changed.sum(axis=1)
        # The coefficients of a nonlinear term change one another's curvatures, all alike.
        lesser = counts[owners[tested]] <= counts[candidates, None] / 2
        counts[candidates] = (changed & lesser).sum(axis=1)
        return counts[:-1] > np.sort(counts)[:-MOST_GIVEN].max(initial=1)
