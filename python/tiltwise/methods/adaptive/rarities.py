"""Allow in the error bar for events too rare to have been sampled.

A flag, an excess over a threshold or a cost with a rare penalty can show none of its spread in a
sample. Points beyond the posterior show how far it can jump.
"""

from dataclasses import dataclass, replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.forecast import Forecast
from tiltwise.methods.adaptive.jumps import Jumps, in_tails, off_plateaus
from tiltwise.methods.adaptive.outskirts import Outskirts, distances, mostly_constant
from tiltwise.methods.adaptive.tally import FEWEST_DOF, ROUNDING, Summary
from tiltwise.numerics.annealing import Annealer
from tiltwise.numerics.moves import Cloud

_UNSEEN = 1.5  # events; after none in N draws, twice this over N bounds the chance at 95%
_MISJUDGED = 100.0  # how much likelier than its estimate a leap may be
_SHOWN = 0.5  # of the sd that jumps should give
_ESTABLISHED = 4.0  # errors from the usual value, which takes about 16 events


@dataclass(frozen=True)
class Rarities:
    """Components that mostly have one `usual` value can take `steps` off it. Any can `leap`."""

    usual: Array
    steps: Jumps
    leaps: Jumps

    @staticmethod
    def find(
        forecast: Forecast, prior: tuple[Cloud, int], annealer: Annealer, rng: np.random.Generator
    ) -> Rarities:
        if forecast.problem.quantity is None:
            none = Jumps.none(len(forecast.centre))
            return Rarities(forecast.centre, none, none)
        outskirts = Outskirts(forecast.model, forecast.solved, annealer, rng)
        usual, constant = mostly_constant(outskirts.own.values)
        steps = off_plateaus(outskirts, prior, usual, constant)
        spread = np.where(constant, steps.size, _trimmed_sd(distances(outskirts.own.values, usual)))
        leaps = in_tails(outskirts, usual, np.where(spread > 0, spread, np.inf))
        return Rarities(usual, steps, leaps)

    def or_else(self, earlier: Rarities) -> Rarities:
        return Rarities(
            self.usual, self.steps.or_else(earlier.steps), self.leaps.or_else(earlier.leaps)
        )

    def allow_for(self, summary: Summary, finest_count: float) -> Summary:
        """Widen the error bars of components whose jumps have yet to show in the sample."""
        varied = summary.sd > ROUNDING * np.abs(summary.mean)
        moved = np.abs(summary.mean - self.usual) > _ESTABLISHED * np.sqrt(summary.variance[1:])
        hidden = np.array([self.steps.hidden, self.leaps.hidden])
        rarity = max(summary.variance[0], 1 / summary.size)
        chances = _UNSEEN * np.maximum(rarity, hidden / max(finest_count, _UNSEEN))
        chances[1] = np.minimum(chances[1] * self.leaps.neglect, _MISJUDGED * self.leaps.chance)
        telltale_sd = _SHOWN * self.leaps.size * np.sqrt(np.minimum(chances[1], self.leaps.chance))
        awaited = np.array([~(moved & varied), summary.sd < telltale_sd])
        sizes = awaited * np.array([self.steps.size, self.leaps.size])
        step_sd, leap_sd = sds = np.sqrt(chances) * sizes
        extra = np.append(0, np.square(chances * sizes).sum(axis=0))
        stuck = (varied * summary.sd < _SHOWN * step_sd) | (leap_sd > 0)
        # A step that would move the mean would also widen the sd, and so the default goal. But a
        # leap may be the start of a tail with no mean, and where nothing varies nothing is learnt.
        credit = step_sd * (varied & ~stuck).any()
        # A few steps make a rough error bar, but they are no sign of a heavy tail.
        explained = np.append(False, leap_sd == 0) & (summary.variance < _ESTABLISHED**2 * extra)
        return replace(
            summary,
            variance=summary.variance + extra,
            dof=np.maximum(summary.dof, FEWEST_DOF * explained),
            evenness=np.maximum(summary.evenness, FEWEST_DOF * explained),
            unseen_sd=np.hypot(step_sd, leap_sd),
            hidden_sd=(hidden * sds).max(axis=0),
            goal_sd=np.hypot(summary.sd, credit),
            stuck=stuck,
        )


def _trimmed_sd(sizes: Array) -> Array:
    """A sample may hold a jump by chance, which must not pass for its ordinary spread."""
    return np.sqrt(np.square(np.minimum(sizes, np.quantile(sizes, 0.98, axis=0))).mean(axis=0))
