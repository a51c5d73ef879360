"""Allow for events too rare to have been sampled.

A flag, an excess over a threshold or a cost with a rare penalty can show none of its spread in a
sample. Points beyond the posterior show how far it can jump.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from tiltwise.checks import Array
from tiltwise.methods.adaptive.outskirts import SOLVED_STRETCH, Outskirts, mostly_constant
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.methods.adaptive.tally import FEWEST_DOF, ROUNDING, Summary
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import median

_ENOUGH_JUMPS = 8  # to tell their size
_OUTLYING = 12.0  # times the posterior's sd, and the stretched points' median deviation
_GENEROUS_RANK = 4.0  # for a first look, whose few points may show too few jumps
_UNSEEN = 1.5  # events; after none in N draws, twice this over N bounds the chance at 95%
_SHOWN = 0.5  # of the sd that jumps should give
_ESTABLISHED = 4.0  # errors from the usual value, which takes about 16 events


@dataclass(frozen=True)
class Rarities:
    """How far each component can `jump` on rare occasions; 0 if it was not seen to.

    A jump is `hidden` if it happens inside the solver. Neither an emulator nor a correction can
    foresee that, so only solves of the finest level bound its chance.
    """

    jump: Array
    hidden: np.ndarray
    usual: Array  # the value of a component that mostly has one, and NaN for the rest
    tail_sd: Array  # for the rest, the sd that their jumps are likely to give them

    @staticmethod
    def find(model: BaseLevel, sample: Cloud, prior: Cloud) -> Rarities:
        """Both clouds hold the base level's own outputs."""
        outskirts = Outskirts(model, sample)
        usual, constant = mostly_constant(outskirts.values)
        jump, hidden = _off_plateaus(outskirts, prior, usual, constant)
        if constant.all() and not jump.any():
            # Nobody asks for constants alone: zeros and ones may flag an event rarer still.
            jump[:], hidden[:] = np.isin(usual, (0, 1)), outskirts.flat.any()
        tail_sd = np.zeros(len(usual))
        if model.solver.problem.quantity is not None and not constant.all():
            far, unforeseen, tail_sd = _in_tails(outskirts, ~constant)
            jump, hidden = jump + far, hidden | unforeseen
        return Rarities(jump, hidden, np.where(constant, usual, np.nan), tail_sd)

    def allow_for(self, summary: Summary, finest_count: float) -> Summary:
        """Widen the error bars of components whose jumps have yet to show in the sample."""
        plateau, varied = ~np.isnan(self.usual), summary.sd > ROUNDING * np.abs(summary.mean)
        moved = np.abs(summary.mean - self.usual) > _ESTABLISHED * np.sqrt(summary.variance[1:])
        shown = np.where(plateau, moved & varied, summary.sd > _SHOWN * self.tail_sd)
        rarity = max(summary.variance[0], 1 / summary.size)
        chance = _UNSEEN * np.maximum(rarity, self.hidden / max(finest_count, _UNSEEN))
        unseen_sd = np.where(shown, 0, np.sqrt(chance) * self.jump)
        extra = np.append(0, chance * unseen_sd**2)
        stuck = (unseen_sd > 0) & ~(plateau & varied & (summary.sd > _SHOWN * unseen_sd))
        # A jump off a plateau that would move the mean would also widen the sd, and so the default
        # goal. But a run in which nothing has varied has learnt nothing.
        credit = unseen_sd * (plateau & (varied & ~stuck).any())
        # A few such jumps make a rough error bar, but they are no sign of a heavy tail.
        explained = np.append(False, plateau) & (summary.variance < _ESTABLISHED**2 * extra)
        return replace(
            summary,
            variance=summary.variance + extra,
            dof=np.maximum(summary.dof, FEWEST_DOF * explained),
            evenness=np.maximum(summary.evenness, FEWEST_DOF * explained),
            unseen_sd=unseen_sd,
            goal_sd=np.hypot(summary.sd, credit),
            stuck=stuck,
        )


def _off_plateaus(
    outskirts: Outskirts, prior: Cloud, usual: Array, constant: np.ndarray
) -> tuple[Array, np.ndarray]:
    """The root mean square of the nearest jumps, and whether any is hidden."""
    jump, hidden, open_ = np.zeros(len(usual)), np.zeros_like(constant), constant.copy()
    glimpses, least = outskirts.nearest_first(prior), 1e3 * ROUNDING * np.abs(usual)
    while open_.any() and (glimpse := next(glimpses, None)):
        sizes = _distances(glimpse.values, usual)
        jumps = (sizes > least) & open_
        counts = jumps.sum(axis=0)
        squares = np.where(jumps, sizes**2, 0).sum(axis=0)
        jump = np.where(counts > 0, np.sqrt(squares / np.maximum(counts, 1)), jump)
        hidden |= (jumps & (_distances(glimpse.foreseen, usual) <= least)).any(axis=0)
        open_ &= counts < _ENOUGH_JUMPS
    return jump, hidden


def _in_tails(outskirts: Outskirts, varying: np.ndarray) -> tuple[Array, np.ndarray, Array]:
    """The jump that would add most to each variance, whether it is hidden, and the sd it gives."""
    # The sample may hold a jump by chance, which must not pass for its ordinary spread.
    distances = _distances(outskirts.values, median(outskirts.values))
    sd = np.sqrt(
        np.square(np.minimum(distances, np.quantile(distances, 0.98, axis=0))).mean(axis=0)
    )
    sd[~varying] = np.inf
    if (_weightiest(_outliers(outskirts.rough(), sd), _GENEROUS_RANK)[1] < sd).all():
        return np.zeros(len(sd)), np.zeros_like(varying), np.zeros(len(sd))
    glimpse = outskirts.plausible()
    sizes = _outliers(glimpse.values, sd)
    jump, tail_sd = _weightiest(sizes, 0.5)
    foreseen = _distances(glimpse.foreseen, median(glimpse.foreseen))
    return jump, ((sizes >= jump) & (foreseen < jump / 2)).any(axis=0), tail_sd


def _weightiest(sizes: Array, first_rank: float) -> tuple[Array, Array]:
    """Each column's size with the largest size × √chance, and that product.

    If a share Φ(−t) of a normal law stretched f times passes a threshold, Φ(−f t) of the law does.
    """
    ranked = -np.sort(-sizes, axis=0)
    shares = np.minimum((first_rank + np.arange(len(sizes))) / len(sizes), 0.5)
    effects = ranked * np.sqrt(special.ndtr(SOLVED_STRETCH * special.ndtri(shares)))[:, None]
    return ranked[effects.argmax(axis=0), np.arange(sizes.shape[1])], effects.max(axis=0)


def _outliers(values: Array, sd: Array) -> Array:
    """Distances from the median, and 0 where they are ordinary."""
    centre = median(values)
    sizes = _distances(values, centre)
    return np.where(sizes > _OUTLYING * np.maximum(sd, median(np.abs(values - centre))), sizes, 0)


def _distances(values: Array, centre: Array) -> Array:
    """0 where there is no value, and bounded so that their squares can be summed."""
    return np.minimum(np.nan_to_num(np.abs(values - centre)), 1e100)
