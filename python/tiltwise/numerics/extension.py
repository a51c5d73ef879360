"""Follow a ridge beyond the points that sample it."""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud, Model

_POINTS = 384
_STRIDES = 3
_STRIDE = 1.5  # at most, in standard deviations
_CORRECTIONS = 3
_ASTRAY = 2.0  # in units of the noise


def extended(
    model: Model,
    cloud: Cloud,
    direction: Array,
    measure: Callable[[Array], Array],
    slopes: Array,
    rng: np.random.Generator,
) -> Array:
    """Points pushed outwards along `direction`, and pulled back to the outputs that they had.

    They are no sample, but they show where the ridge goes and how thick it is there. `measure`
    puts changes of the outputs in units of the noise, and `slopes` is their mean Jacobian (d, m).
    """
    along = (cloud.z - cloud.z.mean(axis=0)) @ direction
    shift = along @ cloud.z / (len(cloud) * along.std())
    rows = rng.choice(len(cloud), _POINTS)
    start, strides = cloud[rows], np.sign(along[rows]) * _STRIDE * rng.random(_POINTS)
    left, sizes, right = np.linalg.svd(slopes, full_matrices=False)
    # Only what the data pin down is pulled back.
    left, sizes, right = left[:, sizes > 1], sizes[sizes > 1], right[sizes > 1]
    pull = np.square(sizes) / (1 + np.square(sizes))

    def errors(z: Array) -> Array:
        found = measure(model(z).outputs - start.outputs) @ right.T
        return pull * found + (1 - pull) * ((z - pushed) @ left) * sizes

    z, velocity, rates = start.z, strides[:, None] * shift, np.ones((_POINTS, 1))
    with np.errstate(all="ignore"):
        for stride in range(1, _STRIDES + 1):
            before, pushed, z = z, start.z + stride * strides[:, None] * shift, z + velocity
            error = errors(z)
            for _ in range(_CORRECTIONS):
                z = z - (rates * error / sizes) @ left.T
                error, last = errors(z), error
                # The secant rule, as the slopes change along a funnel.
                achieved = ((last - error) * last).sum(axis=1) / np.square(last).sum(axis=1)
                rates = rates / np.clip(np.nan_to_num(achieved, nan=1), 0.5, 2)[:, None]
            velocity = z - before
        return z[np.square(error).sum(axis=1) < _ASTRAY**2]
