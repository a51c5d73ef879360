"""Problems with known answers, each hard in its own way. The default method was tuned on these."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from known_answers import Case, by_name, by_quadrature, embedded, linear_gaussian
from scipy import stats

import tiltwise as tw
from tiltwise.checks import Array

NORMAL = stats.norm()


def model(
    forward: Callable[[Array, int], Array], data: Any, sd: Any, dimension: int = 2, **changes: Any
) -> tw.Problem:
    settings: dict[str, Any] = {
        "prior": [NORMAL] * dimension,
        "levels": 3,
        "likelihood": tw.Gaussian(data, sd=sd),
    }
    return tw.Problem(forward=forward, vectorized=True, **(settings | changes))


def random_linear(dimension: int, outputs: int, sd: float, levels: int = 4, seed: int = 0) -> Case:
    rng = np.random.default_rng(seed)
    limit, error = rng.standard_normal((2, outputs, dimension)) / np.sqrt(dimension)
    data = limit @ rng.standard_normal(dimension) + sd * rng.standard_normal(outputs)
    return linear_gaussian(lambda level: limit + 0.3 * error / 4**level, data, sd, levels)


def linear() -> Case:
    return random_linear(5, 8, 0.05)


def single_level() -> Case:
    return random_linear(10, 6, 0.1, levels=1)


def one_parameter() -> Case:
    problem = model(lambda x, level: np.exp(x * (1 + 0.3 / 4**level)), [2.0], 0.3, dimension=1)
    return by_quadrature(problem, (-8, 3, 20_000))


def five_hundred_parameters() -> Case:
    return random_linear(500, 30, 0.05)


def all_informed() -> Case:
    return random_linear(100, 150, 0.05)


def two_modes() -> Case:
    def forward(x: Array, level: int) -> Array:
        return np.stack([(x[:, 0] - 0.35) ** 2 * (1 + 0.2 / 4**level), x[:, 1] + x[:, 0] / 2], 1)

    return by_quadrature(model(forward, [2.5, -0.3], 0.05), (-2, 2.5, 2000), (-2, 1, 500))


def two_modes_in_twenty() -> Case:
    return embedded(two_modes(), 1, 20, seed=1)


def coarse_hides_a_mode() -> Case:
    def forward(x: Array, level: int) -> Array:
        error = [1.0, 0.25, 0.0][level] * (x[:, 0] > 0)
        return np.stack([x[:, 0] ** 2, x[:, 1] / 10 + 2 * error * x[:, 0]], 1)

    return by_quadrature(model(forward, [1.5, 0.05], 0.05), (-2, 2, 2000), (-4, 4, 200))


def late_narrow_mode() -> Case:
    """Heavy-tailed noise favours a near miss until tempering is almost over."""

    def likelihood(x: Array, outputs: Array) -> Array:
        return -2 * np.log1p(((outputs - 0.6) / 0.02) ** 2).sum(axis=1)

    problem = model(
        lambda x, level: x - np.sin(3 * x) + 0.02 * (1 - level),
        [0],
        1,
        levels=2,
        prior=[stats.expon(-1)] * 2,
        likelihood=likelihood,
    )
    return by_quadrature(problem, (-1, 2, 2000), (-1, 2, 2000))


def mode_in_the_tail() -> Case:
    """One of many peaks lies far out, where corrections learnt elsewhere make it look low."""
    waves, phases = (
        np.array([[0.99, -1.46, 0.8], [-0.76, -1.62, -0.29]]),
        np.array([-0.31, -0.97, -0.55]),
    )
    ripples = np.array([[-0.61, -0.27, -1.5], [-0.98, 0.45, 1.19]])

    def forward(x: Array, level: int) -> Array:
        error = 0.45 * (3.0**-level - 3.0**-3) * np.cos(x @ ripples + phases)
        return np.where(x[:, :1] > 2.41, np.nan, np.sin(x @ waves + phases) + error)

    problem = model(forward, [0.76, -0.68, 0.76], 0.08, levels=4, on_failure="reject")
    return by_quadrature(problem, (-6, 2.41, 1500), (-6, 6, 1500))


def thin_ridge() -> Case:
    def forward(x: Array, level: int) -> Array:
        return x[:, 1:] - (1 + 0.1 / 4**level) * x[:, :1] ** 2

    return by_quadrature(model(forward, [-1.0], 0.02), (-3, 3, 3000), (-1.3, 6, 1500))


def wavy_ridge() -> Case:
    def forward(x: Array, level: int) -> Array:
        return x[:, 1:] - (1 + 0.1 / 4**level) * np.abs(np.sin(2 * x[:, :1]))

    return by_quadrature(model(forward, [0.0], 0.03), (-5, 5, 3000), (-0.3, 1.3, 400))


def ridge_across_a_box() -> Case:
    """Only a ratio is measured, so the ridge runs to both ends of a uniform prior."""

    def forward(x: Array, level: int) -> Array:
        return x[:, 1:] / x[:, :1] * (1 + 0.05 / 4**level)

    problem = model(
        forward, [0.02], 2e-4, prior=[stats.lognorm(1, scale=50), stats.uniform(0.5, 1)]
    )
    return by_quadrature(problem, (22, 80, 2000), (0.5, 1.5, 1000))


def bent(level_error: float = 0.2) -> Case:
    def forward(x: Array, level: int) -> Array:
        return np.exp(x[:, :1] / 2) * (1 + level_error / 4**level) + np.sin(x[:, 1:])

    return by_quadrature(model(forward, [1.8], 0.15), (-6, 4, 600), (-6, 6, 600))


def bent_in_thirty() -> Case:
    return embedded(bent(), 4, 30, seed=2)


def bent_in_five_hundred() -> Case:
    return embedded(bent(), 2, 500, seed=3)


def far_tail() -> Case:
    def forward(x: Array, level: int) -> Array:
        return x + 0.1 * np.sin(x[:, ::-1]) + 0.5 / 4**level

    return by_quadrature(model(forward, [12.0, -7.0], 0.1), (10, 14, 400), (-9, -5, 400))


def unknown_noise() -> Case:
    times = np.linspace(0.2, 3, 15)
    data = np.exp(-0.8 * times) + 0.03 * np.random.default_rng(0).standard_normal(15)

    def forward(x: Array, level: int) -> Array:
        steps = 4 * 2**level
        return (1 + x[:, :1] * times / steps) ** -steps

    problem = tw.Problem(
        prior=[stats.lognorm(1), stats.halfcauchy(scale=0.5)],
        forward=forward,
        levels=4,
        likelihood=lambda x, outputs: stats.norm.logpdf(data, outputs, x[:, 1:]).sum(axis=1),
        vectorized=True,
    )
    return by_quadrature(problem, (0.5, 1.3, 400), (0, 0.3, 600))


def pendulum() -> Case:
    """A nonlinear ODE seen over several swings: each wrong frequency is a local optimum."""

    def forward(x: Array, level: int) -> Array:
        substeps, seen = 4 * 2**level, []
        step, angle, speed = 0.5 / substeps, x[:, 1], np.zeros(len(x))
        for index in range(16 * substeps):
            speed = speed - step * x[:, 0] ** 2 * np.sin(angle + step / 2 * speed)
            angle = angle + step * speed
            if (index + 1) % substeps == 0:
                seen.append(angle)
        return np.stack(seen, 1)

    data = forward(np.array([[3.1, 1.0]]), 2)[0] + 0.1 * np.random.default_rng(1).normal(size=16)
    problem = model(forward, data, 0.1, prior=[stats.uniform(0.5, 5), stats.uniform(0.2, 1.6)])
    return by_quadrature(replace(problem, cost=[1, 2, 4]), (2.9, 3.3, 150), (0.7, 1.3, 150))


def heavy_tailed_quantity() -> Case:
    problem = model(
        lambda x, level: x[:, :1] + 0.2 / 4**level,
        [0.5],
        0.2,
        quantity=lambda x, outputs: np.exp(1.3 * x[:, 1] + x[:, 0]),
    )
    return by_quadrature(problem, (-1, 2, 200), (-8, 10, 600))


def misleading_coarse() -> Case:
    def forward(x: Array, level: int) -> Array:
        return np.sin(5 * x[:, ::-1]) - x if level == 0 else x + x**3 / 10 + 0.3 / 4**level

    return by_quadrature(model(forward, [1.0, -0.5], 0.05), (0, 2, 400), (-1.5, 0.5, 400))


def blind_coarse() -> Case:
    def forward(x: Array, level: int) -> Array:
        return np.stack([x[:, 0], (level > 0) * np.sinh(x[:, 1] + 0.1 / 4**level)], 1)

    return by_quadrature(model(forward, [0.3, 2.0], 0.05), (-0.2, 0.8, 200), (1, 2, 400))


def only_finest_differs() -> Case:
    def forward(x: Array, level: int) -> Array:
        return x + (level == 3) * (0.4 + 0.3 * np.sin(2 * x[:, ::-1]))

    return by_quadrature(model(forward, [1.0, 0.0], 0.1, levels=4), (-1, 2, 400), (-2, 1, 400))


def finest_differs_in_a_corner() -> Case:
    def forward(x: Array, level: int) -> Array:
        return x[:, :1] + (level == 2) * (x[:, 1:] > 1) * 0.3

    return by_quadrature(model(forward, [0.5], 0.1), (-1, 2, 300), (-7, 7, 700))


def dear_finest_differs_in_a_corner() -> Case:
    def forward(x: Array, level: int) -> Array:
        return x + 0.1 / 4**level + (level == 4) * 0.5 * (x > 1.3)

    return by_quadrature(model(forward, [1, 0.5], 0.5, levels=5), (-3, 4, 700), (-3, 4, 700))


def coarse_rules_out_a_tail() -> Case:
    """The noise is multiplicative, and the coarse output goes negative where the fine one can't."""

    def forward(x: Array, level: int) -> Array:
        return np.exp(x) - 0.3 * (1 + np.sin(3 * x)) / 4**level

    def likelihood(x: Array, outputs: Array) -> Array:
        return np.where(outputs > 0, -((np.log(np.abs(outputs)) + 1) ** 2) / 2, -np.inf)[:, 0]

    return by_quadrature(model(forward, [0], 1, 1, likelihood=likelihood), (-8, 8, 100_000))


def coarse_blows_up() -> Case:
    def forward(x: Array, level: int) -> Array:
        return x + 0.1 / 4**level + (level == 0) * 1e200 * (x > 1.5)

    return by_quadrature(model(forward, [1.0, 0.5], 0.5), (-3, 4, 300), (-3, 4, 300))


def coarse_failures() -> Case:
    def forward(x: Array, level: int) -> Array:
        fails = (x[:, :1] > [1.0, 1.1, np.inf][level]) | ((level == 0) & (x[:, 1:] < -1.5))
        return np.where(fails, np.nan, x[:, :1] + 0.1 * x[:, 1:] + 1 / 4**level)

    return by_quadrature(model(forward, [1.1], 0.1), (-1, 3, 400), (-7, 7, 300))


def rejected_failures() -> Case:
    def forward(x: Array, level: int) -> Array:
        return np.where((level == 2) & (x[:, 1:] > 1.5), np.nan, x[:, :1] + 0.3 / 4**level)

    return by_quadrature(model(forward, [1.0], 0.1, on_failure="reject"), (0, 2, 200), (-7, 7, 700))


def pressed_on_the_edge() -> Case:
    priors = [stats.uniform(0, 1), stats.expon()]
    problem = model(lambda x, level: np.sqrt(x) + 0.1 / 4**level, [1.3, -0.1], 0.05, prior=priors)
    return by_quadrature(problem, (0.8, 1, 1000), (0, 0.05, 4000))


def bounded_noise() -> Case:
    def likelihood(x: Array, outputs: Array) -> Array:
        return stats.uniform.logpdf(outputs, [0.8, -0.2], 0.4).sum(axis=1)

    problem = model(lambda x, level: x + [0.6, 0.15, 0][level], [0, 0], 1, likelihood=likelihood)
    return by_quadrature(problem, (0.8, 1.2, 200), (-0.2, 0.2, 200))


def extreme_units() -> Case:
    priors = [stats.lognorm(1, scale=1e-12), stats.norm(5e12, 1e12)]
    problem = model(
        lambda x, level: x * (1 + 0.2 / 4**level), [2e-12, 4e12], [2e-13, 1e11], prior=priors
    )
    return by_quadrature(problem, (5e-13, 4e-12, 400), (3e12, 5e12, 400))


def unstable_over_the_prior() -> Case:
    """Euler's method gives huge but finite outputs at most of the rates that the prior allows."""
    times = np.array([1, 5, 10, 20])

    @np.errstate(over="ignore")
    def forward(x: Array, level: int) -> Array:
        steps = 10 * 2**level
        return x[:, 1:] * (1 - x[:, :1] * times / steps) ** steps

    prior = [stats.loguniform(0.01, 1e4), stats.lognorm(0.3)]
    problem = model(forward, [0.744, 0.228, 0.05, -0.011], 0.01, prior=prior, levels=4)
    return by_quadrature(problem, (0.2, 0.4, 300), (0.9, 1.1, 300))


def narrow_peak() -> Case:
    """Counts under a spectral line. Over the posterior, its wings are as small as 1e-160."""
    channels = np.linspace(-2, 2, 200)

    def forward(x: Array, level: int) -> Array:
        offsets = (channels - x[:, :1]) / (0.02 + 0.004 / 4**level)
        return 9 * np.exp(0.3 * x[:, 1:] - np.square(offsets) / 2)

    counts = np.random.default_rng(0).poisson(1 + forward(np.array([[0.7, 0]]), 2)[0])
    problem = model(
        forward, [0], 1, likelihood=lambda x, line: (counts * np.log1p(line) - line).sum(axis=1)
    )
    return by_quadrature(problem, (-5, 5, 4000), (-5, 5, 40))


def predicted_quantity() -> Case:
    """The quantity is an output that no datum measures, and its levels converge slowly."""

    def forward(x: Array, level: int) -> Array:
        return np.stack([x[:, 0], np.cos(2 * x[:, 1]) * (1 + np.exp(x[:, 1] / 2) / 2**level)], 1)

    problem = model(
        forward,
        [0],
        1,
        levels=6,
        likelihood=tw.Gaussian([0.4], sd=0.2, observed=[0]),
        quantity=lambda x, outputs: outputs[:, 1],
    )
    return by_quadrature(problem, (-1, 2, 200), (-8, 8, 600))


CASES = by_name(
    linear,
    single_level,
    one_parameter,
    five_hundred_parameters,
    all_informed,
    two_modes,
    two_modes_in_twenty,
    coarse_hides_a_mode,
    late_narrow_mode,
    mode_in_the_tail,
    thin_ridge,
    wavy_ridge,
    ridge_across_a_box,
    bent_in_thirty,
    bent_in_five_hundred,
    far_tail,
    unknown_noise,
    pendulum,
    heavy_tailed_quantity,
    misleading_coarse,
    blind_coarse,
    only_finest_differs,
    finest_differs_in_a_corner,
    dear_finest_differs_in_a_corner,
    coarse_rules_out_a_tail,
    coarse_blows_up,
    coarse_failures,
    rejected_failures,
    pressed_on_the_edge,
    bounded_noise,
    extreme_units,
    unstable_over_the_prior,
    narrow_peak,
    predicted_quantity,
)
