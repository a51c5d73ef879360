"""When a run is over, and whether it has converged."""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.goal import DEFAULT_ACCURACY, Goal
from tiltwise.methods.adaptive.tally import FEWEST_DOF, ROUNDING, Summary

MOST_SAMPLES = 40_000  # times the default goal's: 200 times its accuracy
_ROOM = 2.0
_PATIENCE = 64  # how much a sample may grow while only its diagnostics fail
_REPAIR_PATIENCE = 12
_MOST_GROWTH = 256  # how much it may grow before it meets the default goal
_SLOW_RATE = 0.25
_BLOW_UP = 25
_GUESS = 2.0  # nats, and standard deviations of the part that was reached
_ZERO = 1e-3  # posterior standard deviations


@dataclass(frozen=True)
class Verdict:
    converged: bool
    reason: str


class Stopping:
    def __init__(self, goal: Goal, units: Array | float) -> None:
        self.goal, self._units = goal, units
        self._first_size = self._doubted_at = self._doubted_work = self._default_met_at = 0.0
        self._least_variance = np.inf
        self._awaited_events = False  # once they come, it takes longer to count enough
        self._doubted_errors: Array | float = 0.0

    def error(self, summary: Summary) -> Array:
        return self.errors(summary)[1:]

    def errors(self, summary: Summary) -> Array:
        """Of the log evidence and the mean.

        Once a few samples have been seen to rule them, they are not believed to fall as fast as
        the root of the sample's size: with heavy tails they don't.
        """
        slowly = self._doubted_errors * (self._doubted_at / summary.size) ** _SLOW_RATE
        return np.maximum(np.sqrt(summary.variance), slowly)

    def tolerance(self, size: Array, sd: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.goal.tolerance(size * self._units, sd * self._units) / self._units

    def judge(self, summary: Summary, work: float) -> Verdict | None:
        """`work` is what the samples behind the summary cost. None means go on."""
        self._first_size = self._first_size or summary.size
        error, stuck = self.error(summary), summary.stuck
        # A mean near zero could stray far enough by chance to meet a relative tolerance.
        tolerance = self.tolerance(np.abs(summary.mean) - 3 * error, summary.goal_sd)
        met = error <= tolerance
        met |= (summary.sd <= _rounding(summary)) & ~stuck & (error <= _rounding(summary))
        # Uneven weights make a rough error bar, which will do if it has room to be wrong.
        roomy = (_ROOM * error <= tolerance).all() and summary.evenness[0] < 2 * FEWEST_DOF
        if met.all() and _reliable(summary, FEWEST_DOF / (_ROOM if roomy else 1)):
            return Verdict(True, "the tolerance is met")
        if (met | stuck).all():
            if not self._doubted_at:
                self._doubted_at, self._doubted_work = summary.size, work
                common = np.append(True, summary.unseen_sd == 0)
                self._doubted_errors = np.sqrt(summary.variance) * common * met.all()
            self._awaited_events |= bool(stuck.any())
            patience = _MOST_GROWTH if self._awaited_events and not stuck.any() else _PATIENCE
            futile = (error > _PATIENCE * tolerance)[~met].any()
            if summary.size > patience * self._doubted_at or (
                futile and work > _PATIENCE * self._doubted_work
            ):
                return Verdict(False, _HEAVY_TAILS if met.all() else _RARE_EVENT)
        if self.goal.max_work is None:
            return self._hopeless(summary, error, ~met & ~stuck, work)
        return None

    def distrust(self, summary: Summary) -> Verdict:
        """End a run whose sampler misses an unknown part of the mass, with errors to match."""
        self._doubted_at, self._doubted_errors = summary.size, _GUESS * np.append(1.0, summary.sd)
        return Verdict(False, _UNREACHED)

    def weights_are_wild(self, summary: Summary) -> bool:
        """Whether a few weights have blown up the error bar, or still rule it after a long wait."""
        waited = 0 < _REPAIR_PATIENCE * self._doubted_at < summary.size
        blown = summary.variance[0] > _BLOW_UP * self._least_variance
        self._least_variance = min(self._least_variance, summary.variance[0])
        return bool((waited or blown) and summary.evenness[0] < FEWEST_DOF)

    def _hopeless(
        self, summary: Summary, error: Array, open_: np.ndarray, work: float
    ) -> Verdict | None:
        if not open_.any():
            return None
        hoped = self.tolerance(np.abs(summary.mean) + 3 * error, summary.goal_sd)[open_]
        mean, sd, error = np.abs(summary.mean[open_]), summary.sd[open_], error[open_]
        default = DEFAULT_ACCURACY * summary.goal_sd[open_]
        if (error <= default).all():
            self._default_met_at = self._default_met_at or summary.size
        if summary.size > max(
            _MOST_GROWTH * self._first_size, 4 * MOST_SAMPLES * self._default_met_at
        ):
            return Verdict(False, _NO_PROGRESS)
        far, zero = hoped * np.sqrt(MOST_SAMPLES) < default, mean < 3 * error
        if (
            self.goal.atol is None
            and self.goal.rtol
            and (zero & (far | (error < _ZERO * sd))).any()
        ):
            return Verdict(False, _ZERO_MEAN)
        if not far.any():
            return None
        projected = work * np.square(error / hoped).max()
        return Verdict(
            False,
            f"the tolerance needs over {MOST_SAMPLES:,} times the default goal's samples, "
            f"a projected work of {projected:.2g}; loosen it, or give max_work to go on",
        )


def _reliable(summary: Summary, fewest: float) -> bool:
    """Whether no few samples decide the error bars. Of many components, some look bad by chance."""
    dof = np.append(summary.evenness[0], summary.evenness[1:][summary.sd > _rounding(summary)])
    low = np.quantile(dof, 0.1, method="lower")
    return bool(min(dof[0], low, 2.5 * dof.min()) >= fewest)


def _rounding(summary: Summary) -> Array:
    return ROUNDING * np.abs(summary.mean)


_HEAVY_TAILS = (
    "a few samples dominate the error bar, so it can't be trusted: the quantity or the importance "
    "weights have very heavy tails"
)
_UNREACHED = (
    "the sampler can't reach all of the posterior, so the error is only a guess: long chains "
    "find a narrow region, such as the neck of a funnel, that it misses. If the noise is unknown, "
    "let forward return only the predictions, and the likelihood compare them with the data; "
    "otherwise bound any unknown scales away from zero, or reparametrise"
)
_RARE_EVENT = (
    "the quantity may hide a rare event or very heavy tails: it varies far more just beyond the "
    "posterior samples than among them, so its spread is unknown; give atol, or a larger one"
)
_NO_PROGRESS = "the error is not falling as samples are added: the weights are too uneven"
_ZERO_MEAN = (
    "the mean can't be told from zero, so the projected work to meet a relative tolerance has no "
    "bound; give atol"
)
