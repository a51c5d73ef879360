"""Fit a `Reference` to a cloud of points."""

from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.conditional import conditioned
from tiltwise.numerics.frame import Frame
from tiltwise.numerics.gauss_newton import Residuals
from tiltwise.numerics.hierarchy import hierarchical
from tiltwise.numerics.mixture import Mixture, fit_mixture
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.rotation import Rotation
from tiltwise.numerics.sensitivity import Sensitivity
from tiltwise.numerics.straighten import Informant, straightened

_INFLATIONS = np.array([1.05, 1.8, 4.0, 16.0])  # of variances, but never past the prior's
_INFLATION_WEIGHTS = np.array([0.6, 0.25, 0.1, 0.05])
_FULL_INFLATION_RANK = 12  # in more dimensions, a smaller factor moves a component as far
_PRIOR_WEIGHTS = 0.02, 0.08  # in many directions, and in so few that its draws can find things
_FEW_DIRECTIONS = 4
_BEYOND_CLOUD, _BEYOND_PRIOR = 4.0, 7.0
_OVERALL_WEIGHT = 0.08
_LONG_WEIGHT, _LONG = 0.15, 6.0  # the variance added along a pivot, relative to its own
_GAP = 0.9  # standard deviations
_CLEAR_LEAD = 0.2  # nats
_FEWEST_TO_SHEAR = 600
_MOST_INFORMED = 40
_MOST_MIXTURE_POINTS = 2048


class Form(Enum):
    """Each is slower to fit than the one before."""

    PLAIN = "one Gaussian"
    SMALL_MIXTURE = "a mixture in a few coordinates"
    MIXTURE = "a mixture"
    SHEARED = "a mixture in straightened coordinates"


# How many coordinates the mixture may span; the data choose.
_MIXED = dict.fromkeys(Form, (3, 8)) | {Form.PLAIN: (), Form.SMALL_MIXTURE: (4,)}


class Conditioning(NamedTuple):
    residuals: Residuals
    hyperparameters: np.ndarray  # a mask of the parameters that leave the model linear, if any do
    noise: np.ndarray  # and of those that shape the likelihood
    rotation: Rotation  # to the coordinates that those masks are of

    def frame(self, basis: Array, z: Array, rank: int) -> Frame:
        rotation = self.rotation
        basis, u = rotation.to_u(basis.T).T, rotation.to_u(z)
        residuals = rotation.in_u(self.residuals)
        if self.hyperparameters.any():
            frame = hierarchical(basis[:, :rank], u, residuals, self.hyperparameters)
        else:
            frame = conditioned(basis, u, rank, residuals, self.noise)
        return replace(frame, basis=rotation.to_z(frame.basis.T).T)


class Directions:
    """Orthonormal directions that separate what the data inform from what they don't.

    z is a cloud worth `worth` independent points.
    """

    def __init__(self, sensitivity: Sensitivity, z: Array, worth: float, beta: float) -> None:
        # Single coordinates matter too: one may bend the ridge, or enter the likelihood directly.
        # A far mean alone is no reason to turn the axes, so the gain is limited by the variance.
        gains = np.minimum(_gain(z, worth), 1 + 1 / np.maximum(z.var(axis=0), 1e-24))
        coordinates = sensitivity.diagonal + gains / max(beta, 1e-300)
        self.basis = sensitivity.leading(1e-3 * coordinates, needed=gains > 0)[1]
        self.precisions = sensitivity.along(self.basis)
        self.scores = self.precisions + sensitivity.diagonal @ self.basis**2


def fit_reference(
    z: Array,
    worth: float,
    directions: Directions,
    beta: float,
    form: Form,
    aid: Informant | Conditioning | None = None,
) -> Reference:
    """Fit rows z at `beta`, worth `worth` independent points. They decide all means and widths.

    With a `Conditioning`, the frame follows ridges by the model and not by the points.
    """
    worth = max(worth, 8.0)
    t = z @ directions.basis
    scores = beta * directions.scores + _gain(t, worth)
    order = np.argsort(-scores, kind="stable")
    basis, t = directions.basis[:, order], t[:, order]
    rank = max(int((scores > 0.02).sum()), min(len(scores), 4))
    rank = min(rank, _MOST_INFORMED, max(4, int(worth / 4)))
    # Too few distinct points would give a flat reference, from which no move could escape.
    linearised = 1 / (1 + beta * directions.precisions[order])
    floor = linearised * max(1 - worth / (3 * rank + 16), 0) / 4

    def fitted(frame: Frame, rank: int = rank, floor: Array = floor) -> Reference:
        own = t if frame.basis is basis and not frame.layers else frame.to_t(z)[0].T
        fit = _fit_informed(own[:, :rank], worth, floor[:rank], _MIXED[form])
        if frame.pivot is not None:
            fit = _with_a_long_component(fit, own[:, :rank], z @ frame.pivot)
        return _widened(frame, fit, z, own[:, rank:], worth, floor[rank:])

    if isinstance(aid, Conditioning):
        frame = aid.frame(basis, z, rank)
        return fitted(frame, frame.mixed or rank, np.full(frame.basis.shape[1], floor.min()))
    if form is not Form.SHEARED or worth < _FEWEST_TO_SHEAR:
        return fitted(Frame(basis))
    if not _has_a_gap(t[:, :rank]):
        return fitted(straightened(basis, z, rank, aid))
    # Separate modes can pass for a funnel or a bend, and are mostly better left to the mixture.
    unbent, frame = fitted(Frame(basis)), straightened(basis, z, rank, funnels=False)
    if not frame.layers:
        return unbent
    bent, some = fitted(frame), z[-_MOST_MIXTURE_POINTS // 2 :]
    return bent if bent.lead(unbent, some) > _CLEAR_LEAD else unbent


def _has_a_gap(t: Array) -> bool:
    """Whether some hundredth of the points is spread thinly between the others."""
    axes = np.linalg.eigh(np.atleast_2d(np.cov(t, rowvar=False)))[1]
    along = np.hstack([t, t @ axes])
    percentiles = np.sort(along, axis=0)[np.arange(2, 99) * len(t) // 100]
    return bool((np.diff(percentiles, axis=0).max(axis=0) > _GAP * along.std(axis=0)).any())


def _with_a_long_component(fit: Mixture, t: Array, pivot: Array) -> Mixture:
    """A funnel's far end lies along its pivot, where widening every direction would not reach."""
    along = (pivot - pivot.mean()) @ t / (len(t) * pivot.std())
    covariance = np.atleast_2d(np.cov(t, rowvar=False)) + _LONG * np.outer(along, along)
    return fit.plus(_LONG_WEIGHT, t.mean(axis=0), covariance)


def _widened(
    frame: Frame, fit: Mixture, z: Array, rest: Array, worth: float, floor: Array
) -> Reference:
    rank = fit.means.shape[1]
    variances, axes = np.linalg.eigh(fit.covariances)
    sds = inflated(np.maximum(variances, 1e-15 * variances[:, -1:]))
    prior_weight = _PRIOR_WEIGHTS[rank <= _FEW_DIRECTIONS]
    # Small modes get more than their share, so that they are neither lost nor badly weighed.
    weights = (0.9 * fit.weights + 0.1 / len(fit.weights)) * (1 - prior_weight)
    differs = _departure(rest, worth) > 0
    return Reference(
        frame,
        np.log(np.outer(np.append(weights, prior_weight), _INFLATION_WEIGHTS)),
        np.vstack([fit.means, np.zeros(rank)]),
        np.concatenate([axes, np.eye(rank)[None]]),
        np.concatenate([sds, np.ones((1, *sds.shape[1:]))]),
        np.where(differs, rest.mean(axis=0), 0.0)[:, None],
        np.where(differs, np.sqrt(rest.var(axis=0) + floor + 1e-24), 1.0)[:, None],
        reach(z),
        z[0],
    )


def inflated(variances: Array) -> Array:
    """Components' standard deviations in each width: shape (components, widths, rank)."""
    inflations = _INFLATIONS ** min(1.0, np.sqrt(_FULL_INFLATION_RANK / variances.shape[1]))
    variances = variances[:, None, :]
    return np.sqrt(np.maximum(variances, np.minimum(variances * inflations[:, None], 1.0)))


def reach(z: Array) -> Array:
    """Beyond this, in each coordinate, both the prior and the cloud z leave no mass to speak of."""
    return np.maximum(np.abs(z).max(axis=0) + _BEYOND_CLOUD, _BEYOND_PRIOR)


def _departure(points: Array, worth: float) -> Array:
    """How far each column is from N(0, 1), in nats beyond what chance would give."""
    variance = np.maximum(points.var(axis=0), 1e-24)
    divergence = (variance + points.mean(axis=0) ** 2 - 1 - np.log(variance)) / 2
    return np.maximum(divergence - (4 + np.log(max(points.shape[1], 1))) / worth, 0)


def _gain(points: Array, worth: float) -> Array:
    """That departure, as the precision which a Gaussian likelihood would have to add."""
    return np.expm1(2 * np.minimum(_departure(points, worth), 20))


def _fit_informed(t: Array, worth: float, floor: Array, spans: tuple[int, ...]) -> Mixture:
    """A mixture in a few coordinates, with the others linear in them."""
    rank = t.shape[1]
    mean, covariance = t.mean(axis=0), _shrunk_covariance(t, worth) + np.diag(floor)
    if floor.any() or not spans:
        return Mixture(np.ones(1), mean[None], covariance[None])
    order = _mixed_first(np.linalg.solve(np.linalg.cholesky(covariance), (t - mean).T).T, worth)
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    whitened = np.linalg.solve(root, (t - mean)[-_MOST_MIXTURE_POINTS:, order].T).T
    worth = min(worth, _MOST_MIXTURE_POINTS)
    fits = [
        fit_mixture(whitened[:, :mixed], worth) for mixed in {min(rank, most) for most in spans}
    ]
    inner = max(fits, key=lambda fit: fit[0])[1]
    mixed = inner.means.shape[1]
    if len(inner.weights) > 1:
        # One Gaussian over all the points covers the gaps between components, and their far ends.
        inner = inner.plus(_OVERALL_WEIGHT, np.zeros(mixed), np.eye(mixed))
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
