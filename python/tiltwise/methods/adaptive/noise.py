"""Recognise, by its values alone, a likelihood of independent noise whose levels are unknown."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import spread
from tiltwise.solving.scoring import Scorer

_MOST_OUTPUTS = 512  # each takes a few hundred calls of the likelihood
_MOST_LEVELS = 5
_PROBES = 4
_REACH = 3.0  # deviations: a Gaussian matched so far out suits heavier tails too
_FALL = _REACH**2 / 2
_FARTHEST = 14.0  # the logarithm of a distance, in posterior deviations of an output
_BISECTIONS, _SECANTS = 40, 4
_ALIKE = 0.01


@dataclass(frozen=True)
class Noise:
    """Each of the `groups` of outputs has one level, which multiplies their `sds`."""

    scorer: Scorer
    data: Array
    sds: Array
    groups: np.ndarray  # (levels, outputs): masks. An output that no data measure is in none.

    @np.errstate(all="ignore")
    def residuals(self, z: Array, outputs: Array) -> Array:
        peaks = self.scorer.log_likelihood(z, np.tile(self.data, (len(z), 1)))
        standard = (outputs - self.data) / self.sds
        return np.hstack([standard[:, g] / self._levels(z, peaks, g)[:, None] for g in self.groups])

    def _levels(self, z: Array, peaks: Array, group: np.ndarray) -> Array:
        """By secants in logarithms, which are exact for Gaussian and Laplace noise."""

        def excess(log_levels: Array) -> Array:
            outputs = self.data + np.outer(np.exp(log_levels), _REACH * self.sds * group)
            return np.log((peaks - self.scorer.log_likelihood(z, outputs)) / group.sum() / _FALL)

        log_levels, slopes = np.zeros(len(z)), np.full(len(z), 2.0)
        here = excess(log_levels)
        for _ in range(_SECANTS):
            steps = -here / slopes
            log_levels, there = log_levels + steps, excess(log_levels + steps)
            slopes = np.where(np.abs(steps) > 1e-6, np.clip((there - here) / steps, 0.3, 2), slopes)
            here = there
        return np.exp(log_levels)


@np.errstate(all="ignore")
def unknown_noise(scorer: Scorer, posterior: Cloud) -> Noise | None:
    """None unless the noise is independent, and its few levels depend on the parameters."""
    probes, units = posterior[:: len(posterior) // _PROBES][:_PROBES], spread(posterior.outputs)
    reads_x = np.ptp(scorer.log_likelihood(probes.z, probes.outputs[[0] * len(probes)])) > 0
    if not reads_x or len(units) > _MOST_OUTPUTS:
        return None

    def varied(z: Array, outputs: Array) -> Callable[[Array], Array]:
        """The fall of the log likelihood as each output alone is shifted."""
        rows, peak = np.tile(z, (len(units), 1)), scorer.log_likelihood(z[None], outputs[None])
        return lambda shifts: peak - scorer.log_likelihood(rows, outputs + np.diag(shifts))

    fall = varied(probes.z[0], probes.outputs[0])
    uphill = units * np.sign(fall(-1e-3 * units) - fall(1e-3 * units))
    observed = np.abs(uphill) > 0
    data = probes.outputs[0] + _distance(
        lambda shifts: fall(shifts * (1 + 1e-6)) < fall(shifts), uphill
    )
    falls = [varied(z, data) for z in probes.z]
    sds = np.array([_deviations(fall, units) for fall in falls])
    changes = np.log(sds[1:] / sds[0]).T
    if not (np.isfinite(data).all() and (np.abs(changes[observed]) > _ALIKE).any()):
        return None
    apart = sum(f(o - data).sum() for f, o in zip(falls, probes.outputs, strict=True))
    peaks = scorer.log_likelihood(probes.z, np.tile(data, (len(probes), 1)))
    together = (peaks - scorer.log_likelihood(probes.z, probes.outputs)).sum()
    groups = _grouped(changes, observed)
    if len(groups) > _MOST_LEVELS or not abs(apart - together) < _ALIKE * together:
        return None
    return Noise(scorer, data, sds[0], groups)


def _deviations(fall: Callable[[Array], Array], units: Array) -> Array:
    return _distance(lambda shifts: fall(shifts) < _FALL, units) / _REACH


def _distance(is_short: Callable[[Array], np.ndarray], units: Array) -> Array:
    """For each output, the multiple of its unit at which a shift stops being short."""
    logs, step = np.zeros(len(units)), _FARTHEST
    for _ in range(_BISECTIONS):
        step /= 2
        logs += np.where(is_short(units * np.exp(logs)), step, -step)
    return units * np.exp(logs)


def _grouped(changes: Array, left: np.ndarray) -> np.ndarray:
    groups = []
    while left.any():
        groups.append(left & (np.abs(changes - changes[left.argmax()]) < _ALIKE).all(axis=1))
        left = left & ~groups[-1]
    return np.array(groups)
