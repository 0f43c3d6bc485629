"""The report's tables, in a form that every output format starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from synshield.report import estimates
from synshield.report.estimates import MARKS, PARTS, Estimate
from synshield.report.grouping import Comparison, SeedGroup
from synshield.report.labels import printable
from synshield.report.runs import Problem

Entry = str | Estimate | None
PlainEntry = str | int | float | None
Figures = dict[str, list[Estimate | None]]  # by column

WORST, CERTIFIED, RECIPE = "Worst case", "Certified", "Recipe"
SHARES_NOTE = "Accuracy in %, with its 95% interval from sampling texts."
SEEDS_NOTE = "A mean over seeds is followed by ± their standard deviation."
CERTIFIED_NOTE = (
    f"{CERTIFIED}: the texts for which it is proved that no legal rewording flips them."
)
TRANSFER_NOTE = (
    "Each row's model reads the texts that the column's attack made on the column's model."
)
HEADINGS = {
    "attacks": "Accuracy under attack",
    "transfer": "Transfer",
    "clean": "Clean accuracy",
    "seconds": "Seconds",
    "queries": "Queries a text",
}


@dataclass
class ResultTable:
    kind: str  # one of HEADINGS, or problems
    title: str
    columns: list[str]
    rows: Sequence[Sequence[Entry]]
    labels: int  # this many leading columns hold text; the rest hold figures
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    recipes: dict[str, str] = field(default_factory=dict)  # by their letters in that column
    name: str = ""  # unique in its report, and safe as a file name

    @property
    def legend(self) -> list[str]:
        return [f"{RECIPE} {letter}: {settings}." for letter, settings in self.recipes.items()]

    def plain(self) -> tuple[list[str], list[list[PlainEntry]]]:
        """Return headers and rows with a column for each number. Shares are fractions."""
        columns: list[tuple[str, list[PlainEntry]]] = []
        last: list[tuple[str, list[PlainEntry]]] = []
        for place, (header, *entries) in enumerate(zip(self.columns, *self.rows, strict=True)):
            if place >= self.labels:
                parts = [e.parts() if isinstance(e, Estimate) else {} for e in entries]
                suffixes = [s for s in PARTS if not s or any(s in part for part in parts)]
                columns += [(header + s, [part.get(s) for part in parts]) for s in suffixes]
            elif header == RECIPE:  # in full, as there is no legend, and last, as they are long
                last = [(header, [self.recipes.get(letter, "") for letter in entries])]
            else:
                columns.append((header, entries))
        headers, values = zip(*columns, *last, strict=True)
        return list(headers), [list(row) for row in zip(*values, strict=True)]


def comparison_tables(comparisons: list[Comparison]) -> list[ResultTable]:
    # Only the job that trained a model timed that, and it may be in another comparison.
    records = [run.record for comparison in comparisons for run in comparison.runs]
    trained = {r.model_key: r.train_seconds for r in records if r.model_key and r.train_seconds}
    costs = [_costs(each, trained) for each in comparisons if each.command == "attack"]
    return [*map(_accuracies, comparisons), *chain(*costs)]


def problems_table(problems: list[Problem]) -> ResultTable:
    columns = [name.capitalize() for name in Problem._fields]
    return ResultTable("problems", "Jobs and files left out", columns, problems, len(columns))


def _accuracies(comparison: Comparison) -> ResultTable:
    rows, columns, command = comparison.rows, comparison.columns, comparison.command
    key = "noisy_accuracy" if command == "train" else "attacked_accuracy"
    figures = {"Clean": [estimates.clean(row) for row in rows]}
    figures |= {c: [estimates.share(row.runs_in(c), key) for row in rows] for c in columns if c}
    notes = [SHARES_NOTE]
    if command != "attack":
        notes += [TRANSFER_NOTE] if command == "transfer" else []
        kind = "clean" if command == "train" else command
        return _table(kind, comparison, figures, notes + comparison.notes)
    if len(columns) > 1:
        figures[WORST] = [estimates.worst_case(row, len(columns)) for row in rows]
        notes.append(f"{WORST}: the texts that no attack flips.")
    if any(proved := [estimates.certified(row) for row in rows]):
        figures[CERTIFIED] = proved
        notes.append(CERTIFIED_NOTE)
    if not comparison.settings["labelled"]:
        notes.append("The texts have no labels: accuracy is agreement with the model's own answer.")
    table = _table("attacks", comparison, figures, notes + comparison.notes)
    table.warnings = [f"Warning for {row.name}: {text}" for row in rows for text in _warnings(row)]
    return table


def _warnings(row: SeedGroup) -> Iterator[str]:
    if count := estimates.contradicted(row):
        yield (
            f"one run certifies {count:,} texts that another flips. "
            "Trust neither until both have been run again on one checkpoint."
        )
    if any(len({run.record.clean_accuracy for run in seed.values()}) > 1 for seed in row.seeds):
        yield "its runs differ in clean accuracy, so its answers vary with the machine or the run."
    yield from dict.fromkeys(printable(text) for run in row.runs for text in run.record.warnings)


def _costs(comparison: Comparison, trained: dict[str, float]) -> list[ResultTable]:
    rows, columns, n = comparison.rows, comparison.columns, comparison.n
    seconds, queries = (
        {c: [estimates.amount(row.runs_in(c), key, per) for row in rows] for c in columns}
        for key, per in [("attack_seconds", 1), ("queries", n)]
    )
    models = [{run.record.model_key for run in row.runs} for row in rows]
    times = [estimates.estimate([trained[k] for k in trained if k in keys]) for keys in models]
    seconds |= {"Training": times} if any(times) else {}
    note = f"Wall-clock seconds for all {n:,} texts, on whatever machine ran each job."
    return [
        _table("seconds", comparison, seconds, [note]),
        _table("queries", comparison, queries, []),
    ]


def _table(kind: str, comparison: Comparison, figures: Figures, notes: list[str]) -> ResultTable:
    groups = comparison.rows
    labels = {"Model": [row.model for row in groups]}
    if any(row.variant for row in groups):
        labels["Defense"] = [row.variant for row in groups]
    if comparison.recipes:
        labels[RECIPE] = [row.recipe for row in groups]
    if any(len(row.seeds) > 1 for row in groups):
        labels["Seeds"] = [_seed_count(row) for row in groups]
        notes = [*notes[:1], SEEDS_NOTE, *notes[1:]]
    marks = "".join(entry.marks for column in figures.values() for entry in column if entry)
    notes += [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in marks]
    rows = list(zip(*labels.values(), *figures.values(), strict=True))
    title, columns = f"{HEADINGS[kind]}: {comparison.title}", [*labels, *figures]
    return ResultTable(kind, title, columns, rows, len(labels), notes, recipes=comparison.recipes)


def _seed_count(row: SeedGroup) -> str:
    fewest = min(len(row.runs_in(column)) for seed in row.seeds for column in seed)
    return f"{fewest} to {len(row.seeds)}" if fewest < len(row.seeds) else str(fewest)
