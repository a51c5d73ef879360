"""Statistics over the repeats in paper_runs.py, as Markdown tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from paper_runs import DEFAULT, PROPOSALS, STUDIES, Record
from scipy import stats

from tiltwise.checks import Array
from tiltwise.problems import BENCHMARKS


@dataclass(frozen=True)
class Repeats:
    """The finished runs of one method at one setting."""

    records: list[Record]
    truth: float

    def __getitem__(self, field: str) -> Array:
        return np.array([record[field] for record in self.records])

    @property
    def errors(self) -> Array:
        """Relative to the truth."""
        return self["mean"] / self.truth - 1

    @property
    def rmse(self) -> float:
        return _rms(self.errors)

    @property
    def rmse_error(self) -> float:
        return float(stats.sem(self.errors**2) / (2 * self.rmse))

    @property
    def spreads(self) -> Array:
        """The standard deviation of each level's term, relative to the truth."""
        return self["terms"].std(axis=0, ddof=1) / self.truth


class Findings:
    def __init__(self, records: list[Record]) -> None:
        self._records: dict[tuple[str, str, float], list[Record]] = defaultdict(list)
        for record in records:
            if "failure" not in record:
                self._records[record["problem"], record["method"], record["setting"]].append(record)
        self._failures = [record for record in records if "failure" in record]

    def curve(self, name: str, method: str) -> list[Repeats]:
        """Every size or tolerance, the smallest first."""
        settings = sorted(key[2] for key in self._records if key[:2] == (name, method))
        return [self._at(name, method, setting) for setting in settings]

    def main(self, name: str, method: str) -> Repeats:
        """At the study's main sizes; for the default method, at the published target."""
        return self._at(name, method, 1.0 if method == DEFAULT else STUDIES[name].main[0])

    def _at(self, name: str, method: str, setting: float) -> Repeats:
        return Repeats(self._records[name, method, setting], BENCHMARKS[name].reference_mean)

    def tables(self) -> dict[str, str]:
        accuracy = "Problem|Method|RMSE|Bias|`error`|Work|CPU s|After level 0"
        proposals = "Problem|Option|RMSE|Change in the mean|Work|CPU after level 0"
        titles = "|".join(study.title for study in STUDIES.values())
        return {
            "accuracy": _table(accuracy, self._accuracy(), left=2) + self._footnote(),
            "findings": _table(f"Measured|{titles}", self._findings(), left=1),
            "proposals": _table(proposals, self._proposals(), left=2),
        }

    def _accuracy(self) -> Iterator[list[str]]:
        for name, study in STUDIES.items():
            methods = [method for method in study.methods(study.main) if method not in PROPOSALS]
            for row, method in enumerate([*methods, DEFAULT]):
                runs, target = self.main(name, method), BENCHMARKS[name].rtol
                yield [
                    "" if row else study.title,
                    method,
                    f"{runs.rmse / target:.2f} ± {runs.rmse_error / target:.2f}",
                    _mean(runs.errors / target),
                    f"{_rms(runs['error']) / runs.truth / target:.2f}",
                    _scientific(runs["work"].mean()),
                    f"{runs['seconds'].mean():.2f}",
                    "" if method == DEFAULT else f"{runs['seconds_after_level_0'].mean():.2f}",
                ]

    def _findings(self) -> Iterator[list[str]]:
        def first_sizes(name: str) -> str:
            return ", ".join(str(runs["setting"][0]) for runs in self.curve(name, "MLSMC"))

        def first_ess(name: str) -> str:
            curve = self.curve(name, "MLSMC")
            return ", ".join(f"{np.median(runs['ess'][:, 1]):.1%}" for runs in curve)

        def stall(name: str) -> str:
            return ", ".join(_mean(100 * runs.errors) for runs in self.curve(name, "LightSB"))

        def spread_cut(name: str) -> str:
            pairs = zip(self.curve(name, "MLSMC"), self.curve(name, "TransportMH"), strict=True)
            return ", ".join(f"{plain.spreads[1] / moved.spreads[1]:.1f}" for plain, moved in pairs)

        def sweep_factor(name: str) -> str:
            swept, still = self.main(name, "TransportMH"), self.main(name, "fine_sweeps=0")
            ratios = swept["variances"].mean(axis=0) / still["variances"].mean(axis=0)
            return ", ".join(f"{ratio:.1f}" for ratio in ratios[2:])

        rows: dict[str, Callable[[str], str]] = {
            "N_0": first_sizes,
            "Median ESS from level 0 to 1": first_ess,
            "LightSB's relative bias, %": stall,
            "Spread of the level-1 term, MLSMC / TransportMH": spread_cut,
            "Paired variance with 3 sweeps / with none, at levels 2 and up": sweep_factor,
        }
        return ([label, *map(cell, STUDIES)] for label, cell in rows.items())

    def _proposals(self) -> Iterator[list[str]]:
        for name, study in STUDIES.items():
            base, target = self.main(name, "TransportMH"), BENCHMARKS[name].rtol
            for row, option in enumerate(PROPOSALS):
                runs = self.main(name, option)
                _, ours, theirs = np.intersect1d(runs["seed"], base["seed"], return_indices=True)
                yield [
                    "" if row else study.title,
                    f"`{option}`",
                    f"× {runs.rmse / base.rmse:.2f}",
                    _mean((runs.errors[ours] - base.errors[theirs]) / target),
                    *(
                        f"× {runs[cost].mean() / base[cost].mean():.2f}"
                        for cost in ("work", "seconds_after_level_0")
                    ),
                ]

    def _footnote(self) -> str:
        lost = [
            f"{record['method']} on {record['problem']} from {record['setting']} points, "
            f"seed {record['seed']}"
            for record in self._failures
        ]
        return f"\n\nLeft out, because the cloud collapsed: {'; '.join(lost)}." if lost else ""


def _table(heading: str, rows: Iterable[list[str]], left: int) -> str:
    names = heading.split("|")
    rule = ["---"] * left + ["---:"] * (len(names) - left)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [names, rule, *rows])


def _rms(values: Array) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _mean(values: Array) -> str:
    return f"{values.mean():+.2f} ± {stats.sem(values):.2f}".replace("-", "−")


def _scientific(value: float) -> str:
    return np.format_float_scientific(value, 1, unique=False, exp_digits=1).replace("e+", "e")
