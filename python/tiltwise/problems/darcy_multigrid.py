"""Conjugate gradients with a multigrid preconditioner, for the Darcy model on fine meshes.

The preconditioner is a symmetric V-cycle: one red-black Gauss–Seidel sweep on each side, bilinear
interpolation, the same elements on each coarser mesh, and elimination on 8 × 8 squares. The work
is proportional to the number of nodes.

One sample is solved at a time. The square is cut along x into eight slabs, one for each lane, so
a stencil reads whole packs. A field holds the slab's n / 8 columns of nodes, laid out as in
`conductances`, between two *halo* columns that repeat the neighbouring slabs' nearest ones.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiltwise import threads
from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.problems import simd
from tiltwise.problems.darcy_direct import band_size, factor, mesh_table, substitute
from tiltwise.problems.darcy_model import OUTPUTS, WAVES, sensors
from tiltwise.problems.darcy_permeability import (
    COEFFICIENTS,
    centroid_cosines,
    conductances,
    load_coefficients,
)
from tiltwise.problems.simd import LANES, Pack, Packs, inlined, kernel, subroutine

TOLERANCE = 1e-12  # for the root mean square of the V-cycle's estimate of the error in p
MAX_ITERATIONS = 200  # draws from the prior take about a dozen

COARSEST = LANES  # one column in each slab
RED, BLACK = 0, 1  # the parity of i + j
FIELDS = 6  # in a Grid

# The workspace holds, in order: the coefficients, the coarsest mesh's unknowns and its band, a
# Grid for each mesh from the coarsest up, and the two fields that conjugate gradients add.
_UNKNOWNS = COEFFICIENTS
_BAND = _UNKNOWNS + COARSEST * (COARSEST + 2)
_GRIDS = _BAND + band_size(COARSEST) + 1


def solve(rows: Array, n: int) -> Array:
    """The observations for each row of parameters, on n × n squares."""
    out = np.empty((len(rows), OUTPUTS))
    size, *tables = _layout(n)

    def solve_span(span: slice) -> None:
        work = simd.workspace(size)
        row = span.start + _solve(simd.writable(rows[span]), n, *tables, work, out[span])
        if row < span.stop:
            raise RunError(
                f"the Darcy solver did not converge on {n} × {n} squares for row {row} of x, whose "
                f"largest entry has size {abs(rows[row]).max():.3g}: the permeability's contrast "
                "is too great"
            )

    threads.share(solve_span, len(rows), 2 * n * n)
    return out


@cache
def _layout(n: int) -> tuple[int, Array, NDArray[np.intp], Array]:
    """The workspace's size, every mesh's table, and the sensors' nodes and weights."""
    meshes = [COARSEST << k for k in range((n // COARSEST).bit_length())]
    size = _GRIDS + FIELDS * sum(map(_field_size, meshes)) + 2 * _field_size(n)
    tables = [mesh_table(COARSEST)]
    for m in meshes[1:]:
        columns = np.arange(-1, m // LANES)[:, None] + np.arange(0, m, m // LANES)
        tables.append(centroid_cosines(m, columns))
    i, j, weights = sensors(n)
    lane, column = divmod(i, n // LANES)
    return size, np.concatenate(tables), (column * (n + 2) + j) * LANES + lane, weights


class Grid(NamedTuple):
    """One mesh of the hierarchy. Each field points to the first node after its western halo."""

    n: int
    height: int  # the distance between columns
    end: int  # where the eastern halo starts
    east: Packs
    north: Packs
    inverse: Packs  # of the stencil's diagonal; zero at x = 0, where p is given
    residual: Packs
    correction: Packs
    spare: Packs


@subroutine
def _field_size(n: int) -> int:
    return (n // LANES + 2) * (n + 2)


@subroutine
def _grid(work: Packs, n: int) -> Grid:
    start, coarser, size = work + _GRIDS + (n + 2), n // 2, _field_size(n)
    while coarser >= COARSEST:
        start, coarser = start + FIELDS * _field_size(coarser), coarser // 2
    return Grid(
        n,
        n + 2,
        n // LANES * (n + 2),
        start,
        start + size,
        start + 2 * size,
        start + 3 * size,
        start + 4 * size,
        start + 5 * size,
    )


@inlined
def _assemble(work: Packs, table: Packs, finest: int) -> None:
    """Factor the coarsest mesh's stencil, and fill in every other mesh's."""
    factor(work, table, COARSEST, work + _BAND)
    table, n = table + 4 * COARSEST * WAVES, 2 * COARSEST
    while n <= finest:
        g, columns = _grid(work, n), n // LANES + 1
        conductances(work, table, columns, n, g.east - g.height, g.north - g.height)
        for start in range(0, g.end, g.height):
            for k in range(start, start + n + 1):
                g.inverse[k] = 1.0 / (
                    g.east[k] + g.east[k - g.height] + g.north[k] + g.north[k - 1]
                )
        for j in range(n + 1):
            simd.floats(g.inverse)[j * LANES] = 0.0
        table, n = table + 2 * (columns + n) * WAVES, 2 * n


@subroutine
def _fill_halos(g: Grid, field: Packs) -> None:
    """Zeros come in at the two ends: they are the pressure at x = 1, and unused before x = 0."""
    zero = simd.spread(0.0)
    for j in range(g.n + 1):
        field[j - g.height] = simd.previous_lanes(zero, field[g.end - g.height + j])
        field[g.end + j] = simd.next_lanes(field[j], zero)


@subroutine
def _net_inflow(g: Grid, p: Packs, out: Packs) -> Pack:
    """-A p, and its product with p. Taking differences first keeps it accurate where κ is large."""
    _fill_halos(g, p)
    product = simd.spread(0.0)
    for start in range(0, g.end, g.height):
        southward = simd.spread(0.0)
        for k in range(start, start + g.n + 1):
            here, west = p[k], k - g.height
            from_north = g.north[k] * (p[k + 1] - here)
            along_x = g.east[k] * (p[k + g.height] - here) + g.east[west] * (p[west] - here)
            out[k] = inflow = along_x + (from_north - southward)
            product, southward = product + inflow * here, from_north
    return product


@inlined
def _pull(g: Grid, k: int) -> Pack:
    """The neighbours' corrections, weighted by their conductances."""
    e, west = g.correction, k - g.height
    along_x = g.east[k] * e[k + g.height] + g.east[west] * e[west]
    return along_x + g.north[k] * e[k + 1] + g.north[k - 1] * e[k - 1]


@subroutine
def _relax(g: Grid, colour: int) -> None:
    _fill_halos(g, g.correction)
    for i in range(g.n // LANES):
        for k in range(i * g.height + ((i + colour) & 1), i * g.height + g.n + 1, 2):
            g.correction[k] = (g.residual[k] + _pull(g, k)) * g.inverse[k]


@inlined
def _descend(g: Grid, coarse: Grid) -> None:
    """Relax from zero, and hand down what is left of the residual. It is zero at black nodes."""
    for k in range(g.end):
        g.correction[k] = g.residual[k] * g.inverse[k]
    _relax(g, BLACK)
    _fill_halos(g, g.correction)
    centres = g.spare  # the residual at the centres of the coarse squares
    for start in range(g.height, g.end, 2 * g.height):
        for k in range(start + 1, start + g.n, 2):
            centres[k] = _pull(g, k)
    _fill_halos(g, centres)
    for i in range(coarse.n // LANES):
        for j in range(coarse.n + 1):
            k = 2 * (i * g.height + j)
            west, east = centres + k - g.height, centres + k + g.height
            around = west[-1] + west[1] + east[-1] + east[1]
            coarse.residual[i * coarse.height + j] = _pull(g, k) + 0.25 * around


@inlined
def _ascend(g: Grid, coarse: Grid) -> None:
    """Add the coarse correction at the red nodes, and relax in the opposite order."""
    _fill_halos(coarse, coarse.correction)
    for i in range(coarse.n // LANES):
        west = coarse.correction + i * coarse.height
        east, corners = west + coarse.height, g.correction + 2 * i * g.height
        centres = corners + (g.height + 1)
        for j in range(coarse.n):
            corners[2 * j] += west[j]
            centres[2 * j] += 0.25 * (west[j] + west[j + 1] + east[j] + east[j + 1])
        corners[g.n] += west[coarse.n]
    for colour in (BLACK, RED):
        _relax(g, colour)


@inlined
def _solve_coarsest(work: Packs, g: Grid) -> None:
    """Lane i of a field is column i here. Elimination repeats the one system in every lane."""
    p, width = work + _UNKNOWNS, COARSEST - 1
    for j in range(COARSEST + 1):
        for i in range(1, COARSEST):
            p[j * width + i - 1] = simd.floats(g.residual + j)[i]
    substitute(work + _BAND, g.n, p)
    for j in range(COARSEST + 1):
        for i in range(1, COARSEST):
            simd.floats(g.correction + j)[i] = simd.floats(p + j * width + i - 1)[0]


@inlined
def _v_cycle(work: Packs, finest: int) -> None:
    n = finest
    while n > COARSEST:
        _descend(_grid(work, n), _grid(work, n // 2))
        n //= 2
    _solve_coarsest(work, _grid(work, n))
    while n < finest:
        _ascend(_grid(work, 2 * n), _grid(work, n))
        n *= 2


@inlined
def _conjugate_gradients(work: Packs, g: Grid, p: Packs, direction: Packs) -> bool:
    """Whether p converged. Updated residuals drift, so only one computed afresh can say yes."""
    for k in range(g.end):
        p[k] = direction[k] = 0.0
    for j in range(g.n + 1):
        simd.floats(p + j)[0] = 1.0
    afresh, last_energy = True, np.inf
    for _ in range(MAX_ITERATIONS):
        if afresh:
            _net_inflow(g, p, g.residual)
        _v_cycle(work, g.n)
        squares = products = simd.spread(0.0)
        for k in range(g.end):
            squares += g.correction[k] * g.correction[k]
            products += g.correction[k] * g.residual[k]
        if simd.lane_sum(squares) <= TOLERANCE * TOLERANCE * g.n * g.n:
            if afresh:
                return True
            afresh, last_energy = True, np.inf
            continue
        energy = simd.lane_sum(products)
        for k in range(g.end):
            direction[k] = g.correction[k] + energy / last_energy * direction[k]
        step = -energy / simd.lane_sum(_net_inflow(g, direction, g.spare))
        for k in range(g.end):
            p[k] += step * direction[k]
            g.residual[k] += step * g.spare[k]
        afresh, last_energy = False, energy
    return False


@kernel
def _solve(
    rows: Array,
    n: int,
    tables: Array,
    nodes: NDArray[np.intp],
    weights: Array,
    space: Array,
    out: Array,
) -> int:
    """The number of rows solved before the first that did not converge."""
    work = simd.aligned(space)
    g = _grid(work, n)
    p = g.spare + _field_size(n)
    for row in range(rows.shape[0]):
        load_coefficients(rows, row, 0, work)
        _assemble(work, simd.packs(tables), n)
        if not _conjugate_gradients(work, g, p, p + _field_size(n)):
            return row
        for k in range(OUTPUTS):
            out[row, k] = 0.0
            for corner in range(3):
                out[row, k] += weights[k, corner] * simd.floats(p)[nodes[k, corner]]
    return rows.shape[0]
