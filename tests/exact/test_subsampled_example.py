"""The subsampling example draws from the posterior that quadrature on all the data gives."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from rejection_models import FALSE_ALARM
from scipy import integrate, special, stats

import tiltwise as tw

ROOT = Path(__file__).parents[2]
EXAMPLE = str(ROOT / "python/examples/subsampled_posterior.py")


def fit(games):
    example = runpy.run_path(EXAMPLE)
    x, won = example["simulate"](games, seed=0)
    slopes, _ = example["draw_slopes"](x, won, size=30_000, seed=1)
    grid = slopes.mean() + slopes.std() * np.linspace(-12, 12, 2001)
    log_density = special.log_expit(np.outer(grid, x * (2 * won - 1))).sum(axis=1)
    cdf = integrate.cumulative_simpson(np.exp(log_density - log_density.max()), initial=0)
    return stats.kstest(slopes, lambda slope: np.interp(slope, grid, cdf / cdf[-1])).pvalue


@pytest.mark.parametrize("games", [100, 3000])
def test_the_draws_follow_the_posterior(games):
    assert fit(games) > FALSE_ALARM


def test_the_proposal_alone_does_not(monkeypatch):
    def untilted(propose, estimate, bound, size, rng):
        return tw.Draws(propose(size, np.random.default_rng(rng)), None, None, 0)

    monkeypatch.setattr(tw, "poisson_rejection", untilted)
    assert fit(100) < FALSE_ALARM


def test_the_script_reads_few_games(capsys):
    assert runpy.run_path(EXAMPLE, run_name="__main__")["draws"].calls < 1000
    assert "100,000 exact draws" in capsys.readouterr().out


def test_the_code_in_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/exact-sampling.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall("```python\n(.*?)```", page, re.DOTALL)), names)
    assert isinstance(names["draws"], tw.Draws)
