"""Generated targets whose laws are known, and statistical checks of draws against those laws.

Every check is an exact binomial test or a Chernoff bound. A correct sampler fails one with
probability at most FALSE_ALARM, whatever the seed. The suite makes fewer than 10⁵ of them.
"""

from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from scipy import special, stats

import tiltwise as tw

FALSE_ALARM = 1e-9


def examples(count):
    return settings(
        max_examples=count, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )


class Model:
    """Subclasses give `propose`, `estimate`, `low`, `high`, `local`, and their law on a grid:
    points `x` with masses `q` and means `w`, and the `cell` of any point."""

    @property
    def bound(self):
        if self.local:
            return self.low, self.high
        low = float(self.low(self.x)[0])
        return self.high if low == -self.high else (low, self.high)

    def sample(self, size, **options):
        return tw.poisson_rejection(self.propose, self.estimate, self.bound, size, **options)

    @property
    def accepted_mass(self):
        return self.q * np.exp(self.w - self.high)


@dataclass
class Finite(Model):
    """Atom i has weight `weights[i]`. Its W is `pairs[i][1]` with chance `chances[i]`, else
    `pairs[i][0]`."""

    weights: list
    lows: list
    high: float
    pairs: list
    chances: list

    def __post_init__(self):
        self.x = np.arange(len(self.weights))
        self.q = np.divide(self.weights, sum(self.weights))
        self.w = np.array(
            [a + c * (b - a) for (a, b), c in zip(self.pairs, self.chances, strict=True)]
        )
        self.local = len(set(self.lows)) > 1

    def propose(self, n, rng):
        return rng.choice(self.x, n, p=self.q)

    def estimate(self, x, rng):
        return np.array(self.pairs)[x, (rng.random(len(x)) < np.take(self.chances, x)).astype(int)]

    def low(self, x):
        return np.take(self.lows, x)

    def cell(self, x):
        return x


@dataclass
class Continuous(Model):
    """A normal proposal. W is `high` less a noisy share of the width, with a wavy mean."""

    width: float
    high: float
    frequency: float
    phase: float
    noise: str
    local: bool

    def __post_init__(self):
        nodes, weights = special.roots_legendre(12)  # on each of 32 panels that cover [−8, 8]
        self.x = (np.arange(-7.75, 8, 0.5)[:, None] + nodes / 4).ravel()
        self.q = np.tile(weights / 4, 32) * stats.norm.pdf(self.x)
        self.w = self.high - self._width(self.x) * self._share(self.x)

    def _width(self, x):
        return self.width * (x**2 / (1 + x**2) if self.local else np.ones(len(x)))

    def _share(self, x):
        return 0.5 + 0.45 * np.sin(self.frequency * x + self.phase)

    def propose(self, n, rng):
        return rng.standard_normal(n)

    def estimate(self, x, rng):
        share = self._share(x)
        if self.noise == "coin":
            share = rng.random(len(x)) < share
        elif self.noise == "beta":
            share = rng.beta(share, 1 - share)
        return self.high - self._width(x) * share

    def low(self, x):
        return self.high - self._width(x)

    def cell(self, x):
        return np.digitize(x, np.arange(-2, 2.5, 0.5))


SHARES = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)  # the ends put W on its bounds
WIDTHS = st.sampled_from([1e-300, 1e-9, 1e-3]) | st.floats(0.1, 4) | st.floats(1, 4)


@st.composite
def finite_models(draw):
    def each_atom(strategy):
        return draw(st.lists(strategy, min_size=atoms, max_size=atoms))

    atoms, width = draw(st.integers(1, 4)), draw(WIDTHS)
    high = width * draw(st.sampled_from([0.5, 0, -3, 7]))  # the first gives [−B, B]
    lows = [high - width] * atoms
    if draw(st.booleans()):
        lows[1:] = [high - width * share for share in each_atom(SHARES)[1:]]
    pairs = [
        [max(low, high - (high - low) * share) for share in shares]
        for low, shares in zip(lows, each_atom(st.tuples(SHARES, SHARES)), strict=True)
    ]
    return Finite(each_atom(st.integers(1, 9)), lows, high, pairs, each_atom(SHARES))


def continuous_models():
    return st.builds(
        Continuous,
        width=st.floats(0.01, 4),
        high=st.floats(-2, 2),
        frequency=st.floats(0, 3),
        phase=st.floats(0, 6),
        noise=st.sampled_from(["none", "coin", "beta"]),
        local=st.booleans(),
    )


# Atom 0 nearly always needs N = 0 to be accepted, and atom 1 seldom minds its N. So the charge is
# strongly correlated with acceptance and with the output.
CORRELATED = Finite([3, 1], [-1.0, -1.0], 1.0, [[-1.0, 1.0], [-1.0, 1.0]], [0.2, 0.8])


def assert_binomial(name, count, trials, chance):
    chance = np.clip(chance, 0, 1)
    below, above = stats.binom.cdf(count, trials, chance), stats.binom.sf(count - 1, trials, chance)
    assert np.all(np.minimum(below, above) > FALSE_ALARM / 2), (
        f"{name}: saw {count}, expected {trials * chance}"
    )


def assert_in_cells(name, model, values, trials, masses):
    chances = np.bincount(model.cell(model.x), masses)
    assert_binomial(name, np.bincount(model.cell(values), minlength=len(chances)), trials, chances)


def check_acceptance(model, draws):
    """A first attempt proposes x and accepts it with chance Q(x)·exp(w(x) − high)."""
    at_once = draws.values[draws.attempts == 1]
    assert_in_cells("acceptance", model, at_once, len(draws.values), model.accepted_mass)


def check_law(model, draws):
    tilted = model.accepted_mass / model.accepted_mass.sum()
    assert_in_cells("law", model, draws.values, len(draws.values), tilted)


def check_failure_prefix(model, draws):
    n = np.array([0, 1, 2, 3, 5, 10, 30, 100])
    failed = (draws.attempts[:, None] > n).sum(axis=0)
    chance = tw.theory.failure_prefix(min(1, model.accepted_mass.sum()), n)
    assert_binomial("failure prefix", failed, len(draws.values), chance)


def check_charge(model, draws):
    """Chernoff's bound on the total charge, from its exact moment generating function."""
    t = np.geomspace(1e-5, 20, 200) * np.array([[-1], [1]])
    rate, accepting_rate = model.high - model.low(model.x), model.w - model.low(model.x)
    with np.errstate(all="ignore"):
        growth = np.exp(t)[..., None]
        accepted = np.exp(accepting_rate * growth - rate) @ model.q
        rejected = np.exp(rate * (growth - 1)) @ model.q - accepted
        log_chance = len(draws.charge) * np.log(accepted / (1 - rejected)) - t * draws.charge.sum()
    trusted = (rejected < 1) & (accepted < 1e6)  # elsewhere the function is infinite, or cancels
    assert log_chance[trusted].min() > np.log(FALSE_ALARM / 2), (
        f"charge: saw {draws.charge.mean()}, expected {rate @ model.q / model.accepted_mass.sum()}"
    )


def check_all(model, draws):
    for check in check_acceptance, check_law, check_failure_prefix, check_charge:
        check(model, draws)


def pooled(runs):
    fields = zip(*((run.values, run.attempts, run.charge) for run in runs), strict=True)
    return tw.Draws(*map(np.concatenate, fields), calls=sum(run.calls for run in runs))
