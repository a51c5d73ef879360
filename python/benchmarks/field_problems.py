"""Fits from the field with known answers, written without sight of the default method.

Three models that the data cannot identify, two hierarchical priors, two likelihoods with hard
edges, and one ordinary fit.
"""

from collections.abc import Callable, Sequence

import numpy as np
from fresh_problems import Axis, conditioned, grid, mixed
from hard_problems import NORMAL, model
from known_answers import Case, by_name
from sampled_answers import by_importance
from scipy import optimize, special, stats
from unseen_problems import heun, noisy

import tiltwise as tw
from tiltwise.checks import Array

HERMITE_NODES = 7  # for each combination that the data identify
LEGENDRE_NODES = 4  # across an interval that the data allow

# From the identified combinations and rows of free coordinates: parameters, and log Jacobians.
Chart = Callable[[Array, Array], tuple[Array, Array]]


def log_prior(problem: tw.Problem, x: Array) -> Array:
    return np.sum([marginal.logpdf(x[:, i]) for i, marginal in enumerate(problem.prior)], axis=0)


def hermite(log_density: Callable[[Array], float], start: Sequence[float]) -> tuple[Array, Array]:
    """Nodes and log weights for integrals over the peak of a density that lies near `start`."""
    size = len(start)
    mode = optimize.minimize(lambda u: -log_density(u), start, method="Nelder-Mead").x
    steps = 1e-4 * np.eye(size)

    def slope(u: Array) -> Array:
        return np.array([log_density(u + e) - log_density(u - e) for e in steps]) / 2e-4

    curvature = np.array([slope(mode - e) - slope(mode + e) for e in steps]) / 2e-4
    root = np.linalg.cholesky(np.linalg.inv(curvature))
    z, weights = special.roots_hermitenorm(HERMITE_NODES)
    picks = np.indices([HERMITE_NODES] * size).reshape(size, -1).T
    log_weights = (np.log(weights) + z**2 / 2)[picks].sum(axis=1) + np.log(np.diag(root)).sum()
    return mode + z[picks] @ root.T, log_weights


def along_ridge(problem: tw.Problem, chart: Chart, start: Sequence[float], *axes: Axis) -> Case:
    """Gauss–Hermite across a ridge, and the midpoint rule along it, where no output changes."""
    free, log_cell = grid(*axes)

    def log_likelihood(identified: Array) -> float:
        x = chart(identified, free[len(free) // 2, None])[0]
        return problem.likelihood(x, problem.forward(x, problem.finest))[0]

    parts = []
    for identified, log_weight in zip(*hermite(log_likelihood, start), strict=True):
        x, log_jacobians = chart(identified, free)
        fibre = mixed(problem, log_prior(problem, x) + log_jacobians + log_cell, x, 0)
        log_mass = fibre.log_evidence + log_weight + log_likelihood(identified)
        parts.append((log_mass, fibre.mean, fibre.sd**2))
    return mixed(problem, *(np.array(column) for column in zip(*parts, strict=True)))


def within(data: Array, tolerance: float) -> Callable[[Array, Array], Array]:
    """The log likelihood of errors that are uniform up to the tolerance."""
    log_density = -len(data) * np.log(2 * tolerance)
    return lambda x, outputs: np.where(
        (np.abs(outputs - data) <= tolerance).all(axis=1), log_density, -np.inf
    )


def by_intervals(problem: tw.Problem, data: Array, tolerance: float, *axes: Axis) -> Case:
    """A grid over all parameters but the last, to which the positive outputs are proportional.

    At each node the data allow one interval of the last, so no cell straddles a hard edge.
    """
    nodes, log_cell = grid(*axes)
    allowed = []
    for part in np.array_split(nodes, 1 + len(nodes) // 20_000):
        unit = problem.forward(np.column_stack([part, np.ones(len(part))]), problem.finest)
        low, high = ((data - tolerance) / unit).max(axis=1), ((data + tolerance) / unit).min(axis=1)
        allowed.append(np.column_stack([part, (low + high) / 2, (high - low) / 2])[low < high])
    rows = np.concatenate(allowed)
    places, weights = special.roots_legendre(LEGENDRE_NODES)
    x = rows[:, :-1].repeat(LEGENDRE_NODES, axis=0)
    x[:, -1] += np.outer(rows[:, -1], places).ravel()
    log_weights = np.log(np.outer(rows[:, -1], weights)).ravel() + log_cell + log_prior(problem, x)
    return mixed(problem, log_weights - len(data) * np.log(2 * tolerance), x, 0)


def hidden_compartment() -> Case:
    """A tracer leaves from both plasma and tissue, but only plasma is sampled: a curved ridge.

    The parameters are the rates out of plasma, into tissue, back, and out of tissue. The data fix
    each compartment's total rate, and the product of the two exchanges.
    """
    hours = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 10, 12])

    def forward(x: Array, level: int) -> Array:
        cleared, into, back, lost = x.T[..., None]
        plasma, tissue, step = cleared + into, back + lost, 0.125 / 2**level
        gap = np.sqrt((plasma - tissue) ** 2 + 4 * into * back)
        share = (1 + (plasma - tissue) / gap) / 2
        fast, slow = (  # backward Euler
            (1 + (plasma + tissue + sign * gap) / 2 * step) ** (-hours / step) for sign in (1, -1)
        )
        return np.log(share * fast + (1 - share) * slow)

    def chart(identified: Array, free: Array) -> tuple[Array, Array]:
        plasma, tissue, product = np.exp(identified)
        share, span = special.expit(free[:, 0]), plasma - product / tissue
        into = product / tissue + span * share
        x = np.stack([plasma - into, into, product / into, tissue - product / into], 1)
        return x, identified.sum() + np.log(span * share * (1 - share) / into)

    data = noisy(forward(np.array([[0.7, 0.9, 0.35, 0.15]]), 3), 0.01, seed=201)
    prior = [stats.lognorm(1.3, scale=median) for median in (0.2, 1, 0.4, 0.05)]
    problem = model(forward, data, 0.01, prior=prior, levels=4, cost=[1, 2, 4, 8])
    return along_ridge(problem, chart, list(np.log([1.6, 0.5, 0.315])), (-12, 12, 80))


def plate_counts() -> Case:
    """Logistic growth of a culture, from overdispersed colony counts: a curved sheet.

    The parameters are the rates of division and death, crowding, the inoculum and the share of
    cells that form colonies. The data fix the net rate, and the first and the last count.
    """

    def forward(x: Array, level: int) -> Array:
        division, death, crowding, cells, efficiency = x.T
        step, seen = 0.25 / 2**level, []
        growth, braking = np.exp((division - death) * step), crowding * step
        for _ in range(16):
            for _ in range(4 * 2**level):  # growth and crowding in turn
                cells = growth * cells / (1 + braking * cells)
            seen.append(efficiency * cells)
        return np.stack(seen, 1)

    def chart(identified: Array, free: Array) -> tuple[Array, Array]:
        net, braking, first = np.exp(identified)
        death, share = np.exp(free[:, 0]), special.expit(free[:, 1])
        x = np.stack([net + death, death, braking * share, first / share, share], 1)
        return x, identified.sum() + np.log(death * share * (1 - share))

    size = 400  # of the negative binomial: pipetting adds 5% to the Poisson noise
    expected = forward(np.array([[1.1, 0.4, 1e-4, 150, 0.4]]), 2)[0]
    counts = np.random.default_rng(202).negative_binomial(size, size / (size + expected), (3, 16))

    def likelihood(x: Array, outputs: Array) -> Array:
        chances = size / (size + outputs[:, None] + 0.01)  # with a background of stray colonies
        return stats.nbinom.logpmf(counts, size, chances).sum(axis=(1, 2))

    spreads = (0.7, 1.0), (1.2, 0.3), (1.5, 2e-4), (1.2, 100)
    problem = tw.Problem(
        prior=[*(stats.lognorm(s, scale=median) for s, median in spreads), stats.beta(2, 2)],
        forward=forward,
        levels=3,
        cost=[1, 2, 4],
        likelihood=likelihood,
        vectorized=True,
    )
    return along_ridge(problem, chart, list(np.log([0.7, 2.5e-4, 60])), (-9, 4, 40), (-7, 9, 40))


def angstrom_bar() -> Case:
    """A heat wave along a rod fixes its diffusivity and its rate of loss: a sheet of 4 dimensions.

    The parameters are conductivity, density, specific heat, convection, emissivity and diameter.
    """
    places, frequency, radiation = np.array([0.02, 0.04, 0.06]), 2 * np.pi / 600, 12.0

    def forward(x: Array, level: int) -> Array:
        conductivity, density, heat, convection, emissivity, diameter = x.T[..., None]
        loss, h = 4 * (convection + radiation * emissivity) / diameter, 0.02 / 2**level
        wave = np.sqrt((loss + 1j * frequency * density * heat) / conductivity)
        decay = 2 / h * np.arcsinh(wave * h / 2) * places  # of central differences
        return np.hstack([decay.real, decay.imag])  # the log attenuation, and the phase lag

    def chart(identified: Array, free: Array) -> tuple[Array, Array]:
        diffusivity, rate = np.exp(identified)
        (density, convection, diameter), emissivity = np.exp(free.T[:3]), special.expit(free[:, 3])
        capacity = 4 * (convection + radiation * emissivity) / diameter / rate
        x = np.stack(
            [diffusivity * capacity, density, capacity / density, convection, emissivity, diameter],
            1,
        )
        return x, np.log(x.prod(axis=1) * (1 - emissivity))

    data = noisy(forward(np.array([[25, 5000, 600, 9, 0.5, 0.005]]), 2), 0.004, seed=203)
    spreads = (1.2, 40), (0.6, 4500), (0.6, 600), (0.9, 8)
    prior = [stats.lognorm(s, scale=median) for s, median in spreads]
    prior += [stats.beta(2, 2), stats.lognorm(0.03, scale=0.005)]
    problem = model(forward, data, 0.004, prior=prior, cost=[1, 2, 4])
    axes = (5.2, 11.8, 16), (-3.2, 6.2, 22), (-5.46, -5.14, 9), (-7, 7, 16)
    return along_ridge(problem, chart, list(np.log([8.3e-6, 4e-3])), *axes)


def tumour_cohort() -> Case:
    """Gompertz growth in 24 mice, whose log rates have an unknown mean and spread."""
    mice, sd, days = 24, 0.25, np.array([4.0, 8, 14, 22])

    def log_volumes(log_rates: Array, level: int) -> Array:
        step = 2 / 2**level  # of backward Euler
        return -4 * np.expm1(-np.logaddexp(0, log_rates + np.log(step))[..., None] * days / step)

    def forward(x: Array, level: int) -> Array:
        return log_volumes(x[:, :1] + x[:, 1:2] * x[:, 2:], level).reshape(len(x), -1)

    true = np.r_[-2.6, 0.3, np.random.default_rng(204).normal(size=mice)][None]
    data = noisy(forward(true, 3), sd, seed=205)
    prior = [stats.norm(-2.3, 1), stats.halfcauchy(scale=0.5), *[NORMAL] * mice]
    problem = model(forward, data, sd, prior=prior, levels=4, cost=[1, 2, 4, 8])
    # Given the mean and the spread, each mouse is an integral over its own log rate.
    nodes, log_step = grid((-5, -0.5, 225))
    rates = nodes[:, 0]
    fits = stats.norm.pdf(data.reshape(mice, 4), log_volumes(rates, 3)[:, None], sd).prod(axis=2)
    given, log_cell = grid((-3.3, -1.9, 70), (0.05, 1.2, 92))
    z = (rates - given[:, :1]) / given[:, 1:]
    density = stats.norm.pdf(z) / given[:, 1:]
    mass, first, second = (density * z**power @ fits for power in range(3))
    log_weights = (np.log(mass) + log_step).sum(axis=1) + log_cell
    log_weights += prior[0].logpdf(given[:, 0]) + prior[1].logpdf(given[:, 1])
    variances = np.hstack([np.zeros_like(given), second / mass - (first / mass) ** 2])
    return mixed(problem, log_weights, np.hstack([given, first / mass]), variances)


def methane_budget() -> Case:
    """A box model whose emissions are a smooth trend plus yearly anomalies, each of unknown size.

    The data barely tell the anomalies from none. Wanted: both sizes, and three years' emissions.
    """
    years, knots, lifetime = np.arange(36), np.arange(0, 36, 3), 9.0
    ramps = np.maximum(years + 1 - knots[:, None], 0) / 3  # an integrated random walk

    def matrix(level: int) -> Array:
        steps, lags = 2**level, years - years[:, None]
        kept = (1 + 1 / (lifetime * steps)) ** -steps  # in a year, by backward Euler
        return np.where(lags >= 0, lifetime * (1 - kept) * kept**lags, 0)

    def emissions(x: Array) -> Array:
        return x[:, :1] * x[:, 2:14] @ ramps + x[:, 1:2] * x[:, 14:]

    matrices = [matrix(level) for level in range(3)]
    true = np.r_[1.5, 1, np.random.default_rng(206).normal(size=48)][None]
    data = noisy(emissions(true) @ matrices[-1], 1.5, seed=207)
    problem = model(
        lambda x, level: emissions(x) @ matrices[level],
        data,
        1.5,
        prior=[stats.expon(scale=2), stats.expon(scale=3), *[NORMAL] * 48],
        cost=[1, 2, 4],
        quantity=lambda x, outputs: np.hstack([x[:, :2], emissions(x)[:, [5, 20, 35]]]),
    )
    return mixed(problem, *conditioned(problem, data, 1.5, (0.2, 15, 24), (1e-5, 10, 70)))


def clay_settlement() -> Case:
    """Terzaghi's consolidation, read to the nearest millimetre before it is over.

    The parameters are the coefficient of consolidation and the final settlement.
    """
    months = np.array([1.0, 2, 3, 4, 6, 8, 10, 12])

    def forward(x: Array, level: int) -> Array:  # finite volumes, solved by their eigenvectors
        cells = 4 * 2**level
        rates = (2 * cells * np.sin(np.pi * (np.arange(cells) + 0.5) / (2 * cells))) ** 2
        pressure = np.exp(-x[:, :1, None] * months[:, None] * rates) @ (2 / rates)
        return x[:, 1:] * (1 - pressure)

    data = np.round(forward(np.array([[0.037, 63]]), 2)[0])
    problem = tw.Problem(
        prior=[stats.lognorm(0.8, scale=0.05), stats.gamma(6, scale=10)],
        forward=forward,
        levels=3,
        cost=[1, 2, 4],
        likelihood=within(data, 0.5),
        vectorized=True,
    )
    return by_intervals(problem, data, 0.5, (0.001, 0.1, 40_000))


def thin_film() -> Case:
    """Light through a film at three wavelengths, to a tolerance. Several fringe orders fit.

    The parameters are the thickness in micrometres, the refractive index and the lamp's gain.
    """
    waves, tolerance = 2 * np.pi / np.array([0.532, 0.594, 0.633]), 0.04

    def forward(x: Array, level: int) -> Array:
        thickness, index, gain = x.T[..., None]
        steps = 128 * 2**level  # of the trapezoidal rule, on the Helmholtz equation
        phase = 2 * steps * np.arctan(waves * index * thickness / (2 * steps))
        return gain / (1 + ((index - 1 / index) / 2 * np.sin(phase)) ** 2)

    errors = np.random.default_rng(208).uniform(-tolerance, tolerance, 3)
    data = forward(np.array([[1.1, 1.9, 1.0]]), 2)[0] + errors
    problem = tw.Problem(
        prior=[stats.uniform(0.2, 2.8), stats.uniform(1.4, 1), stats.norm(1, 0.1)],
        forward=forward,
        levels=3,
        cost=[1, 2, 4],
        likelihood=within(data, tolerance),
        vectorized=True,
    )
    return by_intervals(problem, data, tolerance, (0.2, 3, 5600), (1.4, 2.4, 500))


def backwater_curve() -> Case:
    """A river's discharge and Manning's roughness in 8 reaches, from 16 depths above a weir."""
    slope, reach = 4e-4, 1000.0

    def forward(x: Array, level: int) -> Array:
        depth, seen = np.full((1, len(x)), 3.0), []
        for friction in (x[:, :1] * x[:, 1:]).T ** 2:

            def rate(h: Array, friction: Array = friction) -> Array:  # upstream, without inertia
                return friction / (h**3 * np.cbrt(h)) - slope

            seen.append(heun(rate, depth, reach / 2, 2, 2**level)[0])
            depth = seen[-1][None, :, -1]
        return np.hstack(seen)

    true = np.r_[2.1, 0.033 * np.exp(0.25 * np.random.default_rng(209).normal(size=8))]
    data = noisy(forward(true[None], 2), 0.01, seed=210)
    prior = [stats.lognorm(0.08, scale=2), *[stats.lognorm(0.3, scale=0.033)] * 8]
    problem = model(forward, data, 0.01, prior=prior, cost=[1, 2, 4])
    return by_importance(problem, list(true), points=2**15)


CASES = by_name(
    hidden_compartment,
    plate_counts,
    angstrom_bar,
    tumour_cohort,
    methane_budget,
    clay_settlement,
    thin_film,
    backwater_curve,
)
