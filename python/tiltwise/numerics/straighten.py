"""Fit the layers of a frame to a cloud, as far as they explain more than chance would.

Points are rows here, and hold only the coordinates that the data inform.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.frame import Flare, Frame, Layer, Shear, Turn, flare_features
from tiltwise.numerics.polynomial import Polynomial, Shape, fit_linear, fit_polynomial
from tiltwise.numerics.regression import fit_ridge, principal_axes
from tiltwise.numerics.weights import distinct_rows

_ALIKE = 2.5  # coordinates whose standard deviations are within this factor are sheared together
_MOST_POINTS = 4096
_MOST_GUIDES = 20
_FEW_GUIDES = 6
_MOST_ECHOES = 32
# Whether squashed, and the degree. The safest to extrapolate come first, and win close calls.
_FORMS = [(True, 3), (False, 2), (True, 6), (False, 6)]
_WORTHWHILE, _CLOSE_CALL = 0.03, 0.02  # nats
_FEWEST_PIVOTS, _PIVOT_NUMBERS = 4, 2000  # each costs the square of the rank
_WORTH_A_FLARE = 0.15  # nats
_LARGEST_SLOPE = 6.0


class Informant(NamedTuple):
    """What a model that is cheap to call can add to a cloud."""

    outputs: Callable[[Array], Array]  # at rows of z
    extend: Callable[[Array], Array]  # more points, further along a direction of z


class _Fit(NamedTuple):
    gain: float  # in nats for each point, over a Gaussian
    layers: list[Layer]


def straightened(
    basis: Array, z: Array, rank: int, informant: Informant | None = None, funnels: bool = True
) -> Frame:
    """A frame whose layers act on the first `rank` directions."""
    # Copies of a point would vouch for each other when one is left out.
    distinct = distinct_rows(z)[-_MOST_POINTS:]
    informed = basis[:, :rank]
    t, worth = z[distinct] @ informed, len(distinct) / 1.5
    centre = z.mean(axis=0) - t.mean(axis=0) @ informed.T
    outputs = informant and (lambda t: informant.outputs(centre + t @ informed.T))
    gain, axes = _find_funnel(t, informed, worth) if funnels else (0.0, None)
    # With many directions, one of them may pass for a pivot while the bends lie elsewhere.
    if axes is None or rank > _FEW_GUIDES + 2:
        ridges = _ridges(t, outputs)
        if axes is None or ridges.gain > gain + _WORTH_A_FLARE:
            return Frame(basis, tuple(ridges.layers))
    pivot = informed @ axes[:, -1]
    longer = t if informant is None else np.vstack([t, informant.extend(pivot) @ informed])
    layers = _funnel(longer, axes, worth)
    return Frame(basis, (*layers, *_ridges(_through(layers, longer)).layers), pivot)


def _through(layers: list[Layer], t: Array) -> Array:
    columns = t.T.copy()
    for layer in layers:
        layer.apply(columns, 1)
    return columns.T


def _ridges(t: Array, outputs: Callable[[Array], Array] | None = None) -> _Fit:
    best, rank = _along_principal_axes(t, outputs), t.shape[1]
    if 1 < rank <= _FEW_GUIDES + 1:
        # A sharp bend makes a thin direction look wide, so each is tried against the rest.
        for first in range(rank):
            axes = np.roll(np.eye(rank), -first, axis=1)
            if _bend(t @ axes) > max(5 * _WORTHWHILE, best.gain / 2):
                gain, shears = _fit_shear(t @ axes, slice(0, 1), slice(1, rank))
                if gain > best.gain:
                    best = _Fit(gain, [Turn(axes), *shears])
    return best


def _bend(t: Array) -> float:
    """A quick look: what squares and cubes of the other columns explain of the first, in nats."""
    others = (t[:, 1:] - t[:, 1:].mean(axis=0)) / t[:, 1:].std(axis=0)
    powers = np.hstack([others, others * others, others * others * others])
    return _log_volume(_residuals(others, t[:, :1])) - _log_volume(_residuals(powers, t[:, :1]))


def _along_principal_axes(t: Array, outputs: Callable[[Array], Array] | None) -> _Fit:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(t, rowvar=False)))
    t, rank, start = t @ axes, len(variances), 0
    fits = []
    while start < rank - 1 and _ALIKE * variances[start] < variances[-1]:
        alike = min(_ALIKE**2 * variances[start], variances[-1] / _ALIKE)
        split = max(int(np.searchsorted(variances, alike)), start + 1)
        thin, options = slice(start, split), []
        if outputs is not None:
            options.append(_fit_echo(t, thin, lambda t: outputs(t @ axes.T)))
        if outputs is None or rank - split <= _FEW_GUIDES:
            options.append(_fit_shear(t, thin, slice(max(split, rank - _MOST_GUIDES), rank)))
        fits.append(max(options, key=lambda fit: fit.gain))
        start = split
    shears = [shear for fit in fits for shear in fit.layers]
    return _Fit(sum(fit.gain for fit in fits), [Turn(axes), *shears] if shears else [])


def _fit_echo(t: Array, thin: slice, outputs: Callable[[Array], Array]) -> _Fit:
    """A shear by the model's own outputs, taken with all but the guides at their means.

    However many the guides, it is only through the outputs that they bend the ridge.
    """
    guides, means = slice(thin.stop, t.shape[1]), t[:, : thin.stop].mean(axis=0)

    def echo(wide: Array) -> Array:
        return outputs(np.hstack([np.broadcast_to(means, (len(wide), len(means))), wide]))

    heard = echo(t[:, guides])
    axes = principal_axes(heard, _MOST_ECHOES)
    line = fit_ridge(np.hstack([t[:, guides], heard @ axes]), t[:, thin], np.ones(len(t)))
    gain = _log_volume(_residuals(t[:, guides], t[:, thin])) - _log_volume(line.held_out)
    shear = Shear(thin, guides, lambda wide: line(np.hstack([wide, echo(wide) @ axes])))
    return _Fit(gain, [shear]) if gain > _WORTHWHILE else _Fit(0, [])


def _fit_shear(t: Array, thin: slice, guides: slice) -> _Fit:
    """The best of no shear, a polynomial one, and one that straightens out far from the points.

    The last suits a bounded parameter, whose ends are infinitely long straight ridges in z.
    """
    weights, sd = np.ones(len(t)), t[:, guides].std(axis=0)
    order = np.argsort(-sd)
    straight = _log_volume(_residuals(t[:, guides], t[:, thin]))
    needed, best, squash = _WORTHWHILE, _Fit(0, []), np.array([t[:, guides].mean(axis=0), sd])
    for squashed, degree in _FORMS if len(sd) <= _FEW_GUIDES else [(False, 2)]:
        inputs = _squashed(t[:, guides], squash) if squashed else t[:, guides]
        axes = np.eye(inputs.shape[1])[:, order + squashed * len(sd)]
        bend = fit_polynomial(
            inputs, t[:, thin], weights, Shape((sd[order] / sd.max()) ** 2, axes), degree
        )
        if (gain := straight - _log_volume(bend.held_out)) > needed:
            best = _Fit(
                gain,
                [Shear(thin, guides, partial(_on_squashed, bend, squash) if squashed else bend)],
            )
            needed = gain + _CLOSE_CALL
        elif gain < _WORTHWHILE / 2 and not best.layers:
            break
    return best


def _squashed(guides: Array, squash: Array) -> Array:
    """`squash` holds the guides' means and standard deviations."""
    return np.hstack([guides, np.tanh(0.6 * (guides - squash[0]) / squash[1]) * squash[1]])


def _on_squashed(bend: Polynomial, squash: Array, guides: Array) -> Array:
    return bend(_squashed(guides, squash))


def _find_funnel(t: Array, coordinates: Array, worth: float) -> tuple[float, Array | None]:
    """The gain of a pivot, a direction that sets the spread of others, and axes that end in it."""
    best, least, flare, bend = None, np.inf, 0.0, 0.0
    for axes in map(_turn_last_to, _pivots(t, coordinates) if t.shape[1] > 1 else []):
        turned = t @ axes
        centred = _about_a_cubic(turned)
        gain, volume = _flare_axes(centred, worth)[0], _log_volume(centred[:, :-1])
        if (entropy := volume - gain + _entropy(turned[:, -1])) < least:
            best, least, flare = axes, entropy, gain
            bend = _log_volume(_residuals(turned[:, -1:], turned[:, :-1])) - volume
    return flare + bend, best if flare > _WORTH_A_FLARE else None


def _entropy(values: Array) -> float:
    """By the gaps between quantiles, up to a constant."""
    quantiles = np.sort(values)[np.arange(1, 64, 2) * len(values) // 64]
    return float(np.log(np.diff(quantiles) + 1e-300).mean())


def _funnel(t: Array, axes: Array, worth: float) -> list[Layer]:
    """Let the pivot set the centre and the spread of all the other directions."""
    rank = t.shape[1]
    bend = _fit_shear(t @ axes, slice(0, rank - 1), slice(rank - 1, rank))
    layers: list[Layer] = [Turn(axes), *(bend.layers or [_level(t @ axes)])]
    others = _through(layers, t)[:, :-1]
    layers.append(Turn(np.linalg.eigh(others.T @ others)[1]))
    return [*layers, _fit_flare(_through(layers, t), worth)]


def _pivots(t: Array, coordinates: Array) -> Array:
    """Of the parameters and the principal axes, those that best predict a point's remoteness."""
    centred = t - t.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(t))
    white = centred @ (axes / np.sqrt(np.maximum(variances, 1e-15 * variances[-1])))
    candidates = np.vstack([coordinates[np.square(coordinates).sum(axis=1) > 0.5], axes.T])
    guides = centred @ candidates.T
    guides /= guides.std(axis=0) + 1e-300
    remoteness = np.square(white).sum(axis=1)[:, None] - np.square(guides)
    tried = max(_PIVOT_NUMBERS // t.shape[1] ** 2, _FEWEST_PIVOTS)
    return candidates[np.argsort(-np.abs((remoteness * guides).sum(axis=0)))[:tried]]


def _turn_last_to(direction: Array) -> Array:
    return np.linalg.qr(direction[:, None], mode="complete")[0][:, ::-1]


def _about_a_cubic(t: Array) -> Array:
    guide = (t[:, -1:] - t[:, -1].mean()) / t[:, -1].std()
    soft = np.tanh(0.6 * guide)
    return np.hstack([_residuals(np.hstack([guide, soft, soft**2, soft**3]), t[:, :-1]), guide])


def _level(t: Array) -> Shear:
    """A straight shear, which centres the other columns on the last."""
    rank = t.shape[1]
    line = fit_linear(t[:, -1:], t[:, :-1], np.ones(len(t)))
    return Shear(slice(0, rank - 1), slice(rank - 1, rank), line)


def _flare_axes(t: Array, worth: float) -> tuple[float, Array, Array]:
    """The gain, axes and duals of the directions where the last column sets the others' spread."""
    guide, others = (t[:, -1] - t[:, -1].mean()) / t[:, -1].std(), t[:, :-1]
    variances, axes = np.linalg.eigh(others.T @ others / len(t))
    sds = np.sqrt(np.maximum(variances, 1e-15 * variances[-1]))
    white = others @ (axes / sds)
    slopes, turn = np.linalg.eigh((white.T * np.tanh(guide / 2)) @ white / len(t) / 0.42)
    # Noise alone spreads the slopes over ±2 √(columns / worth).
    real = np.abs(slopes) > 2.5 * np.sqrt((len(slopes) + 1) / worth)
    turn = turn[:, real]
    return float(np.square(slopes[real]).sum() / 4), axes * sds @ turn, (axes / sds @ turn).T


def _fit_flare(t: Array, worth: float) -> Flare:
    """Log scales by Fisher scoring."""
    _, axes, duals = _flare_axes(t, worth)
    guide = t[:, -1].mean(), t[:, -1].std()
    features, squares = flare_features((t[:, -1] - guide[0]) / guide[1]), (duals @ t[:, :-1].T) ** 2
    solve = np.linalg.solve(features @ features.T + 2 * np.eye(len(features)), features).T
    slopes = np.zeros((len(duals), len(features)))
    for _ in range(6):
        slopes += np.minimum(squares * np.exp(-2 * slopes @ features) - 1, 20) @ solve / 2
    return Flare(axes, duals, guide, np.clip(slopes, -_LARGEST_SLOPE, _LARGEST_SLOPE))


def _residuals(features: Array, targets: Array) -> Array:
    """Of a least-squares fit with far more rows than features."""
    features, targets = features - features.mean(axis=0), targets - targets.mean(axis=0)
    slopes = np.linalg.lstsq(features.T @ features, features.T @ targets, rcond=None)[0]
    return (targets - features @ slopes) * len(targets) / (len(targets) - len(slopes) - 1)


def _log_volume(residuals: Array) -> float:
    return float(np.linalg.slogdet(residuals.T @ residuals)[1] / 2)
