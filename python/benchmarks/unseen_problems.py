"""Problems with known answers, written without sight of the default method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from hard_problems import NORMAL, model
from known_answers import Case, by_name, by_quadrature, linear_gaussian
from sampled_answers import by_importance, by_newton_map
from scipy import special, stats

import tiltwise as tw
from tiltwise.checks import Array


def heun(rate: Callable[[Array], Array], state: Array, gap: float, times: int, steps: int) -> Array:
    """States (variables, n) at gap, 2 gap, ..., as an array (variables, n, times)."""
    seen, step = [], gap / steps
    for _ in range(times):
        for _ in range(steps):
            slope = rate(state)
            state = state + step / 2 * (slope + rate(state + step * slope))
        seen.append(state)
    return np.stack(seen, axis=-1)


def noisy(outputs: Array, sd: float, seed: int) -> Array:
    return outputs[0] + sd * np.random.default_rng(seed).standard_normal(outputs.shape[1])


def epidemic() -> Case:
    """An SIR model and Poisson counts of reported cases. Wanted: R₀ and the share infected."""

    def forward(x: Array, level: int) -> Array:
        def rate(s: Array) -> Array:  # of log S and log I
            return np.stack([-x[:, 0] * np.exp(s[1]), x[:, 0] * np.exp(s[0]) - x[:, 1]])

        start = np.stack([np.zeros(len(x)), np.log(x[:, 2])])
        susceptible = np.exp(heun(rate, start, 3, 14, 2**level)[0])
        return -np.diff(susceptible, prepend=1)

    def expected(x: Array, outputs: Array) -> Array:
        return 0.5 + 5000 * x[:, 3:] * outputs

    true = np.array([[0.55, 0.22, 1e-3, 0.3]])
    counts = np.random.default_rng(1).poisson(expected(true, forward(true, 3))[0])
    problem = tw.Problem(
        prior=[
            stats.lognorm(0.5, scale=0.5),
            stats.gamma(8, scale=0.025),
            stats.loguniform(1e-5, 1e-2),
            stats.beta(3, 5),
        ],
        forward=forward,
        levels=4,
        cost=[1, 2, 4, 8],
        likelihood=lambda x, outputs: stats.poisson.logpmf(counts, expected(x, outputs)).sum(1),
        quantity=lambda x, outputs: np.stack([x[:, 0] / x[:, 1], outputs.sum(1)], 1),
        vectorized=True,
    )
    return by_importance(problem, [0.55, 0.22, 1e-3, 0.3])


def drug_absorption() -> Case:
    """Absorption and elimination rates can swap, with another volume: two unequal modes."""
    hours = np.array([0.5, 1, 2, 3, 4, 6, 8, 12, 18, 24])

    def forward(x: Array, level: int) -> Array:
        absorb, clear, volume, step = x[:, :1], x[:, 1:2], x[:, 2:], 0.5 / 2**level
        slow, fast = np.minimum(absorb, clear), np.maximum(absorb, clear) * (1 + 1e-9)
        tail, head = ((1 + k * step) ** (-hours / step) for k in (slow, fast))  # backward Euler
        return np.log(100 * absorb / volume * (tail - head) / (fast - slow))

    prior = [stats.lognorm(1, scale=0.6), stats.lognorm(1, scale=0.25), stats.lognorm(1, scale=12)]
    data = noisy(forward(np.array([[1.1, 0.15, 20]]), 4), 0.08, seed=2)
    problem = model(forward, data, 0.08, prior=prior, levels=5, cost=2.0 ** np.arange(5))
    return by_importance(problem, [1.1, 0.15, 20], [0.15, 1.1, 2.7])


def predator_prey() -> Case:
    """Lotka–Volterra over two cycles, with Student t noise and two gross outliers."""

    def forward(x: Array, level: int) -> Array:
        def rate(s: Array) -> Array:  # of the logarithms
            prey, predators = np.exp(np.minimum(s, 12))
            return np.stack([x[:, 0] - x[:, 1] * predators, x[:, 3] * prey - x[:, 2]])

        return np.hstack(list(heun(rate, np.log(x[:, 4:].T), 1.25, 16, 2 * 2**level)))

    true = [0.55, 0.028, 0.8, 0.024, 33, 6]
    data = noisy(forward(np.array([true]), 2), 0.2, seed=3)
    data[[5, 22]] += [2, -1.5]
    problem = tw.Problem(
        prior=[stats.lognorm(0.5, scale=median) for median in (0.7, 0.04, 0.7, 0.04, 20, 10)],
        forward=forward,
        levels=3,
        cost=[1, 2, 4],
        likelihood=lambda x, outputs: stats.t.logpdf(data, 4, outputs, 0.2).sum(axis=1),
        vectorized=True,
    )
    return by_importance(problem, true)


def pollution_source() -> Case:
    """Diffusion from a point in a square, by cosine series. Sensors near one line mirror it."""
    sensors = np.array([[0.1, 0.5], [0.35, 0.503], [0.65, 0.498], [0.9, 0.5]])

    def spread(source: Array, at: Array, time: float, waves: Array) -> Array:
        decay = np.where(waves > 0, 2, 1) * np.exp(-(waves**2) * time)
        return np.cos(source * waves) * decay @ np.cos(np.outer(waves, at))

    def forward(x: Array, level: int) -> Array:
        waves = np.pi * np.arange(3 * 2**level)
        seen = [
            spread(x[:, :1], sensors[:, 0], t, waves) * spread(x[:, 1:2], sensors[:, 1], t, waves)
            for t in (0.01, 0.03, 0.1)
        ]
        return x[:, 2:] * np.hstack(seen)

    data = noisy(forward(np.array([[0.42, 0.72, 1.5]]), 3), 0.08, seed=4)
    prior = [stats.uniform(), stats.uniform(), stats.gamma(2)]
    problem = model(forward, data, 0.08, prior=prior, levels=4)
    return by_importance(problem, [0.42, 0.72, 1.5], [0.42, 0.28, 1.5])


def tracer_below_detection() -> Case:
    """Upwind advection, whose numerical dispersion mimics the real one, and censored readings."""
    times, limit, sd = np.linspace(0.3, 2.4, 15), 0.15, 0.05

    def forward(x: Array, level: int) -> Array:
        h, waves = 0.125 / 2**level, np.pi / 3 * np.arange(1, 25)
        shift = np.exp(-1j * waves * h)
        rates = x[:, :1] * (shift - 1) / h + x[:, 1:2] * (2 * shift.real - 2) / h**2
        modes = np.exp(1j * waves - (0.1 * waves) ** 2 / 2 + rates * times[0])
        advance, seen = np.exp(rates * (times[1] - times[0])), []
        for _ in times:
            seen.append((1 + 2 * modes.real.sum(axis=1)) / 6)
            modes = modes * advance
        return x[:, 2:] * np.stack(seen, 1)

    data = noisy(forward(np.array([[0.9, 0.02, 1.0]]), 5), sd, seed=5)

    def likelihood(x: Array, outputs: Array) -> Array:
        unseen, seen = stats.norm.logcdf(limit, outputs, sd), stats.norm.logpdf(data, outputs, sd)
        return np.where(data < limit, unseen, seen).sum(axis=1)

    prior = [stats.uniform(0.3, 1.7), stats.loguniform(1e-3, 0.3), stats.truncnorm(-2, 4, 1, 0.5)]
    problem = tw.Problem(
        prior=prior, forward=forward, levels=6, likelihood=likelihood, vectorized=True
    )
    return by_importance(problem, [0.9, 0.02, 1.0])


def arrhenius() -> Case:
    """A second-order reaction over a narrow range of temperatures: a long ridge in A and E."""
    kelvin = np.array([348.0, 350, 352])

    def forward(x: Array, level: int) -> Array:
        rate, left = x[:, :1] * np.exp(-x[:, 1:] / (8.314 * kelvin)) / 2**level, np.ones(1)
        for _ in range(2**level):  # backward Euler
            left = 2 * left / (1 + np.sqrt(1 + 4 * rate * left))
        return left

    data = noisy(forward(np.array([[1e9, 6e4]]), 4), 0.015, seed=6)
    prior = [stats.loguniform(1e5, 1e13), stats.norm(7e4, 1.5e4)]
    problem = model(
        forward,
        data,
        0.015,
        prior=prior,
        levels=5,
        cost=2.0 ** np.arange(5),
        quantity=lambda x, outputs: np.stack([np.log(x[:, 0]), x[:, 1]], 1),
    )
    logarithmic = replace(
        problem,
        prior=[stats.uniform(np.log(1e5), np.log(1e8)), prior[1]],
        forward=lambda x, level: forward(np.stack([np.exp(x[:, 0]), x[:, 1]], 1), level),
        quantity=None,
    )
    answer = by_quadrature(logarithmic, (np.log(1e5), np.log(1e13), 800), (3e4, 9e4, 1000))
    return replace(answer, problem=problem)


def layered_wall() -> Case:
    """Heat through two layers. Their interface snaps to the mesh, so every level is a staircase."""
    depths = np.arange(1, 6) / 6

    def forward(x: Array, level: int) -> Array:
        cells = 6 * 2**level
        inner = np.minimum(depths, np.round(x[:, :1] * cells) / cells)
        return inner + (depths - inner) / x[:, 1:]

    data = noisy(forward(np.array([[0.44, 0.4]]), 4), 0.02, seed=7)
    prior = [stats.beta(2, 2), stats.lognorm(1)]
    problem = model(forward, data, 0.02, prior=prior, levels=5, cost=2.0 ** np.arange(5))
    return by_quadrature(problem, (0.25, 0.625, 720), (0.25, 0.6, 300))


def unknown_roughness() -> Case:
    """The backward heat equation with a prior of unknown scale: a funnel in 21 parameters."""
    waves, sd = np.pi * np.arange(1, 21), 0.03
    sines = np.sin(np.outer(np.arange(1, 13) / 13, waves)) * np.pi / waves

    def matrix(level: int) -> Array:
        h = 1 / (24 * 2**level)
        return sines * np.exp(-0.004 * (2 / h * np.sin(waves * h / 2)) ** 2)

    def forward(x: Array, level: int) -> Array:
        return x[:, :1] * x[:, 1:] @ matrix(level).T

    data = noisy(forward(np.r_[0.5, np.random.default_rng(8).normal(size=20)][None], 2), sd, seed=9)
    problem = model(
        forward,
        data,
        sd,
        prior=[stats.halfnorm(), *[NORMAL] * 20],
        quantity=lambda x, outputs: np.column_stack([x[:, 0], x[:, :1] * x[:, 1:]]),
    )
    # Given the scale, the problem is linear and Gaussian.
    scales = np.arange(0.005, 5, 0.01)
    given = [linear_gaussian(lambda _, s=s: s * matrix(2), data, sd, 1) for s in scales]  # type: ignore[misc]
    log_weights = [case.log_evidence for case in given] + stats.halfnorm.logpdf(scales)
    means = scales[:, None] * [np.r_[1, case.mean] for case in given]
    sds = scales[:, None] * [np.r_[0, case.sd] for case in given]
    weights = special.softmax(log_weights)
    spread = np.sqrt(weights @ (sds**2 + (means - weights @ means) ** 2))
    return Case(problem, weights @ means, spread, special.logsumexp(log_weights, b=0.01))


def travel_times() -> Case:
    """Straight-ray tomography on 8 × 8 cells, with a correlated prior and correlated noise."""
    rng = np.random.default_rng(10)
    centres = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8
    covariance = 0.04 * np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2) / 0.3)
    left, right = rng.uniform(size=(2, 40, 1))

    def rays(level: int) -> Array:
        along = (np.arange(4 * 2**level) + 0.5) / (4 * 2**level)
        cells = 8 * (8 * along).astype(int) + (8 * (left + (right - left) * along)).astype(int)
        return (cells[..., None] == np.arange(64)).mean(axis=1) * np.hypot(1, right - left)

    matrices, prior = [rays(level) for level in range(5)], stats.multivariate_normal
    noise = 0.01**2 * (np.eye(40) + 0.5)
    slowness = 2 + np.linalg.cholesky(covariance) @ rng.normal(size=64)
    data = matrices[-1] @ slowness + np.linalg.cholesky(noise) @ rng.normal(size=40)
    problem = tw.Problem(
        prior=prior(np.full(64, 2), covariance),
        forward=lambda x, level: x @ matrices[level].T,
        levels=5,
        cost=2.0 ** np.arange(5),
        likelihood=tw.Gaussian(data, cov=noise),
        vectorized=True,
    )
    cross = matrices[-1] @ covariance
    marginal = prior(2 * matrices[-1].sum(axis=1), cross @ matrices[-1].T + noise)
    gain = np.linalg.solve(marginal.cov, cross).T
    mean, sd = 2 + gain @ (data - marginal.mean), np.sqrt(np.diag(covariance - gain @ cross))
    return Case(problem, mean, sd, marginal.logpdf(data))


def with_fresh_data(problem: tw.Problem, levels: int, seed: int, quieter: int = 1) -> tw.Problem:
    """A benchmark cut to its first levels, with data from a new draw of its prior."""
    assert isinstance(problem.likelihood, tw.Gaussian)
    rng, sd = np.random.default_rng(seed), np.asarray(problem.likelihood.sd).item() / quieter
    true = np.array([[marginal.rvs(random_state=rng) for marginal in problem.prior]])
    likelihood = tw.Gaussian(noisy(problem.forward(true, levels - 1), sd, seed + 1), sd=sd)
    return replace(problem, levels=levels, cost=problem.costs[:levels], likelihood=likelihood)


def elliptic_fresh() -> Case:
    return by_newton_map(with_fresh_data(tw.problems.elliptic(), 10, seed=20))


def elliptic_quiet() -> Case:
    return by_newton_map(with_fresh_data(tw.problems.elliptic(), 10, seed=22, quieter=5))


def darcy_fresh() -> Case:
    return by_importance(with_fresh_data(tw.problems.darcy(), 4, seed=24), [0] * 25)


def darcy_quiet() -> Case:
    problem = with_fresh_data(tw.problems.darcy(), 3, seed=26, quieter=5)
    return by_importance(problem, [0] * 25, points=2**15)


def navier_stokes_fresh() -> Case:
    problem = with_fresh_data(tw.problems.navier_stokes(), 3, seed=28)
    return by_importance(problem, [0] * 36, points=2**12)


CASES = by_name(
    epidemic,
    drug_absorption,
    pollution_source,
    unknown_roughness,
    predator_prey,
    tracer_below_detection,
    arrhenius,
    layered_wall,
    travel_times,
    elliptic_fresh,
    elliptic_quiet,
    darcy_fresh,
    darcy_quiet,
    navier_stokes_fresh,
)
