"""A normalised, heavy-tailed approximation to a posterior whose prior is N(0, I).

It works in the coordinates t of a `Frame`, whose first `rank` are those that the data inform.
There it is a Gaussian mixture, which can follow several modes, or what is left of a ridge's bend.
Every component comes in several widths, and the prior is a component too, so no region is out of
reach. The other coordinates are independent, and keep the prior's law unless the points show
otherwise: a covariance from few points would shrink them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.frame import Frame
from tiltwise.numerics.mixture import posterior_shares


class Placed(NamedTuple):
    """Points, and how a reference sees them."""

    z: Array
    t: Array
    shares: Array  # (k·s, n): of each component and width in each point
    log_ratio: Array  # log(reference / prior)


@dataclass(frozen=True)
class Reference:
    """Arrays of points hold one point in each *column*, which NumPy reduces much faster."""

    frame: Frame
    log_weights: Array  # (k, s): component by width
    means: Array  # (k, rank)
    axes: Array  # (k, rank, rank), orthogonal
    sds: Array  # (k, s, rank), along those axes
    rest_mean: Array  # (d − rank, 1)
    rest_sd: Array
    reach: Array  # (d,): how far out z may be drawn
    home: Array  # (d,): a point that stands in for draws beyond that, with no weight

    @property
    def rank(self) -> int:
        return self.means.shape[1]

    @property
    def is_mixture(self) -> bool:
        """Whether it has more components than one Gaussian and the prior."""
        return len(self.means) > 2

    @property
    def width(self) -> int:
        """How many numbers it holds at once for each point that it draws."""
        return self.log_weights.size + self.means.size

    def place(self, z: Array) -> Placed:
        return self._placed(z, *self.frame.to_t(z))

    def lead(self, other: Reference, z: Array) -> float:
        """How much likelier it finds the rows z than the other does, in nats for each."""
        return float(np.mean(self.place(z).log_ratio - other.place(z).log_ratio))

    def sample(self, count: int, rng: np.random.Generator) -> Placed:
        return self.propose(None, self.pick(count, rng), np.ones(count), rng)

    def stretched_sample(
        self, count: int, factor: float, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Rows z from its narrowest components, widened, and their `log_ratio`.

        That is infinite where it is unknown: for rows that had to be held within reach.
        """
        wide = replace(
            self,
            log_weights=np.logaddexp.reduce(self.log_weights, axis=1, keepdims=True),
            sds=factor * self.sds[:, :1],
            rest_sd=factor * self.rest_sd,
            reach=np.full(len(self.reach), np.inf),
        )
        with np.errstate(all="ignore"):
            z, _, _, log_ratio = wide.sample(count, rng)
            if self.frame.is_partial:
                basis = self.frame.basis
                others = z - z @ basis @ basis.T
                z += (factor - 1) * others
                log_ratio += (factor**2 - 1) * np.square(others).sum(axis=1) / 2
                log_ratio -= (basis.shape[0] - basis.shape[1]) * np.log(factor)
        held = np.clip(np.nan_to_num(z), -self.reach, self.reach)
        known = (held == z).all(axis=1) & np.isfinite(log_ratio)
        return held, np.where(known, log_ratio, np.inf)

    def pick(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._cumulative, rng.random(count))

    def propose(
        self, start: Placed | None, components: np.ndarray, steps: Array, rng: np.random.Generator
    ) -> Placed:
        """A pCN step of size in (0, 1] for each point, which preserves its component."""
        rank, (which, width) = self.rank, np.divmod(components, self.sds.shape[1])
        t = rng.standard_normal((self.frame.basis.shape[1], len(steps)))
        noise = t[:rank] * self.sds[which, width].T
        t[:rank] = self.axes[0] @ noise
        for component in range(1, len(self.axes)):
            members = np.flatnonzero(which == component)
            t[:rank, members] = self.axes[component] @ noise[:, members]
        t[rank:] *= self.rest_sd
        centres = self._centres[:, which]
        shape = len(steps), len(self.frame.basis)
        others = rng.standard_normal(shape) if self.frame.is_partial else None
        if start is not None:
            # The likelihood hardly sees the rest, which can take longer steps.
            longer = np.minimum(2 * steps, 1)
            _blend(t[:rank], start.t[:rank] - centres[:rank], steps)
            _blend(t[rank:], start.t[rank:] - self.rest_mean, longer)
            if others is not None:
                _blend(others, start.z, longer[:, None])
        t += centres
        z, log_prior = self.frame.to_z(t, others)
        placed = self._placed(z, t, log_prior)
        # Layers can throw a draw hundreds of prior deviations out, where no solver need work.
        within = np.abs(z) <= self.reach
        if not within.all():
            astray = ~within.all(axis=1)
            z[astray], placed.log_ratio[astray] = self.home, np.inf
        return placed

    def _placed(self, z: Array, t: Array, log_prior: Array) -> Placed:
        informed, rest = t[: self.rank], (t[self.rank :] - self.rest_mean) / self.rest_sd
        along = self.axes.transpose(0, 2, 1) @ (informed - self.means[:, :, None])
        log_joint = self._heights - (0.5 / self.sds**2) @ np.square(along, out=along)
        shares, log_density = posterior_shares(log_joint.reshape(-1, t.shape[1]))
        log_density -= np.einsum("dn,dn->n", rest, rest) / 2
        return Placed(z, t, shares, log_density - log_prior)

    @cached_property
    def _cumulative(self) -> Array:
        return np.exp(self.log_weights).cumsum()[:-1]

    @cached_property
    def _heights(self) -> Array:
        log_volumes = np.log(self.sds).sum(axis=2) + np.log(self.rest_sd).sum()
        return (self.log_weights - log_volumes)[:, :, None]

    @cached_property
    def _centres(self) -> Array:
        return np.vstack([self.means.T, np.repeat(self.rest_mean, len(self.means), axis=1)])


def _blend(noise: Array, offsets: Array, steps: Array) -> None:
    noise *= steps
    noise += np.sqrt(1 - steps**2) * offsets
