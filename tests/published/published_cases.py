"""A small problem with a known answer, and every published method."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

import tiltwise as tw

DATA, NOISE, LEVELS = np.array([1.0, -0.5]), 0.3, 4
SHORT_FITS = {"iterations": [500, 500, 100]}
METHODS = {
    "LightSB": partial(tw.LightSB, **SHORT_FITS),
    "TransportMH": partial(tw.TransportMH, **SHORT_FITS),
    "transport where low": partial(tw.TransportMH, transport_below=0.5, **SHORT_FITS),
    "no fine sweeps": partial(tw.TransportMH, fine_sweeps=0, **SHORT_FITS),
    "MLSMC": tw.MLSMC,
    "adaptive MLSMC": partial(tw.MLSMC, adaptive_sweeps=True),
}


def offset(level):
    return np.array([0.35, 0.1]) / 4**level


def forward(x, level):
    return x + offset(level)


def posterior_mean(level):
    return (DATA - offset(level)) / (1 + NOISE**2)


def log_evidence(level):
    return stats.norm.logpdf(DATA, offset(level), np.hypot(1, NOISE)).sum()


PROBLEM = tw.Problem(
    prior=[stats.norm()] * 2,
    forward=forward,
    levels=LEVELS,
    likelihood=tw.Gaussian(DATA, sd=NOISE),
    vectorized=True,
)


def run(method, rng=0, options=None, **changes):
    problem = replace(PROBLEM, **changes) if changes else PROBLEM
    with warnings.catch_warnings(action="ignore", category=tw.AccuracyWarning):
        return tw.estimate(problem, method=method, rng=rng, progress=False, **(options or {}))
