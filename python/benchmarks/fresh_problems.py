"""A second suite with known answers, written without sight of the default method."""

from dataclasses import replace

import numpy as np
from hard_problems import NORMAL, model
from known_answers import Case, by_name, by_quadrature
from sampled_answers import SCRAMBLES, Weighted, by_importance, cached, sobol
from scipy import special, stats
from unseen_problems import noisy, with_fresh_data

import tiltwise as tw
from tiltwise.checks import Array

WIDENING = 1.2  # of a Gaussian proposal, so that its weights have light tails

Axis = tuple[float, float, int]  # low, high, cells
Mixture = tuple[Array, Array, Array]  # each part's log evidence, and its mean and variance


def midpoints(low: float, high: float, cells: int) -> Array:
    return low + (np.arange(cells) + 0.5) * (high - low) / cells


def grid(*axes: Axis) -> tuple[Array, float]:
    """The midpoint rule's nodes, one to a row, and the logarithm of a cell's volume."""
    nodes = np.stack(np.meshgrid(*(midpoints(*axis) for axis in axes), indexing="ij"), axis=-1)
    return nodes.reshape(-1, len(axes)), sum(np.log((b - a) / cells) for a, b, cells in axes)


def conditioned(problem: tw.Problem, data: Array, sd: float | None, *axes: Axis) -> Mixture:
    """The posterior given the first parameters, on a grid that is even in their logarithms.

    The others must be standard normal, and the outputs and the quantity affine in them. The data
    measure the first outputs, with Gaussian noise whose sd is the first parameter if not given.
    """
    logs, log_cell = grid(*((np.log(low), np.log(high), cells) for low, high, cells in axes))
    given, rest = np.exp(logs), problem.dimension - len(axes)
    corners = np.eye(rest + 1, rest, -1)
    x = np.hstack([given.repeat(rest + 1, axis=0), np.tile(corners, (len(given), 1))])
    outputs = problem.forward(x, problem.finest)
    values = x if problem.quantity is None else problem.quantity(x, outputs)
    seen, values = (a.reshape(len(given), rest + 1, -1) for a in (outputs[:, : len(data)], values))
    noise = given[:, :1] if sd is None else np.full((len(given), 1), sd)
    slopes, residual = (seen[:, 1:] - seen[:, :1]) / noise[..., None], (data - seen[:, 0]) / noise
    covariance = np.linalg.inv(np.eye(rest) + slopes @ slopes.swapaxes(1, 2))
    pull = np.einsum("gkm,gm->gk", slopes, residual)
    mean, reach = np.einsum("gjk,gk->gj", covariance, pull), values[:, 1:] - values[:, :1]
    log_weights = (
        (stats.norm.logpdf(residual) - np.log(noise)).sum(axis=1)
        + ((pull * mean).sum(axis=1) + np.linalg.slogdet(covariance)[1]) / 2
        + sum(problem.prior[i].logpdf(given[:, i]) + logs[:, i] for i in range(len(axes)))
    )
    means = values[:, 0] + np.einsum("gk,gkq->gq", mean, reach)
    return log_weights + log_cell, means, (reach * (covariance @ reach)).sum(axis=1)


def mixed(problem: tw.Problem, log_weights: Array, means: Array, variances: Array | float) -> Case:
    weights = special.softmax(log_weights)
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    return Case(problem, mean, sd, special.logsumexp(log_weights))


def by_linearising(problem: tw.Problem, points: int) -> Case:
    """Importance sampling from a widened Gauss–Newton fit, for a standard normal prior.

    `by_importance` estimates a full covariance from its draws, which fails in hundreds of
    dimensions. This leaves the prior alone in the directions that the data do not see.
    """
    noise, quantity, size = problem.likelihood, problem.quantity, problem.dimension
    assert isinstance(noise, tw.Gaussian) and quantity is not None
    mode = np.zeros(size)
    for _ in range(20):
        outputs = problem.forward(mode + 1e-6 * np.eye(size + 1, size, -1), problem.finest)
        misfits = (outputs[:, : np.size(noise.data)] - noise.data) / np.asarray(noise.sd)
        slopes = (misfits[1:] - misfits[0]) / 1e-6
        axes, gains, turn = np.linalg.svd(slopes, full_matrices=False)
        mode = axes @ (gains / (1 + gains**2) * (turn @ (mode @ slopes - misfits[0])))
    widths = WIDENING / np.sqrt(1 + gains**2)

    def scramble(rng: np.random.Generator) -> Weighted:
        z = special.ndtri(sobol(size, points, rng))
        x = mode + z + (z @ axes * (widths - 1)) @ axes.T
        outputs = problem.forward(x, problem.finest)
        log_ratio = (z**2 - x**2).sum(axis=1) / 2 + np.log(widths).sum()
        return noise(x, outputs) + log_ratio, quantity(x, outputs)

    settings = points, WIDENING
    return cached(problem, settings, lambda rng: [scramble(rng) for _ in range(SCRAMBLES)])


def two_lifetimes() -> Case:
    """Fluorescence from two species, whose rates can swap. The fast one is known far less well."""
    times = 0.125 * np.arange(1, 41)

    def forward(x: Array, level: int) -> Array:
        step = 0.125 / 2**level
        left = (1 + x[:, :2, None] * step) ** (-times / step)  # backward Euler
        return np.einsum("ns,nst->nt", 1 + 0.5 * x[:, 2:], left)

    data = noisy(forward(np.array([[0.4, 3.5, 0.4, -0.6]]), 4), 0.01, seed=101)
    prior = [stats.lognorm(1, scale=0.9), stats.lognorm(0.8, scale=1.5), NORMAL, NORMAL]
    problem = model(forward, data, 0.01, prior=prior, levels=5, cost=2.0 ** np.arange(5))
    return mixed(problem, *conditioned(problem, data, 0.01, (0.3, 7, 300), (0.3, 7, 300)))


def aliased_vibration() -> Case:
    """A ringing mass filmed too slowly: three stiffnesses give the same frames."""
    times = np.arange(1.0, 13)

    def forward(x: Array, level: int) -> Array:
        stiffness, decay, start, speed = x.T[..., None]
        step, root = 1 / (32 * 2**level), np.sqrt(stiffness - decay**2 + 0j)
        rate = 2 / step * np.arctanh((1j * root - decay) * step / 2)  # the trapezoidal rule
        return ((start - 1j * (4 * speed + decay * start) / root) * np.exp(rate * times)).real

    data = noisy(forward(np.array([[20, 0.12, 1.0, 0.8]]), 3), 0.08, seed=102)
    prior = [stats.uniform(1, 89), stats.uniform(0.01, 0.49), NORMAL, NORMAL]
    problem = model(forward, data, 0.08, prior=prior, levels=4, cost=[1, 2, 4, 8])
    return mixed(problem, *conditioned(problem, data, 0.08, (1, 90, 2000), (0.01, 0.3, 60)))


def enzyme_kinetics() -> Case:
    """A progress curve fixes V = k_cat E and K = (k_off + k_cat) / k_on: a thin, curved sheet.

    The parameters are the logarithms of k_cat, k_off, E and k_on.
    """

    def forward(x: Array, level: int) -> Array:
        top, half = np.exp(x[:, 0] + x[:, 2]), np.exp(np.logaddexp(x[:, 0], x[:, 1]) - x[:, 3])
        left, seen, most = np.full(len(x), 4.0), [], top * 0.25 / 2**level
        for _ in range(16 * 2 ** (level + 1)):  # backward Euler
            excess = left - half - most
            left = (excess + np.sqrt(excess**2 + 4 * half * left)) / 2
            seen.append(left)
        return np.stack(seen[2 ** (level + 1) - 1 :: 2 ** (level + 1)], 1)

    def parameters(reduced: Array) -> Array:  # from the logarithms of V, K, k_cat and k_off
        top, half, cat, off = reduced.T
        return np.stack([cat, off, top - cat, np.logaddexp(cat, off) - half], 1)

    data = noisy(forward(parameters(np.array([[0, 0.3, 2, 2]])), 3), 0.01, seed=103)
    prior = [stats.norm(2, 1.5), stats.norm(2, 2), stats.norm(-2, 2), stats.norm(2.5, 2)]
    problem = model(forward, data, 0.01, prior=prior, levels=4, cost=[1, 2, 4, 8])
    # The change of variables has unit Jacobian, and the likelihood needs only the first two.
    reduced, log_cell = grid((-0.06, 0.08, 80), (0.14, 0.5, 50), (-5, 9, 20), (-9, 11, 25))
    x = parameters(reduced)
    log_likelihood = problem.likelihood(x[::500], forward(x[::500], 3)).repeat(500)
    log_prior = sum(marginal.logpdf(x[:, i]) for i, marginal in enumerate(prior))
    return mixed(problem, log_likelihood + log_prior + log_cell, x, 0)


def slow_sediments() -> Case:
    """Travel times down a well, where all 12 velocities are about 4 prior sd lower than thought."""
    knots = np.linspace(0, 1, 12)

    def forward(x: Array, level: int) -> Array:
        depths = midpoints(0, 1, 16 * 2**level)
        hats = np.maximum(0, 1 - 11 * np.abs(depths - knots[:, None]))
        return np.cumsum(1 / (x @ hats), axis=1)[:, 2**level - 1 :: 2**level] / len(depths)

    true = 1.6 + 0.08 * np.sin(9 * knots)
    data, prior = noisy(forward(true[None], 3), 0.002, seed=104), [stats.lognorm(0.12, scale=2.6)]
    problem = model(forward, data, 0.002, prior=prior * 12, levels=4, cost=[1, 2, 4, 8])
    return by_importance(problem, list(true))


def surface_heat_flux() -> Case:
    """24 values of a flux into a slab, from one buried thermocouple whose noise is unknown."""
    waves = np.pi * np.arange(40)
    shapes = np.where(waves > 0, 2, 1) * np.cos(0.3 * waves)

    def matrix(level: int) -> Array:
        steps = 2**level  # of backward Euler, between readings
        kept = (1 + waves**2 * 0.01 / steps) ** -np.arange(1, 72 * steps + 1)[:, None]
        warming = np.r_[0, np.cumsum(kept @ shapes) * 0.01 / steps][::steps]
        lags = np.arange(1, 73) - 3 * np.arange(25)[:, None]
        return -np.diff(warming[np.maximum(lags, 0)], axis=0)

    matrices = [matrix(level) for level in range(4)]
    data = noisy(np.random.default_rng(105).normal(size=(1, 24)) @ matrices[-1], 0.004, seed=106)
    problem = tw.Problem(
        prior=[stats.loguniform(1e-4, 1), *[NORMAL] * 24],
        forward=lambda x, level: x[:, 1:] @ matrices[level],
        levels=4,
        cost=[1, 2, 4, 8],
        likelihood=lambda x, outputs: stats.norm.logpdf(data, outputs, x[:, :1]).sum(axis=1),
        vectorized=True,
    )
    return mixed(problem, *conditioned(problem, data, None, (1e-3, 2e-2, 200)))


def gravity_survey() -> Case:
    """A buried layer's density, a Matérn field of unknown scale and correlation length."""
    waves, stations = np.pi * np.arange(30), np.linspace(0, 1, 20)

    def matrix(level: int) -> Array:
        along = midpoints(0, 1, 16 * 2**level)
        pull = 0.08 / (0.08**2 + (along[:, None] - stations) ** 2) / np.pi
        return np.cos(np.outer(waves, along)) @ pull / len(along)

    def coefficients(x: Array) -> Array:
        return 2 * x[:, :1] * np.sqrt(x[:, 1:2]) / (1 + (x[:, 1:2] * waves) ** 2) * x[:, 2:]

    matrices, places = [matrix(level) for level in range(4)], np.outer(waves, [0.2, 0.5, 0.8])
    true = np.r_[1, 0.1, np.random.default_rng(107).normal(size=30)][None]
    data = noisy(coefficients(true) @ matrices[-1], 0.02, seed=108)
    problem = model(
        lambda x, level: coefficients(x) @ matrices[level],
        data,
        0.02,
        prior=[stats.lognorm(0.7), stats.lognorm(0.7, scale=0.15), *[NORMAL] * 30],
        levels=4,
        cost=[1, 2, 4, 8],
        quantity=lambda x, outputs: np.hstack([x[:, :2], coefficients(x) @ np.cos(places)]),
    )
    return mixed(problem, *conditioned(problem, data, 0.02, (0.1, 30, 60), (0.004, 3, 60)))


def aquifer() -> Case:
    """Heads at 9 wells and a log conductivity of 500 modes. Wanted: the flow, and three values."""
    waves = np.arange(500)
    sizes = (1 + (waves / 5) ** 2) ** -0.6
    sizes *= 0.6 / np.linalg.norm(sizes)

    def modes(at: Array) -> Array:
        return sizes[:, None] * np.cos(np.pi * np.outer(waves, at))

    bases = [modes(midpoints(0, 1, 40 * 2**level)) for level in range(5)]
    places = modes(np.array([0.15, 0.5, 0.85]))

    def forward(x: Array, level: int) -> Array:
        resistance = np.exp(-x @ bases[level]).reshape(len(x), 10, -1).mean(axis=2).cumsum(axis=1)
        return np.hstack([resistance[:, :9], np.full((len(x), 1), 10)]) / resistance[:, 9:]

    true = np.random.default_rng(109).normal(size=(1, 500))
    problem = tw.Problem(
        prior=[NORMAL] * 500,
        forward=forward,
        levels=5,
        cost=2.0 ** np.arange(5),
        likelihood=tw.Gaussian(noisy(forward(true, 4)[:, :9], 0.01, 110), 0.01, observed=range(9)),
        quantity=lambda x, outputs: np.hstack([outputs[:, 9:], x @ places]),
        vectorized=True,
    )
    return by_linearising(problem, points=2**15)


def van_der_pol() -> Case:
    """A self-excited oscillator seen over a dozen cycles: every slipped one is a local optimum."""

    def forward(x: Array, level: int) -> Array:
        frequency, gain, place, speed = x.T
        step, seen = 0.125 / 2**level, []
        for _ in range(50):
            for _ in range(3 * 2**level):  # drift, damp, kick, damp, drift
                middle = place + step / 2 * speed
                growth = np.exp(step / 2 * gain * (1 - middle**2))
                speed = growth * (growth * speed - step * frequency**2 * middle)
                place = middle + step / 2 * speed
            seen.append(place)
        return np.stack(seen, 1)

    true = [4.3, 0.5, 0.9, -0.5]
    data = noisy(forward(np.array([true]), 3), 0.1, seed=111)
    prior = [stats.uniform(1, 6), stats.uniform(0.1, 1.4), stats.uniform(0.5, 2), NORMAL]
    problem = model(forward, data, 0.1, prior=prior, levels=4, cost=[1, 2, 4, 8])
    return by_importance(problem, true, points=2**14)


def half_life() -> Case:
    """A solvent decays too slowly to rule out zero, so its half-life has no third moment."""
    wells = np.array([0.25, 0.5, 1, 1.5, 2])

    def forward(x: Array, level: int) -> Array:
        rate, speed, source = x.T[..., None]
        h = 0.25 / 2**level
        return source * (1 + rate * h / speed) ** (-wells / h)  # upwind

    problem = model(
        forward,
        noisy(forward(np.array([[0.1, 1, 1]]), 3), 0.1, seed=112),
        0.1,
        prior=[stats.gamma(3, scale=0.1), stats.uniform(0.6, 0.8), stats.norm(1, 0.2)],
        levels=4,
        cost=[1, 2, 4, 8],
        quantity=lambda x, outputs: np.log(2) / x[:, 0],
    )
    return by_quadrature(problem, (0, 1, 500), (0.6, 1.4, 100), (0.5, 1.7, 30))


def overloaded_beam() -> Case:
    """The chance that a beam's midspan moment passes a limit, from four deflections."""
    waves, limit = np.pi * np.arange(1, 9), 1.65
    shapes = np.sin(np.outer(waves, [0.2, 0.4, 0.6, 0.8, 0.5]))

    def forward(x: Array, level: int) -> Array:
        h = 0.1 / 2**level
        curvature = (2 / h * np.sin(waves * h / 2)) ** 2  # of central differences
        moments = (3 * x[:, 1:] + 12 * np.eye(8)[0]) / curvature
        deflections = moments / curvature @ shapes[:, :4] / x[:, :1]
        return np.hstack([deflections, moments @ shapes[:, 4:]])

    data = noisy(forward(np.r_[1, np.full(8, 0.7)][None], 3)[:, :4], 0.002, seed=113)
    moment = tw.Problem(
        prior=[stats.lognorm(0.15), *[NORMAL] * 8],
        forward=forward,
        levels=4,
        cost=[1, 2, 4, 8],
        likelihood=tw.Gaussian(data, sd=0.002, observed=range(4)),
        quantity=lambda x, outputs: outputs[:, 4],
        vectorized=True,
    )
    log_weights, means, variances = conditioned(moment, data, 0.002, (0.35, 2.5, 1000))
    chances = stats.norm.sf(limit, means, np.sqrt(variances))[:, 0]
    problem = replace(moment, quantity=lambda x, outputs: 1.0 * (outputs[:, 4] > limit))
    return mixed(problem, log_weights, chances, chances * (1 - chances))


def cracked_rod() -> Case:
    """Nine heat inputs and a crack's resistance. The crack falls between the coarsest nodes."""

    def forward(x: Array, level: int) -> Array:
        along, waves = midpoints(0, 1, 16 * 2**level), np.pi * np.arange(1, 9)[:, None]
        crack = np.cos(np.pi / 2 * np.minimum(np.abs(along - 0.5) / 0.027, 1)) ** 2 / 0.027
        flux = 1 + 0.5 * x[:, 1:2] + x[:, 2:] @ (np.sin(waves * along) / waves)
        drops = flux * (1 + x[:, :1] * crack) / len(along)
        return drops.cumsum(axis=1)[:, 2**level - 1 :: 2**level]

    true = np.r_[0.3, 0.5, np.random.default_rng(114).normal(size=8)][None]
    data, prior = noisy(forward(true, 4), 0.01, seed=115), [stats.lognorm(1.2, scale=0.05)]
    problem = model(
        forward, data, 0.01, prior=prior + [NORMAL] * 9, levels=5, cost=2.0 ** np.arange(5)
    )
    return mixed(problem, *conditioned(problem, data, 0.01, (0.03, 2, 300)))


def earthquake() -> Case:
    """A hypocentre and origin time from 9 picks with Laplace errors, one far off. One level."""
    rng = np.random.default_rng(116)
    stations = np.column_stack([rng.uniform(-30, 30, (9, 2)), np.zeros(9)])

    def forward(x: Array, level: int) -> Array:  # the speed is 5 + 0.05 depth, so rays are arcs
        squares = ((x[:, None, :3] - stations) ** 2).sum(axis=2)
        return x[:, 3:] + np.arccosh(1 + 0.05**2 * squares / (10 * (5 + 0.05 * x[:, 2:3]))) / 0.05

    true = [14.0, -9, 9, 0.5]
    picks = forward(np.array([true]), 0)[0] + rng.laplace(0, 0.1, 9) + 1.5 * np.eye(9)[3]
    problem = tw.Problem(
        prior=[stats.norm(0, 25), stats.norm(0, 25), stats.gamma(2, scale=5), stats.norm(0, 3)],
        forward=forward,
        likelihood=lambda x, outputs: stats.laplace.logpdf(picks, outputs, 0.1).sum(axis=1),
        vectorized=True,
    )
    return by_importance(problem, true, points=2**15)


def navier_stokes_quiet() -> Case:
    problem = with_fresh_data(tw.problems.navier_stokes(), 3, seed=117, quieter=5)
    return by_importance(problem, [0] * 36, points=2**12)


CASES = by_name(
    two_lifetimes,
    aliased_vibration,
    enzyme_kinetics,
    slow_sediments,
    surface_heat_flux,
    gravity_survey,
    aquifer,
    van_der_pol,
    half_life,
    overloaded_beam,
    cracked_rod,
    earthquake,
    navier_stokes_quiet,
)
