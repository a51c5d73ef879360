"""How much groundwater reaches the river? The model of docs/tutorial.md, in scikit-fem.

tiltwise run python/examples/aquifer.py --plot aquifer.png
"""

from functools import cache
from typing import Any

import numpy as np
import skfem
from scipy import stats
from skfem.models import laplace, unit_load

import tiltwise as tw

SIDE = 1000.0  # m
HILL_HEAD = 10.0  # m above the river, which runs along the west edge
WELLS = np.array([[130, 310, 370, 620, 690, 880], [580, 170, 830, 290, 710, 140]])  # east, north


@cache
def discretisation(level: int) -> tuple[Any, ...]:
    """Whatever does not depend on the parameters, built once for each level."""
    ticks = np.linspace(0, SIDE, 8 * 2**level + 1)
    mesh = skfem.MeshTri.init_tensor(ticks, ticks)
    basis = skfem.Basis(mesh, skfem.ElementTriP1())
    east, north = mesh.p[:, mesh.t].mean(axis=1)
    zone = np.where(east < SIDE / 2, 0, np.where(north < SIDE / 2, 1, 2))
    zones = [skfem.Basis(mesh, basis.elem, elements=np.flatnonzero(zone == z)) for z in range(3)]
    stiffness = [laplace.assemble(part) for part in zones]
    river, hill = np.flatnonzero(mesh.p[0] == 0), np.flatnonzero(mesh.p[0] == SIDE)
    return stiffness, unit_load.assemble(basis), basis.probes(WELLS), river, hill


def solve(x: np.ndarray, level: int) -> np.ndarray:
    """The heads in the six wells (m), then the flow into the river (m³/day)."""
    stiffness, area, at_wells, river, hill = discretisation(level)
    matrix = x[0] * stiffness[0] + x[1] * stiffness[1] + x[2] * stiffness[2]
    recharge = x[3] / 1000 * area
    head = np.zeros(len(area))
    head[hill] = HILL_HEAD
    head = skfem.solve(*skfem.condense(matrix, recharge, x=head, D=np.append(river, hill)))
    return np.append(at_wells @ head, (recharge - matrix @ head)[river].sum())


HEADS = [1.64, 3.23, 4.36, 7.1, 7.78, 9.93]  # m; simulated, with noise

problem = tw.Problem(
    prior=[stats.lognorm(1.0, scale=50)] * 3 + [stats.uniform(0.5, 1.0)],
    names=[
        "T west (m²/day)",
        "T south-east (m²/day)",
        "T north-east (m²/day)",
        "recharge (mm/day)",
    ],
    forward=solve,
    levels=3,
    likelihood=tw.Gaussian(HEADS, sd=0.05, observed=slice(0, 6)),
    quantity=lambda x, outputs: outputs[6],
)

if __name__ == "__main__":
    print(tw.estimate(problem, rng=0))
