"""Posterior expectations to a tolerance from multi-resolution models, and exact draws."""

from tiltwise.errors import AccuracyWarning, InputError, RunError
from tiltwise.likelihood import Gaussian
from tiltwise.problem import Problem

__all__ = [
    "AccuracyWarning",
    "Gaussian",
    "InputError",
    "Problem",
    "RunError",
]
