"""Ten effects, each seen once, through noise whose level is unknown. The method was tuned on these.

The effects' own scale is mostly unknown too. Either scale can explain the data, so the posterior
has a funnel at each end. The quantity is the first few parameters, which set the scales.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from hard_problems import model
from known_answers import Case, by_name, by_quadrature
from scipy import special, stats

from tiltwise.checks import Array

DATA = np.array([-0.056, 2.131, -0.276, 0.146, -0.914, 0.292, 1.055, -0.219, 0.035, -1.34])
COUNT = len(DATA)
EVERY_OTHER = np.arange(COUNT) % 2
LAGS = np.abs(np.subtract.outer(np.arange(COUNT), np.arange(COUNT)))

OfParameters = Callable[[Array], Array]
Likelihood = Callable[[Array, Array], Array]


def scale(x: Array) -> Array:
    return np.exp(x[:, :1] - 1)


def width(x: Array, index: int | np.ndarray = 1) -> Array:
    return 0.55 * np.exp(x[:, np.atleast_1d(index)])


def half_normal(z: Array) -> Array:
    return -special.ndtri(special.ndtr(-z) / 2) + 1e-12


def normal(residuals: Array, sd: Array | float) -> Array:
    return -np.square(residuals / sd) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def correlated(residuals: Array, covariances: Array) -> Array:
    roots = np.linalg.cholesky(covariances)
    whitened = np.linalg.solve(roots, residuals[..., None])[..., 0]
    return (normal(whitened, 1) - np.log(np.einsum("...ii->...i", roots))).sum(axis=-1)


def bent(effects: Array) -> Array:
    return effects * (1 + np.square(effects) / 10)


def positive(effects: Array) -> Array:
    return np.exp(np.clip(effects, -30, 30))


def hierarchy(
    given: int,
    forward: Callable[[Array, int], Array],
    likelihood: Likelihood,
    marginal: OfParameters,
    others: int = COUNT,
    levels: int = 1,
) -> Case:
    """`marginal` is the log density of the data for the `given` parameters alone."""
    scales = model(lambda x, level: x, [0], 1, given, levels=1, likelihood=lambda x, _: marginal(x))
    problem = model(
        forward,
        [0],
        1,
        given + others,
        levels=levels,
        likelihood=likelihood,
        quantity=lambda x, outputs: x[:, :given],
    )
    return replace(
        by_quadrature(scales, *[(-5, 5, 30 if given > 2 else 60)] * given), problem=problem
    )


def averaged(log_densities: OfParameters, nodes: int) -> Array:
    """The log density of independent data, each averaged over a standard normal variable."""
    points, step = np.linspace(-6, 6, nodes, retstep=True)
    first, *others = points[:, None]
    densities = np.exp(log_densities(first) + normal(first, 1))
    for point in others:
        densities += np.exp(log_densities(point) + normal(point, 1))
    return np.log(densities * step + 1e-300).sum(axis=1)


def independent(
    noise: Likelihood,
    response: OfParameters = np.positive,
    scales: OfParameters = scale,
    given: int = 2,
) -> Case:
    """`noise` is each datum's log density."""

    def marginal(x: Array) -> Array:
        return averaged(lambda u: noise(x, response(scales(x) * u)), 401 if given > 2 else 1501)

    return hierarchy(
        given,
        lambda x, level: response(scales(x) * x[:, given:]),
        lambda x, outputs: noise(x, outputs).sum(axis=1),
        marginal,
    )


def blurred(covariances: OfParameters, given: int, levels: int = 1) -> Case:
    """Each effect leaks into the next, and less so at finer levels."""

    def matrix(level: int) -> Array:
        return np.eye(COUNT) + np.eye(COUNT, k=1) * 0.2 / 4**level

    signal = matrix(levels - 1).T @ matrix(levels - 1)
    return hierarchy(
        given,
        lambda x, level: scale(x) * x[:, given:] @ matrix(level),
        lambda x, outputs: correlated(outputs - DATA, covariances(x)),
        lambda x: correlated(DATA, covariances(x) + scale(x)[..., None] ** 2 * signal),
        levels=levels,
    )


def gaussian_noise(x: Array, outputs: Array) -> Array:
    return normal(outputs - DATA, width(x))


def random_effects() -> Case:
    return independent(gaussian_noise)


def bent_effects() -> Case:
    return independent(gaussian_noise, bent)


def two_noise_levels() -> Case:
    return independent(lambda x, o: normal(o - DATA, width(x, 1 + EVERY_OTHER)), given=3)


def two_bent_groups() -> Case:
    return independent(
        lambda x, o: normal(o - DATA, width(x, 2)), bent, lambda x: np.exp(x[:, EVERY_OTHER] - 1), 3
    )


def effects_of_known_scale() -> Case:
    return independent(lambda x, o: normal(o - DATA, width(x, 0)), bent, lambda x: np.ones(1), 1)


def effects_with_an_offset() -> Case:
    return independent(lambda x, o: gaussian_noise(x, o + x[:, 2:3]), given=3)


def effects_in_laplace_noise() -> Case:
    return independent(lambda x, o: -np.abs(o - DATA) / width(x) - np.log(2 * width(x)))


def effects_in_student_noise() -> Case:
    return independent(
        lambda x, o: -2.5 * np.log1p(np.square((o - DATA) / width(x)) / 4) - np.log(width(x))
    )


def effects_in_lognormal_noise() -> Case:
    return independent(lambda x, o: gaussian_noise(x, np.log(o)), positive)


def effects_in_proportional_noise() -> Case:
    return independent(lambda x, o: normal(o - DATA, width(x) * np.hypot(0.2, 1 + o / 3)))


def overdispersed_counts() -> Case:
    counts = np.round(100 * np.exp(DATA))

    def noise(x: Array, rates: Array) -> Array:
        size, means = width(x) ** -2, 100 * rates
        ways = -special.betaln(size, counts)
        return ways - size * np.log1p(means / size) - counts * np.log1p(size / means)

    return independent(noise, positive)


def effects_in_correlated_noise() -> Case:
    return blurred(lambda x: width(x)[..., None] ** 2 * 0.3**LAGS, given=2, levels=3)


def unknown_correlation() -> Case:
    return blurred(lambda x: width(x)[..., None] ** 2 * np.tanh(x[:, 2:3, None] / 2) ** LAGS, 3)


def effects_on_rough_levels() -> Case:
    """The coarse levels' errors exceed the noise in the neck of its funnel."""

    def forward(x: Array, level: int) -> Array:
        effects = scale(x) * x[:, 2:]
        return effects + 0.3 * (4.0**-level - 1 / 16) * np.sin(3 * effects + np.roll(effects, 1, 1))

    def sd(x: Array) -> Array:
        return half_normal(x[:, 1:2])

    return hierarchy(
        2,
        forward,
        lambda x, outputs: normal(outputs - DATA, sd(x)).sum(axis=1),
        lambda x: normal(DATA, np.hypot(scale(x), sd(x))).sum(axis=1),
        levels=3,
    )


def three_data_on_rough_levels() -> Case:
    data = DATA[[1, 4, 6]]

    def forward(x: Array, level: int) -> Array:
        effects = x[:, 1:]
        return bent(effects) + 0.3 * (4.0**-level - 1 / 16) * np.sin(2 * effects + effects[:, ::-1])

    def marginal(x: Array) -> Array:
        return averaged(lambda u: normal(bent(u) - data, np.maximum(half_normal(x), 1e-3)), 12_001)

    return hierarchy(
        1, forward, lambda x, o: normal(o - data, half_normal(x[:, :1])).sum(axis=1), marginal, 3, 3
    )


def centred_effects() -> Case:
    """The effects are parameters, and the likelihood swaps their wide prior for their own law."""

    def likelihood(x: Array, effects: Array) -> Array:
        swap = normal(3 * x[:, 2:], scale(x)) - normal(3 * x[:, 2:], 3)
        return (gaussian_noise(x, effects) + swap).sum(axis=1)

    def marginal(x: Array) -> Array:
        return normal(DATA, np.hypot(scale(x), width(x))).sum(axis=1)

    return hierarchy(2, lambda x, level: 3 * x[:, 2:], likelihood, marginal)


def noise_among_the_outputs() -> Case:
    """The model returns each datum's standard deviation, after its mean."""

    def sds(x: Array) -> Array:
        return half_normal(x[:, 1:2]) * np.linspace(0.7, 1.4, COUNT)

    return hierarchy(
        2,
        lambda x, level: np.hstack([scale(x) * x[:, 2:], sds(x)]),
        lambda x, outputs: normal(outputs[:, :COUNT] - DATA, outputs[:, COUNT:]).sum(axis=1),
        lambda x: normal(DATA, np.hypot(scale(x), sds(x))).sum(axis=1),
    )


def noise_in_a_correlated_prior() -> Case:
    """The noise comes last, so it depends on every coordinate of the whitened prior."""
    links = 0.25 * (-1.0) ** EVERY_OTHER
    covariance = np.block([[np.eye(COUNT), links[:, None]], [links, 1]])
    signal = np.eye(COUNT) - np.outer(links, links)
    case = hierarchy(
        1,
        lambda x, level: x[:, :-1],
        lambda x, outputs: normal(outputs - DATA, half_normal(x[:, -1:])).sum(axis=1),
        lambda x: correlated(
            DATA - x * links, signal + half_normal(x)[..., None] ** 2 * np.eye(COUNT)
        ),
    )
    prior = stats.multivariate_normal(cov=covariance)
    return replace(
        case, problem=replace(case.problem, prior=prior, quantity=lambda x, _: x[:, -1:])
    )


def log_uniform_noise() -> Case:
    """Nearly all of the mass is at high noise, and the rest is spread over three decades."""
    data = np.array([2.5, -2.5, 2.5])

    def sd(x: Array) -> Array:
        return 10 ** (5 * special.ndtr(x[:, :1]) - 4)

    return hierarchy(
        1,
        lambda x, level: x[:, 1:],
        lambda x, outputs: normal(outputs - data, sd(x)).sum(axis=1),
        lambda x: normal(data, np.hypot(1, sd(x))).sum(axis=1),
        others=3,
    )


def four_noise_levels() -> Case:
    groups = np.arange(COUNT) % 4
    return hierarchy(
        4,
        lambda x, level: x[:, 4:],
        lambda x, outputs: normal(outputs - DATA, width(x, groups)).sum(axis=1),
        lambda x: normal(DATA, np.hypot(1, width(x, groups))).sum(axis=1),
    )


def effects_beside_failures() -> Case:
    """Solves fail where the first effect is negative, as its datum is."""

    def marginal(x: Array) -> Array:
        sd = np.hypot(scale(x), width(x))
        feasible = special.log_ndtr(DATA[0] * scale(x) / (width(x) * sd))
        return normal(DATA, sd).sum(axis=1) + feasible[:, 0]

    case = hierarchy(
        2,
        lambda x, level: np.where(x[:, 2:3] > 0, scale(x) * x[:, 2:], np.nan),
        lambda x, outputs: gaussian_noise(x, outputs).sum(axis=1),
        marginal,
    )
    return replace(case, problem=replace(case.problem, on_failure="reject"))


def likelihood_as_the_output() -> Case:
    """The model returns only its log likelihood, so no residuals show where the neck lies."""
    data = DATA[[4, 5, 6]]
    return hierarchy(
        1,
        lambda x, level: normal(x[:, 1:] - data, half_normal(x[:, :1])).sum(axis=1, keepdims=True),
        lambda x, outputs: outputs[:, 0],
        lambda x: normal(data, np.hypot(1, half_normal(x))).sum(axis=1),
        others=3,
    )


def effects_in_bounded_noise() -> Case:
    return independent(
        lambda x, o: np.where(np.abs(o - DATA) < 2 * width(x), -np.log(4 * width(x)), -np.inf)
    )


def sparse_effects() -> Case:
    """Each effect has a scale of its own."""
    return hierarchy(
        2,
        lambda x, level: scale(x) * np.exp(x[:, 2 : 2 + COUNT]) * x[:, 2 + COUNT :],
        lambda x, outputs: normal(outputs - DATA, width(x) / 2).sum(axis=1),
        lambda x: averaged(
            lambda u: normal(DATA, np.hypot(scale(x) * np.exp(u), width(x) / 2)), 61
        ),
        others=2 * COUNT,
    )


# Runs of these should say that they have not converged.
OUT_OF_REACH = by_name(likelihood_as_the_output, effects_in_bounded_noise, sparse_effects)
WITHIN_REACH = by_name(
    random_effects,
    bent_effects,
    two_noise_levels,
    two_bent_groups,
    effects_of_known_scale,
    effects_with_an_offset,
    effects_in_laplace_noise,
    effects_in_student_noise,
    effects_in_lognormal_noise,
    effects_in_proportional_noise,
    overdispersed_counts,
    effects_in_correlated_noise,
    unknown_correlation,
    effects_on_rough_levels,
    three_data_on_rough_levels,
    centred_effects,
    noise_among_the_outputs,
    noise_in_a_correlated_prior,
    log_uniform_noise,
    four_noise_levels,
    effects_beside_failures,
)
CASES = WITHIN_REACH | OUT_OF_REACH
