"""Posterior expectations to a tolerance from multi-resolution models, and exact draws."""

from tiltwise import theory
from tiltwise.errors import AccuracyWarning, InputError, RunError
from tiltwise.exact.rejection import poisson_rejection
from tiltwise.exact.tally import Draws
from tiltwise.likelihood import Gaussian
from tiltwise.problem import Problem

__all__ = [
    "AccuracyWarning",
    "Draws",
    "Gaussian",
    "InputError",
    "Problem",
    "RunError",
    "poisson_rejection",
    "theory",
]
