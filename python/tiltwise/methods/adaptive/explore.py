"""Find the posterior, and learn on the way which levels can stand in for the finest.

A cloud of points is tempered from the prior. Before each rise in beta, pilot solves check that the
corrected base level is still close to the finer ones *at that temperature*; if it is not, a finer
level becomes the base. So a coarse level is never trusted to discard a region. The same test lets
an emulator take the cloud through many temperatures for one batch of solves: a leap.

Nothing here depends on the tolerance, and nothing here can bias the answer: the cloud only shapes
the sampler.
"""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.methods.adaptive.corrections import Corrections
from tiltwise.methods.adaptive.discrepancy import misfit
from tiltwise.methods.adaptive.ladder import Ladder
from tiltwise.methods.adaptive.pilots import relevance
from tiltwise.methods.adaptive.surrogate import BaseLevel, Emulator, sensitivity
from tiltwise.numerics.moves import Cloud, StepSizes
from tiltwise.numerics.polynomial import fit_polynomial
from tiltwise.numerics.streams import Streams
from tiltwise.numerics.tempering import Tempering
from tiltwise.numerics.weights import ess, next_step, resample
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver, failed

_PARTICLES = 512
_MOST_TEMPERATURES = 300
_LEAP_MISFIT = 2.0
_LEAP_ESS = 0.05
_EMULATOR_MISFIT = 1.5
_TRAINING_PER_MISFIT = 4000


class LostError(RunError):
    """Tempering did not reach the posterior."""


@dataclass(frozen=True)
class Fit:
    """An emulator, with its held-out residuals at the latest points and their weights."""

    emulator: Emulator
    residuals: Array
    weights: Array
    explained: bool  # whether it accounts for most of the outputs' variation


class Explorer:
    """The weighted `cloud` stands for prior · likelihood^beta, under the corrected base level."""

    def __init__(self, solver: Solver, scorer: Scorer, streams: Streams) -> None:
        self.solver, self.scorer, self.problem = solver, scorer, solver.problem
        self.rng = streams.next("explore")
        self.size = max(_PARTICLES, 3 * self.problem.dimension)
        self.corrections = Corrections(solver, scorer, Ladder(self.problem))
        self.sizes = StepSizes()
        self.beta = 0.0
        self.fit: Fit | None = None
        self.prior_cloud: Cloud | None = None
        self._history: list[tuple[float, Cloud]] = []

    @property
    def model(self) -> BaseLevel:
        return self.corrections.model

    def explore(self, base: int = 0) -> None:
        """Temper to the posterior; start again if the finest levels turn out to move it far."""
        for surprises in range(4):
            self._start(self.problem.finest if surprises == 3 else base, watch_all=surprises > 0)
            self._temper()
            self._correct(final=True)
            if self._agreement > 0.1:
                break
        self._train()

    def sample(self, size: int, beta: float | None = None) -> Cloud:
        """An equally weighted cloud at `beta`, by resampling alone."""
        return self.cloud[resample(self.log_weights_at(beta or self.beta), size, self.rng)]

    def tempering(self, emulated: bool) -> Tempering:
        model = self.fit.emulator if emulated and self.fit else self.model
        return Tempering(model, self._sensitivity, self.sizes, self.rng)

    def include(self, z: Array) -> None:
        """Take in points of high posterior weight that the cloud had missed."""
        cloud = Cloud.join([self.sample(self.size), self.model(z)])
        alive = np.where(np.isfinite(cloud.log_likelihood), 0, -np.inf)
        self._adopt(self.tempering(emulated=False).refresh(cloud, alive, 1.0, self.size, forget=3))
        self._history = []
        self._correct(final=True)
        self._train()

    def _start(self, base: int, watch_all: bool) -> None:
        self.corrections = Corrections(
            self.solver, self.scorer, Ladder(self.problem, base), watch_all
        )
        self.beta, self._history = 0.0, []
        clouds: list[Cloud] = []
        # Small batches first, so that a mistake in the user's functions shows at once.
        for size in (8, 120, self.size - 128, *[self.size] * 15):
            if np.isfinite(self.solver.max_work):
                affordable = (self.solver.max_work - self.solver.work) / self.problem.costs[base]
                size = int(np.clip(affordable, 1, size))
            clouds.append(self.model(self.rng.standard_normal((size, self.problem.dimension))))
            clouds = [cloud for cloud in clouds if cloud.outputs.shape[1] == self.solver.length]
            self._adopt(Cloud.join(clouds))
            alive = np.isfinite(self.cloud.log_likelihood)
            if len(clouds) == 1:
                self.scorer.quantity(self.cloud.z, self.cloud.outputs)
            if len(self.cloud) >= 120 and failed(self.cloud.outputs).mean() > 0.98:
                raise RunError(f"nearly every solve fails. {self.solver.last_failure}")
            self.prior_cloud = self.cloud
            if len(self.cloud) >= self.size and alive.sum() >= self.size / 8:
                return
        if alive.any():
            return
        if not self.model.exact:
            return self._start(self.problem.finest, watch_all)
        raise RunError(f"the likelihood is zero at all {len(alive)} points drawn from the prior")

    def _temper(self) -> None:
        for _ in range(_MOST_TEMPERATURES):
            self._correct(final=False)
            if self.beta == 0 or self._history[-1][1].z is not self.cloud.z:
                self._remember(self.beta or self._next_beta() / 4)
            self._fit_emulator()
            if not self._leap():
                self._step()
            if self.beta == 1:
                return
        raise LostError(f"{_MOST_TEMPERATURES} steps of tempering did not reach the posterior")

    def _correct(self, final: bool) -> None:
        """Refit the corrections for the next temperature, promoting the base while they fail."""
        before = self.cloud.log_likelihood
        while True:
            beta = 1.0 if final else self._next_beta()
            weak = self.corrections.learn(self.sample(self.size, beta), beta, final, self._rescore)
            if weak is None:
                break
            self.corrections.promote(weak)
            self._history = []
            self._rescore(self.model(self.cloud.z))
        alive = np.isfinite(before) & np.isfinite(self.log_weights)
        self._agreement = (
            ess(self.cloud.log_likelihood[alive] - before[alive]) if alive.any() else 0
        )

    def _rescore(self, cloud: Cloud | None = None) -> tuple[Cloud, float]:
        """Reweight the cloud for a changed model. Returns a sample at the next beta, and that."""
        self.cloud = cloud or self.model.score(self.cloud.z, self.cloud.outputs)
        beta = self._next_beta()
        return self.sample(self.size, beta), beta

    def _adopt(self, cloud: Cloud, log_density: Array | None = None) -> None:
        """Take a cloud drawn from prior · exp(log_density); by default, from its own target."""
        self.cloud = cloud
        if log_density is None:
            log_density = self.beta * cloud.log_likelihood if self.beta else np.zeros(len(cloud))
        self._log_density = log_density

    @property
    def log_weights(self) -> Array:
        return self.log_weights_at(self.beta)

    def log_weights_at(self, beta: float) -> Array:
        alive = np.isfinite(self.cloud.log_likelihood) & np.isfinite(self._log_density)
        log_weights = np.full(len(alive), -np.inf)
        log_weights[alive] = beta * self.cloud.log_likelihood[alive] - self._log_density[alive]
        return log_weights

    def _next_beta(self) -> float:
        if self.beta == 1:
            return 1.0
        rows = resample(self.log_weights, len(self.cloud), np.random.default_rng(0))
        step = next_step(self.cloud.log_likelihood[rows], 1 - self.beta)
        return 1.0 if step == 1 - self.beta else self.beta + step

    def _step(self) -> None:
        self.beta = self._next_beta()
        tempering = self.tempering(emulated=False)
        self._adopt(tempering.refresh(self.cloud, self.log_weights, self.beta, self.size))
        self._remember(self.beta)

    def _leap(self) -> bool:
        """Temper on the emulator as far as it can be trusted, if that is at least one step."""
        beta = self._next_beta()
        if self.fit is None or not self.fit.explained:
            return False
        own = self._misfit(beta)
        if own > 2 * _LEAP_MISFIT:
            return False
        reach = _LEAP_MISFIT / (own + self.corrections.doubt + 1e-300)
        return self._visit(min(1.0, beta * max(reach, 1)))

    def _visit(self, beta: float) -> bool:
        """Solve a batch from the emulator's posterior at `beta`, and adopt it if it is true."""
        tempering = self.tempering(emulated=True)
        cloud = tempering.model(self.sample(self.size).z)
        start = self.beta
        if start > 0:
            alive = np.where(np.isfinite(cloud.log_likelihood), 0, -np.inf)
            cloud = tempering.refresh(cloud, alive, start, self.size)
        cloud = tempering.advance(cloud, start, beta)
        rows = np.unique(cloud.z[:, 0], return_index=True, return_counts=True)
        keep = self.rng.permutation(len(rows[1]))[: self.size // 2]
        cloud, copies = cloud[rows[1][keep]], rows[2][keep]
        solved = self.model(cloud.z)
        log_density = beta * cloud.log_likelihood - np.log(copies)
        with np.errstate(invalid="ignore"):
            agreement = ess(
                np.nan_to_num(
                    beta * solved.log_likelihood - log_density, nan=-np.inf, neginf=-np.inf
                )
            )
        if agreement < _LEAP_ESS:
            self._history.insert(-1, (self._history[-1][0], solved))
            return False
        self.beta = beta
        self._adopt(solved, log_density)
        self._remember(beta)
        return True

    def _train(self) -> None:
        """Improve the emulator at the posterior while that saves solves, or else drop it."""
        if not self._history:
            self._remember(1.0)
        previous = np.inf
        while True:
            self._fit_emulator()
            own = self._misfit(1.0) if self.fit else np.inf
            known = self.fit.weights.sum() if self.fit else 0
            if own > 2 * _LEAP_MISFIT or own > 0.95 * previous:
                break
            if known >= min(_TRAINING_PER_MISFIT * own, 4 * self.size):
                break
            previous = own
            if not (self._visit(1.0) and self._visit(1.0)):
                own = np.inf
                break
        self.emulator_misfit = own
        if own > _EMULATOR_MISFIT:
            self.fit = None

    def _remember(self, beta: float) -> None:
        self._history.append((beta, self.cloud))

    def _misfit(self, beta: float) -> float:
        assert self.fit is not None
        cloud = self.model.predicted(self.sample(self.size, beta))
        return misfit(self.scorer, cloud, self.fit.residuals, self.fit.weights, beta)

    def _fit_emulator(self) -> None:
        betas = np.concatenate([np.full(len(cloud), beta) for beta, cloud in self._history])
        known = Cloud.join([cloud for _, cloud in self._history])
        weights = relevance(betas, betas[-1]) * ~failed(known.outputs)
        # The latest copy of each point, and the latest points.
        rows = len(known) - 1 - np.unique(known.z[::-1, 0], return_index=True)[1]
        rows = np.sort(rows[weights[rows] > 0])[-6 * self.size :]
        known, weights = self.model.predicted(known[rows]), weights[rows]
        self.fit = None
        if len(rows) < 8:
            self._sensitivity = np.zeros((self.problem.dimension,) * 2)
            return
        self._sensitivity = sensitivity(self.problem, known.z, known.outputs, weights, betas[-1])
        inputs = self.problem.prior_map.natural(known.z)
        polynomial = fit_polynomial(inputs, known.outputs, weights, self._sensitivity)
        latest = weights > 0.9
        if latest.sum() < 8:
            return
        residuals = polynomial.ridge.held_out[latest]
        variation = known.outputs[latest].var(axis=0) + 1e-300
        explained = np.median(np.square(residuals).mean(axis=0) / variation) < 0.5
        self.fit = Fit(Emulator(self.scorer, polynomial), residuals, weights[latest], explained)
