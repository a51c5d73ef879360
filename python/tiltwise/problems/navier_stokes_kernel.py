"""Time stepping for the Navier–Stokes model, with fast Hartley transforms.

The five-point Laplacian on a periodic grid is diagonal in the basis cas(2πax) cas(2πby), where
cas = cos + sin. The transform to that basis is real and is its own inverse, up to a factor n², so
one routine does the work of both a forward and a backward real FFT.

A field is stored as *strips* of n packs that run along x. On coarse meshes the lanes are eight
samples, and a strip is one y. Otherwise the lanes are eight neighbouring y's of one sample.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiltwise import threads
from tiltwise.checks import Array
from tiltwise.problems import navier_stokes_model as model
from tiltwise.problems import simd
from tiltwise.problems.simd import LANES, Packs, inlined, kernel, subroutine

ROOT_TWO = 2**0.5
FIELDS = 6  # in the workspace of _integrate, followed by one strip


class Tables(NamedTuple):
    """What a mesh needs, laid out for 1 or 8 samples at a time."""

    fields: Array  # half a step of diffusion, the inverse of -Δ, the force
    twiddles: Array  # (n, 2): the cosine and sine of 2πk / n
    order: NDArray[np.intp]  # the numbers below n / 8, with their bits reversed
    sources: NDArray[np.intp]  # where the initial Hartley coefficients go
    sensors: NDArray[np.intp]  # where the observed values are


def solve(rows: Array, n: int) -> Array:
    """The observations for each row of parameters, on n × n points."""
    together = LANES if n <= 16 and len(rows) >= LANES else 1
    out = np.empty((len(rows), 2, model.SENSORS**2))
    spectra, tables = rows @ _initial_spectrum(), _tables(n, together)

    def solve_span(span: slice) -> None:
        work = simd.workspace(FIELDS * n * n * together // LANES + n)
        _integrate(spectra[span], together, *tables, work, out[span])

    threads.share(solve_span, len(rows), n**3, together)
    return out.reshape(len(rows), 2 * model.SENSORS**2)


_WAVE_NUMBERS = np.arange(-model.TOP_WAVE, model.TOP_WAVE + 1)


@cache
def _initial_spectrum() -> Array:
    """The matrix from parameters to the Hartley coefficients of ω(0), the same on every mesh."""
    grid = np.arange(8) / 8
    angle = 2 * np.pi * np.outer(_WAVE_NUMBERS, grid)
    cas = (np.cos(angle) + np.sin(angle)) / len(grid)
    return np.einsum("ax,by,xyk->kab", cas, cas, model.modes(grid)).reshape(model.DIMENSION, -1)


@cache
def _tables(n: int, together: int) -> Tables:
    x, y = np.indices((n, n))
    span = LANES // together  # the y's in a strip
    place = (y // span * n + x) * LANES + y % span
    laplacian = (2 * n) ** 2 * (np.sin(np.pi * x / n) ** 2 + np.sin(np.pi * y / n) ** 2)
    half_step = np.exp(-model.VISCOSITY * laplacian / (2 * n))
    inverse = np.divide(1, laplacian, out=np.zeros((n, n)), where=laplacian > 0)
    fields = np.empty((3, n * n * together))
    for lane in range(together):
        fields[:, place + lane] = half_step, inverse, model.force(x / n, y / n) / n**3
    angle = 2 * np.pi * np.arange(n) / n
    order = np.arange(n // 8).reshape((2,) * (n.bit_length() - 4)).T.flatten()
    sources = place[np.ix_(_WAVE_NUMBERS, _WAVE_NUMBERS)].flatten()
    sensors = place[:: n // model.SENSORS, :: n // model.SENSORS].flatten()
    return Tables(fields, np.column_stack([np.cos(angle), np.sin(angle)]), order, sources, sensors)


class Plan(NamedTuple):
    """The shape of a field, and what transforming it needs."""

    n: int
    strips: int
    twiddles: Array
    order: NDArray[np.intp]
    spare_field: Packs
    spare_strip: Packs


@inlined
def _hartley_8(x: Packs, gap: int, out: Packs, stride: int) -> None:
    """Transform x[0], x[gap], ..., x[7 gap] into out[0], out[stride], ..., out[7 stride]."""
    sum0, difference0 = x[0] + x[4 * gap], x[0] - x[4 * gap]
    sum1, difference1 = x[gap] + x[5 * gap], x[gap] - x[5 * gap]
    sum2, difference2 = x[2 * gap] + x[6 * gap], x[2 * gap] - x[6 * gap]
    sum3, difference3 = x[3 * gap] + x[7 * gap], x[3 * gap] - x[7 * gap]
    even, odd = sum0 + sum2, sum1 + sum3
    out[0], out[4 * stride] = even + odd, even - odd
    even, odd = difference0 + difference2, ROOT_TWO * difference1
    out[stride], out[5 * stride] = even + odd, even - odd
    even, odd = sum0 - sum2, sum1 - sum3
    out[2 * stride], out[6 * stride] = even + odd, even - odd
    even, odd = difference0 - difference2, ROOT_TWO * difference3
    out[3 * stride], out[7 * stride] = even + odd, even - odd


@subroutine
def _merge(x: Packs, stride: int, length: int, plan: Plan) -> None:
    """Join neighbouring transforms of one length, in pairs, into transforms of twice the length."""
    half, end, skip = length * stride, plan.n * stride, plan.n // (2 * length)
    for start in range(0, end, 2 * half):
        for k in (start, start + half // 2):
            x[k], x[k + half] = x[k] + x[k + half], x[k] - x[k + half]
    for wave in range(1, length // 2):
        cos, sin = plan.twiddles[wave * skip, 0], plan.twiddles[wave * skip, 1]
        k, mirror = wave * stride, half - wave * stride
        while k < end:
            a, b = x[k + half], x[mirror + half]
            a, b = cos * a + sin * b, sin * a - cos * b
            x[k], x[k + half] = x[k] + a, x[k] - a
            x[mirror], x[mirror + half] = x[mirror] + b, x[mirror] - b
            k, mirror = k + 2 * half, mirror + 2 * half


@subroutine
def _transform_and_turn(source: Packs, target: Packs, plan: Plan) -> None:
    """Transform along x, then swap x and y."""
    n, blocks = plan.n, plan.n // 8
    across_samples = plan.strips == n
    for strip in range(plan.strips):
        out, stride = (target + strip, n) if across_samples else (plan.spare_strip, 1)
        for block in range(blocks):
            _hartley_8(
                source + strip * n + plan.order[block], blocks, out + 8 * block * stride, stride
            )
        length = 8
        while length < n:
            _merge(out, stride, length, plan)
            length *= 2
        if not across_samples:
            for block in range(blocks):
                simd.transpose(out + LANES * block, target + block * n + LANES * strip)


@inlined
def _transform(source: Packs, target: Packs, plan: Plan) -> None:
    _transform_and_turn(source, plan.spare_field, plan)
    _transform_and_turn(plan.spare_field, target, plan)


@subroutine
def _advect(omega: Packs, psi: Packs, force: Packs, out: Packs, plan: Plan) -> None:
    """f - u·∇ω, times the step 1 / n and the transform's factor 1 / n²."""
    n, count, scale = plan.n, plan.n * plan.strips, 0.25 / plan.n
    for start in range(0, count, n):
        below, above = (start - n) & (count - 1), (start + n) & (count - 1)
        for x in range(n):
            k, left, right = start + x, start + ((x - 1) & (n - 1)), start + ((x + 1) & (n - 1))
            omega_below, omega_above = omega[below + x], omega[above + x]
            psi_below, psi_above = psi[below + x], psi[above + x]
            if plan.strips != n:
                omega_below = simd.previous_lanes(omega_below, omega[k])
                omega_above = simd.next_lanes(omega[k], omega_above)
                psi_below = simd.previous_lanes(psi_below, psi[k])
                psi_above = simd.next_lanes(psi[k], psi_above)
            along_x = (psi_above - psi_below) * (omega[right] - omega[left])
            along_y = (psi[right] - psi[left]) * (omega_above - omega_below)
            out[k] = force[k] + scale * (along_y - along_x)


@inlined
def _step(state: Packs, tables: Packs, plan: Plan) -> None:
    """One step of RK4, with diffusion as an integrating factor."""
    count = plan.n * plan.strips
    half_step, inverse, force = tables, tables + count, tables + 2 * count
    total, omega, psi, slope = (
        state + count,
        state + 2 * count,
        state + 3 * count,
        state + 4 * count,
    )
    for k in range(count):
        omega[k], psi[k] = state[k], state[k] * inverse[k]
    for stage in range(4):
        _transform(omega, omega, plan)
        _transform(psi, psi, plan)
        _advect(omega, psi, force, slope, plan)
        _transform(slope, slope, plan)
        if stage == 3:
            break
        for k in range(count):
            if stage == 0:
                start, change = half_step[k] * state[k], half_step[k] * slope[k]
                state[k], total[k], probe = start, start + change * (1 / 6), start + change * 0.5
            elif stage == 1:
                total[k], probe = total[k] + slope[k] * (1 / 3), state[k] + slope[k] * 0.5
            else:
                total[k], probe = (
                    total[k] + slope[k] * (1 / 3),
                    half_step[k] * (state[k] + slope[k]),
                )
            omega[k], psi[k] = probe, probe * inverse[k]
    for k in range(count):
        state[k] = half_step[k] * total[k] + slope[k] * (1 / 6)


@kernel
def _integrate(
    spectra: Array,
    together: int,
    fields: Array,
    twiddles: Array,
    order: NDArray[np.intp],
    sources: NDArray[np.intp],
    sensors: NDArray[np.intp],
    work: Array,
    out: Array,
) -> None:
    n, samples = twiddles.shape[0], spectra.shape[0]
    strips = n * together // LANES
    state, count = simd.aligned(work), n * strips
    omega = state + count
    plan = Plan(n, strips, twiddles, order, state + (FIELDS - 1) * count, state + FIELDS * count)
    for first in range(0, samples, together):
        lanes = together if first + together <= samples else samples - first
        for k in range(count):
            state[k] = 0.0
        for lane in range(lanes):
            for k in range(sources.size):
                simd.floats(state)[sources[k] + lane] = spectra[first + lane, k]
        for time in range(2):
            for _ in range(n // 2):
                _step(state, simd.packs(fields), plan)
            _transform(state, omega, plan)
            for lane in range(lanes):
                for k in range(sensors.size):
                    out[first + lane, time, k] = simd.floats(omega)[sensors[k] + lane]
