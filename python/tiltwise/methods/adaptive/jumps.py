"""How far each component of the quantity can jump on rare occasions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from tiltwise.checks import Array
from tiltwise.methods.adaptive.outskirts import OUTLYING, STRETCH, Glimpse, Outskirts, distances
from tiltwise.methods.adaptive.tally import ROUNDING
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import median

_ENOUGH = 4  # jumps to tell their size
_GENEROUS_RANK = 4.0  # for the first glimpse, whose few points may show too few jumps
_SHEER = 100.0  # posterior deviations: one such value earns more solves
_GAP, _JOINT_POWER = 30.0, 2.5
_CONFIRMED = 8
_LOST = 5.0  # a neglect that may mean a mode of its own


class Jumps(NamedTuple):
    """Each component's `size` is 0 if it was not seen to jump.

    A jump is `hidden` if it happens inside the solver, where neither an emulator nor a correction
    can foresee it. Its `chance` is a rough estimate, or 1 if there is none. The sampler
    goes there `neglect` times too seldom, and `clues` are points of the most neglected.
    """

    size: Array
    hidden: np.ndarray
    chance: Array
    neglect: Array
    clues: Array

    @staticmethod
    def none(count: int) -> Jumps:
        zeros, ones = np.zeros(count), np.ones(count)
        return Jumps(zeros, zeros > 0, chance=ones, neglect=ones, clues=np.empty((0, 0)))

    def or_else(self, earlier: Jumps) -> Jumps:
        """A second look can miss what the first one saw."""
        lost = self.size < earlier.size / 2
        size, hidden, chance, neglect = map(
            np.where, [lost] * 4, earlier[:4], self[:4], strict=True
        )
        return Jumps(size, hidden, chance, neglect, self.clues)


def off_plateaus(
    outskirts: Outskirts, prior: tuple[Cloud, int], usual: Array, constant: np.ndarray
) -> Jumps:
    """The median of the nearest jumps, for the components that are mostly `constant`."""
    jumps, open_ = Jumps.none(len(usual)), constant.copy()
    least = 1e3 * ROUNDING * np.abs(usual)

    def nearest_first() -> Iterator[Glimpse]:
        yield outskirts.own
        yield outskirts.first
        hinted = (distances(outskirts.guessed, usual) > least)[:, open_].any(axis=1)
        yield outskirts.poll(hinted).glimpse
        yield outskirts.of_prior(*prior)

    glimpses = nearest_first()
    while open_.any() and (glimpse := next(glimpses, None)):
        sizes = distances(glimpse.values, usual)
        jumped = (sizes > least) & open_
        np.copyto(jumps.size, median(np.where(jumped, sizes, np.nan)), where=jumped.any(axis=0))
        jumps.hidden[(jumped & (distances(glimpse.foreseen, usual) <= least)).any(axis=0)] = True
        open_ &= jumped.sum(axis=0) < _ENOUGH
    if constant.all() and not jumps.size.any():
        # Nobody asks for constants alone: zeros and ones may flag an event rarer still.
        jumps.size[:], jumps.hidden[:] = np.isin(usual, (0, 1)), outskirts.flat.any()
    return jumps


def in_tails(outskirts: Outskirts, usual: Array, spread: Array) -> Jumps:
    """Of the values far beyond a component's ordinary `spread`, that which adds most variance."""
    sizes = _outliers(outskirts.first.values, spread)
    ranks = _GENEROUS_RANK + np.arange(len(sizes))[:, None]
    effects = -np.sort(-sizes, axis=0) * np.sqrt(_unstretched(ranks / len(sizes)))
    hinted = (distances(outskirts.guessed, usual) > _SHEER * spread).any(axis=1)
    if (effects < spread).all() and (sizes < _SHEER * spread).all() and not hinted.any():
        return Jumps.none(len(spread))
    glimpse, stretched_shares, shares, sampled_shares = outskirts.poll(hinted)
    sizes, centre = _outliers(glimpse.values, spread), median(glimpse.values)
    order = np.argsort(-distances(glimpse.values, centre), axis=0)
    ranked = np.take_along_axis(distances(glimpse.values, centre), order, axis=0)
    chances = _chances(ranked, shares[order].cumsum(axis=0), stretched_shares[order].cumsum(axis=0))
    ranked = np.take_along_axis(sizes, order, axis=0)
    ranked[0] = 0  # among many components, one value always falls beside a pole
    weightiest = (ranked**2 * chances).argmax(axis=0), np.arange(len(spread))
    size, chance = ranked[weightiest], chances[weightiest]
    telling = np.where((sizes >= size) & (size * np.sqrt(chance) > spread), sizes, 0)
    kept = _confirmed_share(outskirts, glimpse.z, telling, centre, shares) * telling.any(axis=0)
    foreseen = distances(glimpse.foreseen, centre)
    neglect = np.maximum(shares @ (telling > 0) / (sampled_shares @ (telling > 0) + 1e-300), 1)
    lost = np.flatnonzero(telling[:, (neglect > _LOST) & (kept > 0.5)].any(axis=1))
    clues = glimpse.z[lost[np.argsort(-shares[lost])[:_CONFIRMED]]]
    return Jumps(kept * size, (foreseen < telling / 2).any(axis=0), chance, neglect, clues)


def _chances(ranked: Array, weighed: Array, stretched: Array) -> Array:
    """Of passing each value, from the shares of the posterior and the stretched law that do.

    Weights mostly fall far short in many dimensions, and a normal tail does if an event needs
    several conditions at once. Past a gap in the values, the event is taken to be of that kind.
    """
    past_a_gap = ranked > _GAP * np.vstack([ranked[1:], ranked[-1:]])
    return np.max([weighed, _unstretched(stretched), past_a_gap * stretched**_JOINT_POWER], axis=0)


def _confirmed_share(
    outskirts: Outskirts, z: Array, sizes: Array, centre: Array, shares: Array
) -> Array:
    """How much of each jump the finest level shows too: a coarse one may just be unstable."""
    rows = np.flatnonzero(sizes.any(axis=1))
    if rows.size == 0:
        return np.zeros(len(centre))
    # From the likeliest to the furthest out, since the finest level may move a threshold.
    ranks = np.unique(np.linspace(0, len(rows) - 1, _CONFIRMED).astype(int))
    rows = rows[np.argsort(-shares[rows], kind="stable")[ranks]]
    finest, coarse = distances(outskirts.at_finest(z[rows]), centre).max(axis=0), sizes[rows]
    least = np.where(coarse > 0, coarse, np.inf).min(axis=0)
    kept = np.minimum(finest, least) / least
    return np.where(least < np.inf, kept, kept.max())  # the untried fare like the best


def _unstretched(shares: Array) -> Array:
    """If a share Φ(−t) of a normal law stretched f times passes a threshold, Φ(−f t) of it does."""
    return special.ndtr(STRETCH * special.ndtri(np.minimum(shares, 0.5)))


def _outliers(values: Array, spread: Array) -> Array:
    """Distances from the median, and 0 where they are ordinary."""
    centre = median(values)
    sizes = distances(values, centre)
    ordinary = OUTLYING * np.maximum(spread, median(np.abs(values - centre)))
    return np.where(sizes > ordinary, sizes, 0)
