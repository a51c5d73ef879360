"""Banded elimination for the Darcy model on coarse meshes, eight samples at a time.

The stencil is a network of conductances. Removing a node joins each pair of its neighbours, and a
pivot is the sum of the conductances that leave its node. Nothing is subtracted, so any contrast in
κ leaves the pressures accurate (the idea of Grassmann, Taksar and Heyman's algorithm).

The unknowns are the nodes (i, j) with 0 < i < n, numbered j (n - 1) + i - 1. Each has a row of
n + 1 packs in the band: its pivot's reciprocal, its links to the next n - 1 unknowns, and its
link to the boundary. n - 1 unused rows follow, so that no loop needs a special last case.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from tiltwise import threads
from tiltwise.checks import Array
from tiltwise.problems import simd
from tiltwise.problems.darcy_model import OUTPUTS, sensors
from tiltwise.problems.darcy_permeability import (
    COEFFICIENTS,
    centroid_cosines,
    conductances,
    load_coefficients,
)
from tiltwise.problems.simd import LANES, Packs, kernel, subroutine


def solve(rows: Array, n: int) -> Array:
    """The observations for each row of parameters, on n × n squares."""
    out = np.empty((len(rows), OUTPUTS))

    def solve_span(span: slice) -> None:
        work = simd.workspace(COEFFICIENTS + 2 + n * (n + 2) + band_size(n))
        _solve(simd.writable(rows[span]), n, mesh_table(n), *_sensors(n), work, out[span])

    threads.share(solve_span, len(rows), 2 * n * n, LANES)
    return out


def band_size(n: int) -> int:
    """The packs that `factor` needs: the band, then two arrays of conductances."""
    return n * (n + 2) * (n + 3)


@cache
def mesh_table(n: int) -> Array:
    return centroid_cosines(n, np.repeat(np.arange(n), LANES).reshape(n, LANES))


@cache
def _sensors(n: int) -> tuple[NDArray[np.intp], Array]:
    """Where `_solve` keeps each sensor's nodes, and their weights. p = 1 is at -1, p = 0 at -2."""
    i, j, weights = sensors(n)
    return np.select([i == 0, i == n], [-1, -2], j * (n - 1) + i - 1), weights


@subroutine
def factor(coefficients: Packs, table: Packs, n: int, band: Packs) -> Packs:
    """Fill `band` with the LDLᵀ factors. Returns the conductances from the nodes at x = 0."""
    width, height = n + 1, n + 2
    east = band + n * height * width
    north = east + n * height
    conductances(coefficients, table, n, n, east, north)
    for k in range(n * height * width):
        band[k] = 0.0
    for j in range(n + 1):
        for i in range(1, n):
            row = band + (j * (n - 1) + i - 1) * width
            row[n - 1] = north[i * height + j]
            row[1 if i < n - 1 else n] = east[i * height + j]
        band[j * (n - 1) * width + n] = east[j]
    for unknown in range(n * n - 1):
        _eliminate(band + unknown * width, n)
    return east


@subroutine
def _eliminate(row: Packs, n: int) -> None:
    """Share a node's links among its later neighbours, and keep each one's share in its row."""
    pivot = row[n]
    for k in range(n - 1, 0, -1):
        pivot += row[k]
    row[0] = inverse = 1.0 / pivot
    for k in range(1, n):
        share, neighbour = row[k] * inverse, row + k * (n + 1)
        row[k] = share
        neighbour[n] += share * row[n]
        for later in range(1, n - k):
            neighbour[later] += share * row[k + later]


@subroutine
def substitute(band: Packs, n: int, p: Packs) -> None:
    """Turn the inflow at each unknown into its pressure. n - 1 zeros must follow the unknowns."""
    for unknown in range(n * n - 1):
        row, inflow = band + unknown * (n + 1), p[unknown]
        for k in range(1, n):
            p[unknown + k] += row[k] * inflow
    for unknown in range(n * n - 2, -1, -1):
        row = band + unknown * (n + 1)
        pressure = row[0] * p[unknown]
        for k in range(n - 1, 0, -1):
            pressure += row[k] * p[unknown + k]
        p[unknown] = pressure


@kernel
def _solve(
    rows: Array,
    n: int,
    table: Array,
    nodes: NDArray[np.intp],
    weights: Array,
    work: Array,
    out: Array,
) -> None:
    coefficients = simd.aligned(work)
    p = coefficients + COEFFICIENTS + 2
    band = p + n * (n + 2)
    p[-1] = 1.0
    for first in range(0, rows.shape[0], LANES):
        load_coefficients(rows, first, 1, coefficients)
        inlet = factor(coefficients, simd.packs(table), n, band)
        for k in range(n * (n + 2)):
            p[k] = 0.0
        for j in range(n + 1):
            p[j * (n - 1)] = inlet[j]
        substitute(band, n, p)
        lanes = LANES if first + LANES <= rows.shape[0] else rows.shape[0] - first
        for k in range(OUTPUTS):
            band[k] = (
                weights[k, 0] * p[nodes[k, 0]]
                + weights[k, 1] * p[nodes[k, 1]]
                + weights[k, 2] * p[nodes[k, 2]]
            )
        for lane in range(lanes):
            for k in range(OUTPUTS):
                out[first + lane, k] = simd.floats(band)[k * LANES + lane]
