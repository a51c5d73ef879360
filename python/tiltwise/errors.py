"""The package's errors and its one warning."""


class InputError(ValueError):
    """An argument, or something that a user's function returned, can't be used."""


class RunError(RuntimeError):
    """A run can't go on."""


class AccuracyWarning(UserWarning):
    """A result is less accurate than was asked for."""
