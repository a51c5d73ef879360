"""What the search for neglected tails does with a reference or corrections that are wrong."""

from dataclasses import replace

import numpy as np
import pytest
from hard_problems import linear, model

from tiltwise.methods.adaptive.explore import Explorer
from tiltwise.methods.adaptive.search import Searcher
from tiltwise.methods.adaptive.survey import Survey
from tiltwise.numerics.reference_fit import Form
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver


def explored(problem):
    explorer = Explorer(Survey(Solver(problem), Scorer(problem), np.random.default_rng(0)))
    with explorer.solver.phase("explore"):
        explorer.explore(emulate=False)
    return explorer.emulation


def test_a_mode_that_no_draw_reaches_is_reported_and_stays_in_the_cloud():
    problem = model(lambda x, level: np.c_[x[:, 0] ** 2, x[:, 1]], [4, 0], 0.002, levels=1)
    searcher = Searcher(explored(problem))
    cloud = searcher.start
    searcher.clouds, share = [cloud], np.mean(cloud.z[:, 0] < 0)
    one_sided = searcher.tempering.reference(cloud[cloud.z[:, 0] > 0], 1.0, Form.PLAIN)
    with searcher.emulation.survey.solver.phase("explore"):
        searches = [searcher.search(one_sided, 512) for _ in range(3)]
    assert 0.3 < share < 0.7 and not any(search.is_good for search in searches)
    assert searches[-1].heavy == pytest.approx(share, abs=0.02)


def test_corrections_that_invent_mass_are_refitted():
    case = linear()
    emulation = explored(case.problem)
    survey, ladder = emulation.survey, emulation.survey.model.ladder
    z = survey.sample(1.0).z[:32] + 0.3
    with survey.solver.phase("explore"):
        right = survey.model.predicted(survey.model(z))
        assert not emulation.recorrects(z)
        fit, shift = ladder.rungs[0].fit, case.problem.likelihood.data - right.outputs.mean(axis=0)
        wrong = replace(ladder.rungs[0], fit=replace(fit, intercept=fit.intercept + shift))
        survey.corrections.ladder = replace(ladder, rungs=(wrong, *ladder.rungs[1:]))
        assert emulation.recorrects(z)
        assert survey.model(z).log_likelihood == pytest.approx(right.log_likelihood, abs=0.5)
