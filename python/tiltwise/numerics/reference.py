"""A normalised, heavy-tailed approximation to a posterior whose prior is N(0, I).

It works in the coordinates t of a `Frame`, whose first `rank` are those that the data inform.
There it is a Gaussian mixture, which can follow several modes, or what is left of a ridge's bend.
Every component comes in several widths, and the prior is a component too, so no region is out of
reach. The other coordinates are independent, and keep the prior's law unless the points show
otherwise: a covariance from few points would shrink them.
"""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.frame import Frame, straightened
from tiltwise.numerics.mixture import Mixture, fit_mixture, posterior_shares

_INFLATIONS = np.array([1.0, 1.6, 4.0, 16.0])  # of variances, but never past the prior's
_INFLATION_WEIGHTS = np.array([0.55, 0.27, 0.13, 0.05])
_FULL_INFLATION_RANK = 12  # in more dimensions, a smaller factor moves a component as far
_PRIOR_WEIGHT = 0.02
_OVERALL_WEIGHT = 0.08
_FEWEST_TO_SHEAR = 600
_MOST_INFORMED = 40
_MIXED = (3, 8)  # how many coordinates the mixture may span; the data choose
_MOST_MIXTURE_POINTS = 2048


@dataclass(frozen=True)
class Reference:
    """Arrays of points hold one point in each *column*, which NumPy reduces much faster."""

    frame: Frame
    log_weights: Array  # (k, s): component by width
    means: Array  # (k, rank)
    axes: Array  # (k, rank, rank), orthogonal
    sds: Array  # (k, s, rank), along those axes
    rest_mean: Array  # (d − rank, 1)
    rest_sd: Array

    @property
    def rank(self) -> int:
        return self.means.shape[1]

    def evaluate(self, t: Array, z: Array) -> tuple[Array, Array]:
        """The (k·s, n) shares of the components in each point, and log(reference / prior)."""
        informed, rest = t[: self.rank], (t[self.rank :] - self.rest_mean) / self.rest_sd
        along = self.axes.transpose(0, 2, 1) @ (informed - self.means[:, :, None])
        heights = self.log_weights - np.log(self.sds).sum(axis=2)
        log_joint = heights[:, :, None] - (0.5 / self.sds**2) @ np.square(along, out=along)
        shares, log_density = posterior_shares(log_joint.reshape(-1, t.shape[1]))
        squares = np.einsum("nd,nd->n", z, z) - np.einsum("dn,dn->n", rest, rest)
        return shares, log_density + squares / 2 - np.log(self.rest_sd).sum()

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        nowhere = np.zeros((len(self.frame.basis), count))
        return self.propose(nowhere, self.pick(count, rng), np.ones(count), rng)

    def pick(self, count: int, rng: np.random.Generator) -> np.ndarray:
        cumulative = np.exp(self.log_weights).cumsum()
        return np.searchsorted(cumulative[:-1], rng.random(count))

    def propose(
        self, t: Array, components: np.ndarray, steps: Array, rng: np.random.Generator
    ) -> Array:
        """A pCN step of size in (0, 1] for each point, which preserves its component."""
        rank, (which, width) = self.rank, np.divmod(components, self.sds.shape[1])
        moved = rng.standard_normal(t.shape)
        noise = moved[:rank] * self.sds[which, width].T
        moved[:rank] = self.axes[0] @ noise
        for component in range(1, len(self.axes)):
            members = which == component
            moved[:rank, members] = self.axes[component] @ noise[:, members]
        moved[:rank] = _blend(t[:rank], self.means[which].T, moved[:rank], steps)
        # The likelihood hardly sees the rest, which can take longer steps.
        longer = np.minimum(2 * steps, 1)
        moved[rank:] = _blend(t[rank:], self.rest_mean, moved[rank:] * self.rest_sd, longer)
        return moved


def _blend(points: Array, centre: Array, noise: Array, steps: Array) -> Array:
    return centre + np.sqrt(1 - steps**2) * (points - centre) + steps * noise


class Form(Enum):
    """Each is slower to fit than the one before."""

    PLAIN = "one Gaussian"
    MIXTURE = "a mixture"
    SHEARED = "a mixture in straightened coordinates"


class Directions:
    """Orthonormal directions that separate what the data inform from what they don't.

    `sensitivity` is the precision that a linearised likelihood adds to the prior's at beta = 1,
    and z is a cloud worth `worth` independent points.
    """

    def __init__(self, sensitivity: Array, z: Array, worth: float, beta: float) -> None:
        # Single coordinates matter too: one may bend the ridge, or enter the likelihood directly.
        coordinates = np.diag(sensitivity) + _gain(z, worth) / max(beta, 1e-300)
        self.basis = np.linalg.eigh(sensitivity + 1e-3 * np.diag(coordinates))[1]
        self.precisions = np.einsum("ij,ij->j", self.basis, sensitivity @ self.basis)
        self.scores = self.precisions + np.diag(sensitivity) @ self.basis**2


def fit_reference(
    z: Array, worth: float, directions: Directions, beta: float, form: Form
) -> Reference:
    """Fit rows z at `beta`, worth `worth` independent points. They decide all means and widths."""
    worth = max(worth, 8.0)
    t = z @ directions.basis
    scores = beta * directions.scores + _gain(t, worth)
    order = np.argsort(-scores, kind="stable")
    basis, t = directions.basis[:, order], t[:, order]
    rank = max(int((scores > 0.02).sum()), min(len(basis), 4))
    rank = min(rank, _MOST_INFORMED, max(4, int(worth / 4)))
    shear = form is Form.SHEARED and worth > _FEWEST_TO_SHEAR
    frame = straightened(basis, z[-2 * _MOST_MIXTURE_POINTS :], rank) if shear else Frame(basis)
    t = frame.to_t(z).T if frame.shears else t
    # Too few distinct points would give a flat reference, from which no move could escape.
    linearised = 1 / (1 + beta * directions.precisions[order])
    floor = linearised * max(1 - worth / (3 * rank + 16), 0) / 4
    fit = _fit_informed(t[:, :rank], worth, floor[:rank], form is not Form.PLAIN)
    variances, axes = np.linalg.eigh(fit.covariances)
    variances = np.maximum(variances, 1e-15 * variances[:, -1:])[:, None, :]
    inflations = _INFLATIONS ** min(1.0, np.sqrt(_FULL_INFLATION_RANK / rank))
    variances = np.maximum(variances, np.minimum(variances * inflations[:, None], 1.0))
    # Small modes get more than their share, so that they are neither lost nor badly weighed.
    weights = (0.9 * fit.weights + 0.1 / len(fit.weights)) * (1 - _PRIOR_WEIGHT)
    rest = t[:, rank:]
    differs = _departure(rest, worth) > 0
    return Reference(
        frame,
        np.log(np.outer(np.append(weights, _PRIOR_WEIGHT), _INFLATION_WEIGHTS)),
        np.vstack([fit.means, np.zeros(rank)]),
        np.concatenate([axes, np.eye(rank)[None]]),
        np.sqrt(np.concatenate([variances, np.ones((1, *variances.shape[1:]))])),
        np.where(differs, rest.mean(axis=0), 0.0)[:, None],
        np.where(differs, np.sqrt(rest.var(axis=0) + floor[rank:] + 1e-24), 1.0)[:, None],
    )


def _departure(points: Array, worth: float) -> Array:
    """How far each column is from N(0, 1), in nats beyond what chance would give."""
    variance = np.maximum(points.var(axis=0), 1e-24)
    divergence = (variance + points.mean(axis=0) ** 2 - 1 - np.log(variance)) / 2
    return np.maximum(divergence - (4 + np.log(max(points.shape[1], 1))) / worth, 0)


def _gain(points: Array, worth: float) -> Array:
    """That departure, as the precision which a Gaussian likelihood would have to add."""
    return np.expm1(2 * np.minimum(_departure(points, worth), 20))


def _fit_informed(t: Array, worth: float, floor: Array, mixture: bool) -> Mixture:
    """A mixture in a few coordinates, with the others linear in them."""
    rank = t.shape[1]
    mean, covariance = t.mean(axis=0), _shrunk_covariance(t, worth) + np.diag(floor)
    if floor.any() or not mixture:
        return Mixture(np.ones(1), mean[None], covariance[None])
    order = _mixed_first(np.linalg.solve(np.linalg.cholesky(covariance), (t - mean).T).T, worth)
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    whitened = np.linalg.solve(root, (t - mean)[-_MOST_MIXTURE_POINTS:, order].T).T
    worth = min(worth, _MOST_MIXTURE_POINTS)
    fits = [
        fit_mixture(whitened[:, :mixed], worth) for mixed in {min(rank, most) for most in _MIXED}
    ]
    inner = max(fits, key=lambda fit: fit[0])[1]
    mixed = inner.means.shape[1]
    if len(inner.weights) > 1:
        # One Gaussian over all the points covers the gaps between components, and their far ends.
        inner = Mixture(
            np.append(inner.weights * (1 - _OVERALL_WEIGHT), _OVERALL_WEIGHT),
            np.vstack([inner.means, np.zeros(mixed)]),
            np.concatenate([inner.covariances, np.eye(mixed)[None]]),
        )
    covariances = np.tile(np.eye(rank), (len(inner.weights), 1, 1))
    covariances[:, :mixed, :mixed] = inner.covariances
    root = root[np.argsort(order)]
    return Mixture(
        inner.weights, mean + inner.means @ root[:, :mixed].T, root @ covariances @ root.T
    )


def _shrunk_covariance(t: Array, worth: float) -> Array:
    """Correlations are dropped as far as noise explains them (Schäfer and Strimmer, 2005)."""
    sd = np.maximum(t.std(axis=0), 1e-12)
    scaled = (t - t.mean(axis=0)) / sd
    correlation = scaled.T @ scaled / len(t)
    np.fill_diagonal(correlation, 0)
    # Measured by the log determinant, so that a thin ridge is not mistaken for noise.
    signal = -np.linalg.slogdet(correlation + (1 + 1e-10) * np.eye(len(sd)))[1]
    noise = len(sd) * (len(sd) - 1) / (2 * worth)
    share = np.clip(noise / max(signal, 1e-300), 1e-10, 1) ** 2 + 1e-10
    return ((1 - min(share, 1)) * correlation + np.eye(len(sd))) * np.outer(sd, sd)


def _mixed_first(whitened: Array, worth: float) -> np.ndarray:
    """Plainly non-Gaussian coordinates (by the Jarque–Bera statistic), then the rest in order."""
    squares = np.square(whitened)
    skewness, kurtosis = (squares * whitened).mean(axis=0), np.square(squares).mean(axis=0)
    statistic = worth * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24)
    return np.argsort(-np.where(statistic > 12, statistic, 0), kind="stable")
