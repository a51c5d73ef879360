"""Explore, build a sampler, and sample until the goal is met."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.goal import Goal
from tiltwise.methods.adaptive.cliffs import CoarseError
from tiltwise.methods.adaptive.explore import Explorer
from tiltwise.methods.adaptive.forecast import Forecast
from tiltwise.methods.adaptive.production import Production
from tiltwise.methods.adaptive.rarities import Rarities
from tiltwise.methods.adaptive.sampler import Sampler, build_sampler
from tiltwise.methods.adaptive.stopping import Stopping, Verdict
from tiltwise.methods.adaptive.survey import Survey
from tiltwise.methods.adaptive.tally import Summary
from tiltwise.numerics.streams import Streams
from tiltwise.numerics.tempering import LostError
from tiltwise.numerics.weights import ess, log_mean, normalise
from tiltwise.progress import Progress
from tiltwise.result import Result, Sample, Term
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import BudgetSpentError, Solver

_REPAIRS = 3
_REVIEW_GROWTH = 4  # of the work, between reviews of what the solves can teach
_WORTH_A_RESTART = 1.8
_LEAST_VARIANCE, _POOR_SAMPLER = 0.1, 3.0  # of the first term, relative to the posterior's
_BROKEN_SAMPLER = 40.0  # variances of a term's weights, relative to the posterior's mass
_BROKEN_STAGE = 8.0


@dataclass(frozen=True)
class Adaptive:
    """The default method. It has nothing to tune."""

    def run(self, solver: Solver, goal: Goal, streams: Streams, progress: Progress) -> Result:
        return _Run(solver, goal, streams, progress).result()


class _Run:
    def __init__(self, solver: Solver, goal: Goal, streams: Streams, progress: Progress) -> None:
        self.solver, self.goal, self.streams, self.progress = solver, goal, streams, progress
        self.problem, self.scorer = solver.problem, Scorer(solver.problem)
        self.survey = Survey(solver, self.scorer, streams.next("explore"))
        self.explorer = Explorer(self.survey)
        self.summary: Summary | None = None
        self.earlier: Result | None = None
        self.rarities: Rarities | None = None

    def result(self) -> Result:
        try:
            with self.solver.phase("explore"):
                self.explorer.explore()
                cloud = self.survey.predicted(1.0)
                self.scorer.choose_units(cloud.z, cloud.outputs)
            outcome: Verdict | int = self._sample(repairs=_REPAIRS)
            for repairs in reversed(range(_REPAIRS)):
                if isinstance(outcome, int):
                    self._repair(outcome, repairs)
                    outcome = self._sample(repairs)
            assert isinstance(outcome, Verdict)
        except (BudgetSpentError, LostError) as error:
            outcome = Verdict(False, f"{error}, and the tolerance is not met")
            self._set_aside()
            if self.earlier is None:
                return self._unfinished(str(error))
            return replace(self.earlier, reason=outcome.reason, ledger=self.solver.ledger())
        return self._finished(outcome)

    def _sample(self, repairs: int) -> Verdict | int:
        """Sample until there is a verdict, or a stage turns out to be worth repairing."""
        self._begin()
        while True:
            with self.solver.phase("sample"):
                self.production.step(self.summary)
                self.summary = summary = self.production.summary()
            if not self.production.trial.is_sound and summary.mass > 0:
                return self.stopping.distrust(summary)
            broken = self._broken_stage(summary)
            if broken is not None and repairs > 0:
                return broken
            if not summary.mass > 0:
                raise LostError("the levels' terms cancel, so no posterior mass was found")
            verdict = self.stopping.judge(summary, self.solver.work - self._began)
            if verdict is not None:
                return verdict
            tolerance = self.stopping.tolerance(np.abs(summary.mean), summary.goal_sd)
            self.progress.accuracy(self.stopping.error(summary), tolerance)
            if self.solver.work > _REVIEW_GROWTH * self._reviewed:
                self._review(summary)

    def _review(self, summary: Summary) -> None:
        """Refit to the sample's own solves, and start afresh if that is cheaper or safer."""
        had_edges = self.survey.has_edges
        try:
            with self.solver.phase("explore"):
                self.explorer.learn_from(self.production.reap())
                cheaper = self._is_cheaper_afresh(summary)
        except CoarseError:
            self._set_aside(refuted=True)
            with self.solver.phase("explore"):
                self.explorer.explore(careful=True)
            return self._begin()
        self._reviewed = self.solver.work
        if cheaper or self.survey.has_edges > had_edges:
            self._set_aside()
            self._begin(self.production.keepers[0].resampled(self.survey.rng))

    def _begin(self, sample: Array | None = None, may_explore: bool = True) -> None:
        """Start a fresh sample from what is known now."""
        with self.solver.phase("explore"):
            sampler = self._sampler(sample)
            self.forecast = forecast = Forecast(self.explorer.emulation)
            self.mesh_error = forecast.mesh_error()
            prior, rng = self.explorer.prior_cloud, self.streams.next("outskirts")
            assert prior is not None
            found = Rarities.find(
                forecast, (prior, self.explorer.prior_level), sampler.annealer, rng
            )
            self.rarities = rarities = found.or_else(self.rarities or found)
            clues = rarities.leaps.clues
            if len(clues) and may_explore and self.explorer.follow(clues):
                return self._begin(may_explore=False)
            self.production = Production(forecast, sampler, rarities, self.streams)
        self.stopping = Stopping(self.goal, self.scorer.units)
        self._began = self._reviewed = self.solver.work
        self._thorough = sample is not None

    def _sampler(self, sample: Array | None) -> Sampler:
        while True:
            with suppress(CoarseError):
                return build_sampler(self.explorer.emulation, sample)
            self.explorer.explore(self.survey.model.ladder.base + 1, careful=True)

    def _is_cheaper_afresh(self, summary: Summary) -> bool:
        production, variances = self.production, Forecast(self.explorer.emulation).variances()
        if len(variances) != len(production.levels):
            return False  # the refitted emulator is no good, but the one in use has been
        first = (
            float(np.max(summary.term_variances[0, 1:] / self.forecast.scale**2)) + _LEAST_VARIANCE
        )
        hoped = first if self._thorough or first < _POOR_SAMPLER else first / 2
        now = production.price(self.forecast.variances(), first)
        return _WORTH_A_RESTART * production.price(variances, hoped) < now

    def _set_aside(self, refuted: bool = False) -> None:
        """Keep the best answer so far, in case the work runs out before there is a better one.

        Wild weights have `refuted` any earlier answer, however small its error.
        """
        if self.summary is not None and self.summary.mass > 0:
            answers = [self._finished(Verdict(False, ""))]
            answers += [] if refuted or self.earlier is None else [self.earlier]
            self.earlier = min(answers, key=lambda answer: np.log(answer.error + 1e-300).sum())
        self.summary = None

    def _broken_stage(self, summary: Summary) -> int | None:
        """The stage whose weights show that what lies below it misses much of its mass."""
        variances = summary.term_variances[:, 0]
        limits = np.full(len(variances), _BROKEN_STAGE)
        limits[0] = _BROKEN_SAMPLER
        if not ((variances <= limits).all() and summary.mass > 0):
            return int(np.argmax(np.nan_to_num(variances / limits, nan=np.inf)))
        if self.stopping.weights_are_wild(summary):
            counts = self.production.tally.counts
            return int(np.argmax(np.where(counts > 0, variances / np.maximum(counts, 1), 0)))
        return None

    def _repair(self, stage: int, repairs_left: int) -> None:
        production, explorer = self.production, self.explorer
        level = production.levels[stage]
        self._set_aside(refuted=True)
        with self.solver.phase("explore"):
            if repairs_left == _REPAIRS - 1 or (stage == 0 and not production.emulated):
                clues = [z for keeper in production.keepers[: stage + 1] for z in keeper.heaviest()]
                explorer.include(np.array(clues))
            else:
                base = self.survey.model.ladder.base
                explorer.explore(max(level, base), careful=True, emulate=level > base)

    def _prior_values(self) -> Array:
        cloud = self.explorer.prior_cloud
        assert cloud is not None
        values = self.scorer.quantity(cloud.z, cloud.outputs)
        return np.where(np.isnan(values), np.nan_to_num(np.fmax.reduce(values, axis=0)), values)

    def _finished(self, verdict: Verdict) -> Result:
        summary, production = self.summary, self.production
        assert summary is not None
        return Result(
            mean=self._shaped(summary.mean),
            sd=self._shaped(summary.sd),
            error=self._shaped(self.stopping.error(summary)),
            dof=self._shaped(summary.dof[1:], power=0),
            converged=verdict.converged,
            reason=verdict.reason,
            mesh_error=None if self.mesh_error is None else self._shaped(self.mesh_error),
            log_evidence=float(production.log_scale + np.log(summary.mass)),
            log_evidence_error=float(self.stopping.errors(summary)[0]),
            ledger=self.solver.ledger(),
            terms=self._terms(summary),
            seed=self.streams.seed,
            sample=self._best_sample(summary),
        )

    def _terms(self, summary: Summary) -> tuple[Term, ...]:
        production = self.production
        return tuple(
            Term(
                level=-1 if stage == 0 and production.emulated else level,
                samples=int(production.tally.counts[stage]),
                mean=self._shaped(summary.term_means[stage]),
                variance=self._shaped(summary.term_variances[stage, 1:], power=2),
                ess=float(1 / (1 + summary.term_variances[stage, 0])),
            )
            for stage, level in enumerate(production.levels)
        )

    def _best_sample(self, summary: Summary) -> Sample:
        """The stage whose points best trade their number against their distance from the finest."""
        samples = []
        for stage, keeper in enumerate(self.production.keepers):
            if (kept := keeper.first()) is not None:
                z, weights = kept
                size = weights.sum() ** 2 / np.square(weights).sum()
                size /= 3 if stage == 0 and self.production.annealer.states else 1
                distance = summary.term_variances[stage + 1 :, 0].sum() / 50
                samples.append((1 / size + distance, z, weights, size))
        _, z, weights, size = min(samples, key=lambda sample: sample[0])
        return Sample(self.problem.prior_map(z), weights / weights.sum(), float(size))

    def _unfinished(self, reason: str) -> Result:
        """The exploring cloud's answer. No level is vouched for, so its error is the prior's."""
        if self.explorer.prior_cloud is None:
            raise InputError(
                f"max_work = {self.solver.max_work:.3g} does not pay for a first answer"
            )
        cloud = self.survey.model.predicted(self.survey.population.cloud)
        self.scorer.choose_units(cloud.z, cloud.outputs)
        log_weights = self.survey.population.log_weights(1.0)
        weights = normalise(log_weights)
        values = np.nan_to_num(self.scorer.quantity(cloud.z, cloud.outputs))
        mean = weights @ values
        error = np.sqrt(np.square(self._prior_values() - mean).mean(axis=0))
        return Result(
            mean=self._shaped(mean),
            sd=self._shaped(np.sqrt(weights @ np.square(values - mean))),
            error=self._shaped(np.where(error > 0, error, np.inf)),
            dof=self._shaped(np.full(len(mean), max(len(cloud) - 1.0, 1)), power=0),
            converged=False,
            reason=f"{reason} before sampling could begin, so the estimate is rough",
            mesh_error=None,
            log_evidence=log_mean(self.explorer.prior_cloud.log_likelihood),
            log_evidence_error=np.inf,
            ledger=self.solver.ledger(),
            terms=(),
            seed=self.streams.seed,
            sample=Sample(self.problem.prior_map(cloud.z), weights, ess(log_weights) * len(cloud)),
        )

    def _shaped(self, values: Array, power: int = 1) -> Array:
        """In the user's shape, and that power of the user's units."""
        with np.errstate(over="ignore"):
            for _ in range(power):
                values = values * self.scorer.units
        return values.reshape(self.scorer.quantity_shape)[()]
