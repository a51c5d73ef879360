"""How many observations of each term to take next.

The sizes that minimise work for a given variance are N_s ∝ √(V_s / C_s). Each step moves along
that path just far enough to cut the variance by a fixed factor. It doesn't know the tolerance, so a
tighter run takes the same steps as a looser one, and then more.
"""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array

_GAIN = 1.25
_FINEST_SHARE = 0.05
_LONG_RUN = 1e9
_FREE_SHARE = 0.4
_EMULATED_PER_SOLVE = 32


@dataclass(frozen=True)
class Allocation:
    """`costs` are of one observation; the first is 0 for an emulator.

    A term with `surprises` may hide a region that none of its N observations has met, which adds
    surprises / N² to the squared error in units of the posterior variance.
    """

    costs: Array
    surprises: Array
    credits: Array  # how many observations a term is as good as while it has none
    states: int  # how many observations of the finer terms one walker can supply

    def more(self, counts: Array, variances: Array) -> Array:
        """Further observations, given each term's variance in units of the posterior's."""
        costs = self._priced(variances)
        goal = self._error(counts, variances) / _GAIN
        low = high = 0.5 * np.sqrt(costs[0] / variances[0])

        def enough(scale: float) -> bool:
            wanted = np.maximum(counts, self._sizes(scale, variances, costs))
            return self._error(wanted, variances) <= goal

        while not enough(high):
            low, high = high, 16 * high
        while high > 1.03 * low:
            middle = np.sqrt(low * high)
            low, high = (low, middle) if enough(middle) else (middle, high)
        return np.maximum(self._sizes(high, variances, costs) - counts, 0)

    def price(self, variances: Array) -> float:
        """The work that a long run takes for each unit of precision."""
        sizes = self._sizes(_LONG_RUN * np.sqrt(self.costs[-1]), variances, self._priced(variances))
        return float(sizes @ self.costs * (variances / np.maximum(sizes, 1)).sum())

    def _priced(self, variances: Array) -> Array:
        """An emulator takes time but no work, so it is given a fair share of the variance."""
        if self.costs[0] > 0:
            return self.costs
        others = np.sqrt(variances[1:] * self.costs[1:]).sum()
        least = self.states * self.costs[1] / _EMULATED_PER_SOLVE
        return np.append(max(least, (_FREE_SHARE * others) ** 2 / variances[0]), self.costs[1:])

    def _sizes(self, scale: float, variances: Array, costs: Array) -> Array:
        sizes = np.maximum(
            scale * np.sqrt(variances / costs), np.cbrt(2 * self.surprises * scale**2 / costs)
        )
        if self.costs[0] == 0:
            sizes[1] = max(sizes[1], sizes[0] * self.states / _EMULATED_PER_SOLVE)
        if len(sizes) > 1:
            # However small its term looks, the finest level keeps being checked.
            sizes[-1] = max(sizes[-1], _FINEST_SHARE * (sizes @ self.costs) / self.costs[1:].sum())
            sizes[1:] = np.maximum.accumulate(sizes[:0:-1])[::-1]
            sizes[0] = max(sizes[0], sizes[1] / self.states)
        # Too few observations of a term are worse than none, unless a finer one needs them.
        useful = sizes >= np.where(self.surprises > 0, 2, 2 * self.credits)
        return np.where(np.maximum.accumulate(useful[::-1])[::-1], np.floor(sizes), 0)

    def _error(self, counts: Array, variances: Array) -> float:
        divisors = np.maximum(counts, 1)
        sampled = np.where(counts > 0, variances / divisors, 0).sum()
        absent = np.where(counts == 0, np.sqrt(variances / self.credits), 0).sum()
        return float(sampled + absent**2 + (self.surprises / divisors**2).sum())
