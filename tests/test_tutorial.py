"""docs/tutorial.md, followed from top to bottom in an empty folder."""

import re
import shlex
import sys
from pathlib import Path

import matplotlib
import numpy as np
from scipy import optimize, stats

import tiltwise as tw
from tiltwise.cli import main

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
SOLVER, PROBLEM, AFTERWARDS, ODE = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)
COMMANDS = re.findall(r"^tiltwise (.*)$", TUTORIAL, re.MULTILINE)
REACH = stats.t(10).isf(1e-3 / 2)  # errors, for a false-alarm rate of 1e-3 at the fewest dof


def executed(source):
    exec(source, names := {})
    return names


def flow_by_quadrature(solve, heads):
    """Its posterior mean and sd. Heads depend on u = log(T / recharge) alone, and flow scales."""

    def misfit(outputs):
        return (outputs[..., :6] - heads) / 0.05

    def at(u):
        return solve(np.append(np.exp(u), 1), 2)

    fit = optimize.least_squares(lambda u: misfit(at(u)), np.log([50.0] * 3))
    covariance = np.linalg.inv(fit.jac.T @ fit.jac)
    u = stats.qmc.MultivariateNormalQMC(fit.x, covariance, rng=0).random(128)
    outputs, recharge = np.array([at(point) for point in u]), 0.5 + (np.arange(200) + 0.5) / 200
    log_weights = -np.square(misfit(outputs)).sum(axis=1) / 2
    log_weights -= stats.multivariate_normal(fit.x, covariance).logpdf(u)
    log_prior = -np.square(u[:, :, None] + np.log(recharge / 50)).sum(axis=1) / 2
    weights, flows = np.exp(log_weights[:, None] + log_prior), outputs[:, 6:] * recharge
    mean = np.average(flows, weights=weights)
    return mean, np.sqrt(np.average(np.square(flows - mean), weights=weights))


def test_the_aquifer(tmp_path, monkeypatch, capfd):
    example = (ROOT / "python" / "examples" / "aquifer.py").read_text(encoding="utf-8")
    assert SOLVER in example and PROBLEM in example
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    Path("aquifer.py").write_text(SOLVER + PROBLEM, encoding="utf-8")
    assert [main(shlex.split(command)) for command in COMMANDS] == [0, 0]
    assert "came from the store" in capfd.readouterr().out and Path("aquifer.png").exists()
    afterwards, model = executed(AFTERWARDS), executed(SOLVER + PROBLEM)
    assert afterwards["draws"].shape == (100, 4)
    mean, sd = flow_by_quadrature(model["solve"], np.array(model["HEADS"]))
    assert (
        f"about {round(mean, -1):,.0f} m³" in TUTORIAL
        and f"about {round(sd, -1):.0f} m³" in TUTORIAL
    )
    result = tw.load("aquifer.npz")
    assert abs(result.mean - mean) < REACH * result.error < sd / 4


def test_the_ode():
    names = executed(ODE)
    result, days = names["result"], np.array(names["DAYS"])
    grid = np.stack(np.meshgrid(np.linspace(0.25, 0.55, 200), np.linspace(1.1, 1.9, 200)), axis=-1)
    rate, exponent = grid[..., :1], grid[..., 1:]
    flows = (1 + (exponent - 1) * rate * days) ** (1 / (1 - exponent))  # the exact solution
    weights = stats.norm(flows, 0.01).pdf(names["FLOWS"]).prod(axis=-1)
    weights *= stats.lognorm(0.5, scale=0.3).pdf(rate[..., 0])
    mean = np.einsum("ij,ijk->k", weights, grid) / weights.sum()
    assert result.converged and (np.abs(result.mean - mean) < REACH * result.error).all()
