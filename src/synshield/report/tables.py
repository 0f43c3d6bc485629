"""The report's tables, in a form that every output format starts from."""

from dataclasses import dataclass, field

from synshield.report import estimates
from synshield.report.estimates import MARKS, Estimate
from synshield.report.grouping import Comparison, SeedGroup
from synshield.report.labels import printable
from synshield.report.runs import Problem

Entry = str | Estimate | None
PlainEntry = str | int | float | None

WORST, CERTIFIED, RECIPE = "Worst case", "Certified", "Recipe"
SHARES_NOTE = "Accuracy in %, with its 95% interval from sampling texts."
SEEDS_NOTE = "A mean over seeds is followed by ± their standard deviation."


@dataclass
class ResultTable:
    kind: str  # attacks, transfer, clean, seconds, queries or problems
    title: str
    columns: list[str]
    rows: list[list[Entry]]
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
        headers = self.columns[: self.labels]
        rows: list[list[PlainEntry]] = [list(map(str, row[: self.labels])) for row in self.rows]
        for place, column in list(enumerate(self.columns))[self.labels :]:
            parts = [_parts(row[place]) for row in self.rows]
            for suffix in ("", " low", " high", " sd", " seeds", " marks"):
                if not suffix or any(part.get(suffix) is not None for part in parts):
                    headers.append(column + suffix)
                    for row, part in zip(rows, parts, strict=True):
                        row.append(part.get(suffix))
        if self.recipes:  # in full, as there is no legend, and last, as they are long
            place = headers.index(RECIPE)
            headers.append(headers.pop(place))
            for row in rows:
                row.append(self.recipes.get(str(row.pop(place)), ""))
        return headers, rows


def comparison_tables(comparisons: list[Comparison]) -> list[ResultTable]:
    builders = {"attack": _attacks, "transfer": _transfer, "train": _clean}
    tables = [builders[comparison.command](comparison) for comparison in comparisons]
    # Only the job that trained a model timed that, and it may be in another comparison.
    trained = {
        run.record.model_key: run.record.train_seconds
        for comparison in comparisons
        for row in comparison.rows
        for run in row.runs
        if run.record.model_key and run.record.train_seconds is not None
    }
    for comparison in comparisons:
        if comparison.command == "attack":
            tables += [_seconds(comparison, trained), _queries(comparison)]
    return tables


def problems_table(problems: list[Problem]) -> ResultTable:
    columns = ["Run", "Status", "Job", "Reason"]
    rows: list[list[Entry]] = [list(problem) for problem in problems]
    return ResultTable("problems", "Jobs and files left out", columns, rows, labels=len(columns))


def _attacks(comparison: Comparison) -> ResultTable:
    figures = {"Clean": [estimates.clean(row) for row in comparison.rows]}
    figures |= _shares(comparison, "attacked_accuracy")
    notes = [SHARES_NOTE]
    if len(comparison.columns) > 1:
        figures[WORST] = [
            estimates.worst_case(row, len(comparison.columns)) for row in comparison.rows
        ]
        notes.append(f"{WORST}: the texts that no attack flips.")
    if any(proved := [estimates.certified(row) for row in comparison.rows]):
        figures[CERTIFIED] = proved
        notes.append(
            f"{CERTIFIED}: the texts for which it is proved that no legal rewording flips them."
        )
    if comparison.settings.get("labelled") is False:
        notes.append("The texts have no labels: accuracy is agreement with the model's own answer.")
    table = _table(
        "attacks", "Accuracy under attack", comparison, figures, notes + comparison.notes
    )
    for row in comparison.rows:
        if count := estimates.contradicted(row):
            table.warnings.append(
                f"Warning for {row.name}: one run certifies {count:,} texts that another flips. "
                "Trust neither until both have been run again on one checkpoint."
            )
        if any(len({r.record.clean_accuracy for r in seed.values()}) > 1 for seed in row.seeds):
            table.warnings.append(
                f"Warning for {row.name}: its runs differ in clean accuracy, so they may have met "
                "different weights. Run them again with one store."
            )
        warnings = dict.fromkeys(printable(text) for r in row.runs for text in r.record.warnings)
        table.warnings += [f"Warning for {row.name}: {text}" for text in warnings]
    return table


def _transfer(comparison: Comparison) -> ResultTable:
    figures = {"Clean": [estimates.clean(row) for row in comparison.rows]}
    figures |= _shares(comparison, "attacked_accuracy")
    note = "Each row's model reads the texts that the column's attack made on the column's model."
    return _table(
        "transfer", "Transfer", comparison, figures, [SHARES_NOTE, note, *comparison.notes]
    )


def _clean(comparison: Comparison) -> ResultTable:
    figures = {"Clean": [estimates.clean(row) for row in comparison.rows]}
    figures |= {
        name: noisy for name, noisy in _shares(comparison, "noisy_accuracy").items() if name
    }
    return _table("clean", "Clean accuracy", comparison, figures, [SHARES_NOTE, *comparison.notes])


def _seconds(comparison: Comparison, trained: dict[str, float]) -> ResultTable:
    def training(row: SeedGroup) -> Estimate | None:
        keys = {run.record.model_key for run in row.runs}
        return estimates.estimate([seconds for key, seconds in trained.items() if key in keys])

    figures = _amounts(comparison, "attack_seconds")
    if any(times := [training(row) for row in comparison.rows]):
        figures["Training"] = times
    note = f"Wall-clock seconds for all {comparison.n:,} texts, on whatever machine ran each job."
    return _table("seconds", "Seconds", comparison, figures, [note])


def _queries(comparison: Comparison) -> ResultTable:
    figures = _amounts(comparison, "queries", per=comparison.n)
    return _table("queries", "Queries a text", comparison, figures, [])


def _shares(comparison: Comparison, key: str) -> dict[str, list[Estimate | None]]:
    return {
        column: [estimates.share(row.runs_in(column), key) for row in comparison.rows]
        for column in comparison.columns
    }


def _amounts(comparison: Comparison, key: str, per: int = 1) -> dict[str, list[Estimate | None]]:
    return {
        column: [
            estimates.estimate([r.figure(key) / per for r in row.runs_in(column) if r.has(key)])
            for row in comparison.rows
        ]
        for column in comparison.columns
    }


def _table(
    kind: str,
    heading: str,
    comparison: Comparison,
    figures: dict[str, list[Estimate | None]],
    notes: list[str],
) -> ResultTable:
    labels = {"Model": [row.model for row in comparison.rows]}
    if any(row.variant for row in comparison.rows):
        labels["Defense"] = [row.variant for row in comparison.rows]
    if comparison.recipes:
        labels[RECIPE] = [row.recipe for row in comparison.rows]
    if any(len(row.seeds) > 1 for row in comparison.rows):
        labels["Seeds"] = [_seed_count(row) for row in comparison.rows]
        notes = [*notes[:1], SEEDS_NOTE, *notes[1:]]
    marks = "".join(entry.marks for column in figures.values() for entry in column if entry)
    notes += [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in marks]
    rows = [list(row) for row in zip(*labels.values(), *figures.values(), strict=True)]
    title, columns = f"{heading}: {comparison.title}", [*labels, *figures]
    return ResultTable(kind, title, columns, rows, len(labels), notes, recipes=comparison.recipes)


def _seed_count(row: SeedGroup) -> str:
    fewest = min(len(row.runs_in(column)) for seed in row.seeds for column in seed)
    return f"{fewest} to {len(row.seeds)}" if fewest < len(row.seeds) else str(fewest)


def _parts(entry: Entry) -> dict[str, PlainEntry]:
    if not isinstance(entry, Estimate):
        return {}
    low, high = entry.interval or (None, None)
    return {
        "": entry.mean,
        " low": low,
        " high": high,
        " sd": entry.spread,
        " seeds": entry.seeds if entry.seeds > 1 else None,
        " marks": entry.marks or None,
    }
