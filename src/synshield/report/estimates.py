"""A table's figure: the mean over seeds, with its spread and its interval."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from synshield.evaluation.results import wilson_interval
from synshield.report.grouping import SeedGroup
from synshield.report.runs import Run

CUT_SHORT = "†"
NOT_BY_TEXT = "‡"
FEWER_ATTACKS = "§"
MARKS = {
    CUT_SHORT: "A time or query limit cut some searches short, so the figure may be too high.",
    NOT_BY_TEXT: "The lowest of the attacks' figures: without each run's examples.jsonl, their "
    "flips cannot be added up.",
    FEWER_ATTACKS: "Not every attack in the table was run on this model.",
}
PARTS = ("", " low", " high", " sd", " seeds", " marks")  # each ends a column's name in CSV


@dataclass(frozen=True)
class Estimate:
    mean: float
    seeds: int
    spread: float | None  # the standard deviation over seeds
    # Of a share: the 95% interval from sampling texts. Seeds share their texts, so more of them
    # do not narrow it.
    interval: tuple[float, float] | None
    marks: str = ""

    def text(self) -> str:
        """Return the figure with its spread. Shares are in percent."""
        scale = 100 if self.interval else 1
        digits = 1 if self.interval or 10 <= self.mean < 100 else 0 if self.mean >= 100 else 2
        spread = "" if self.spread is None else f" ± {self.spread * scale:,.{digits}f}"
        return f"{self.mean * scale:,.{digits}f}{spread}{self.marks}"

    def interval_text(self) -> str:
        return "–".join(f"{100 * end:.1f}" for end in self.interval or ())

    def parts(self) -> dict[str, float | str]:
        ends, seeds = self.interval or (None, None), self.seeds if self.seeds > 1 else None
        values = (self.mean, *ends, self.spread, seeds, self.marks or None)
        return {part: value for part, value in zip(PARTS, values, strict=True) if value is not None}


def estimate(values: Sequence[float], n: int | None = None) -> Estimate | None:
    """Summarise a value for each seed: shares of `n` texts or, without `n`, plain amounts."""
    if not values:
        return None
    mean = statistics.fmean(values)
    spread = statistics.stdev(values) if len(values) > 1 else None
    return Estimate(mean, len(values), spread, wilson_interval(mean, n) if n else None)


def share(runs: Sequence[Run], key: str) -> Estimate | None:
    values = [run.figure(key) for run in runs if run.has(key)]
    found = estimate(values, runs[0].record.n if runs else None)
    if found and key == "attacked_accuracy" and _cut_short(runs):
        return replace(found, marks=CUT_SHORT)
    return found


def amount(runs: Sequence[Run], key: str, per: int) -> Estimate | None:
    return estimate([run.figure(key) / per for run in runs if run.has(key)])


def clean(row: SeedGroup) -> Estimate | None:
    return share([next(iter(seed.values())) for seed in row.seeds], "clean_accuracy")


def certified(row: SeedGroup) -> Estimate | None:
    """Each run's proofs are a lower bound, so the highest of a model's runs is one too."""
    key = "certified_accuracy"
    best = [max(seed.values(), key=lambda r: (r.has(key), r.figure(key))) for seed in row.seeds]
    return share(best, key)


def worst_case(row: SeedGroup, attacks: int) -> Estimate | None:
    """Return the share of texts that no attack flips, over the seeds that met the most attacks."""
    most = max(map(len, row.seeds))
    seeds = [list(seed.values()) for seed in row.seeds if len(seed) == most]
    runs = [run for seed in seeds for run in seed]
    doubts = {
        CUT_SHORT: _cut_short(runs),
        NOT_BY_TEXT: most > 1 and any(run.examples is None for run in runs),
        FEWER_ATTACKS: most < attacks,
    }
    found = estimate([_unflipped(seed) for seed in seeds], runs[0].record.n)
    return found and replace(found, marks="".join(mark for mark in doubts if doubts[mark]))


def contradicted(row: SeedGroup) -> int:
    """Count the texts that one run of a model certifies and another gets wrong or flips."""
    return sum(
        len(set().union(*(r.lost for r in runs)) & set().union(*(r.certified for r in runs)))
        for runs in (seed.values() for seed in row.seeds)
    )


def _unflipped(runs: list[Run]) -> float:
    lost = set().union(*(run.lost for run in runs))
    n = runs[0].record.n
    return min((n - len(lost)) / n, *(run.figure("attacked_accuracy") for run in runs))


def _cut_short(runs: Sequence[Run]) -> bool:
    return any(run.record.cut_short for run in runs)
