"""Sorting runs into comparisons: a row for each training, a column for each attack."""

from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_uppercase
from typing import get_args

from synshield.records.record import Command, Record
from synshield.records.roles import Role, Settings, flattened, with_role
from synshield.report.labels import (
    TRAINING_TEXTS,
    differences,
    grouped,
    joined,
    printable,
    shown,
    training_differences,
    with_details,
    without,
)
from synshield.report.runs import Run


@dataclass
class SeedGroup:
    """A table's row: one model, or several whose training differed in the seed alone."""

    model: str
    defense: str
    settings: Settings
    seeds: list[dict[str, Run]]  # for each model, its run in each column
    details: str = ""  # its training data, and what else sets it apart from others of its name
    recipe: str = ""  # a letter, for the other training settings in which the rows differ

    @property
    def variant(self) -> str:
        return with_details(self.defense, self.details.replace("defense.", ""))

    @property
    def name(self) -> str:
        return joined(
            f"{self.model} {self.variant}".strip(), self.recipe and f"recipe {self.recipe}"
        )

    @property
    def runs(self) -> list[Run]:
        return [run for seed in self.seeds for run in seed.values()]

    def runs_in(self, column: str) -> list[Run]:
        return [seed[column] for seed in self.seeds if column in seed]


@dataclass
class Comparison:
    """Runs of one command on the same texts, under the same rules and limits."""

    command: Command
    title: str
    n: int
    settings: Settings
    columns: dict[str, Settings]
    rows: list[SeedGroup]
    recipes: dict[str, str]  # by letter
    notes: list[str]

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.rows for run in row.runs]

    def caption(self, leaving_out: str) -> str:
        """Return the title, for a plot along one of its conditions."""
        if leaving_out in self.settings or leaving_out.startswith("threat."):
            return _title(without(self.settings, leaving_out))
        return self.title


def arrange(runs: list[Run]) -> list[Comparison]:
    runs = sorted(runs, key=lambda run: get_args(Command).index(run.record.command))
    groups = grouped(runs, lambda r: (r.record.command, frozenset(_conditions(r.record).items())))
    records = [group[0].record for group in groups]
    settings = [_conditions(record) | _described(record) for record in records]
    titles = [_title(each) for each in settings]
    details = differences([(r.command, t) for r, t in zip(records, titles, strict=True)], settings)
    return list(map(_comparison, groups, map(with_details, titles, details), settings))


def _settings(record: Record, *roles: Role) -> Settings:
    return with_role(flattened(record.settings), *roles)


def _axes(record: Record, *axes: str) -> Settings:
    return flattened({"axes": {axis: record.axes.get(axis) for axis in axes}})


def _conditions(record: Record) -> Settings:
    data = {"data.fingerprint": record.data.fingerprint, "split": record.data.split, "n": record.n}
    rules = {"threat.fingerprint": record.threat.get("fingerprint"), "labelled": record.labelled}
    return _settings(record, Role.CONDITION) | flattened(data | rules)


def _described(record: Record) -> Settings:
    """Return what a reader may want to know of the texts and rules, beyond their fingerprints."""
    settings = without(_settings(record, Role.SAMPLE), "split", "samples", "transfer")
    if record.threat:
        settings |= without(_settings(record, Role.INPUT), "dataset")
    threat = {
        key: record.threat.get(key) for key in ("name", "candidates", "max_fraction", "delta")
    }
    name = record.data.name or record.axes.get("dataset")
    return settings | flattened({"data.name": name, "threat": threat})


def _title(settings: Settings) -> str:
    parts = [f"{settings.get('data.name', 'data')}, {settings['n']:,} {settings['split']} texts"]
    if "threat.name" in settings:
        parts.append(f"threat={settings['threat.name']}")
    parts += [f"{key}={settings[key]}" for key in ("max_queries", "max_seconds") if key in settings]
    return printable(joined(*parts))


def _comparison(runs: list[Run], title: str, settings: Settings) -> Comparison:
    column_of, columns = _columns(runs)
    notes: list[str] = []
    rows, identifiers = [], []
    for models in _seed_groups(runs):
        seeds = [
            {column_of[same[0]]: _one_of(same, notes) for same in grouped(model, column_of.get)}
            for model in models
        ]
        run, record = models[0][0], models[0][0].record
        defense = shown(record.axes.get("defense") or "")
        rows.append(SeedGroup(_model_name(record), defense, _training(record), seeds))
        identifiers.append(flattened({"model_key": record.model_key, "run": run.name}))

    details, recipes = training_differences(
        [(row.model, row.defense) for row in rows],
        [row.settings | each for row, each in zip(rows, identifiers, strict=True)],
    )
    letters = {
        recipe: f"{ascii_uppercase[number % 26]}{number // 26 or ''}"
        for number, recipe in enumerate(dict.fromkeys(filter(None, recipes)))
    }
    for row, text, recipe in zip(rows, details, recipes, strict=True):
        row.details, row.recipe = text, letters.get(recipe, "")
    rows = [
        row
        for same_model in grouped(rows, lambda row: row.model)
        for same_defense in grouped(same_model, lambda row: row.defense)
        for row in same_defense
    ]
    first, by_letter = runs[0].record, {letter: recipe for recipe, letter in letters.items()}
    return Comparison(first.command, title, first.n, settings, columns, rows, by_letter, notes)


def _columns(runs: list[Run]) -> tuple[dict[Run, str], dict[str, Settings]]:
    groups = grouped(runs, lambda run: frozenset(_method(run.record).items()))
    settings = [_method(group[0].record) for group in groups]
    names = [printable(_method_name(group[0].record)) for group in groups]
    details = [text.replace("attack.", "") for text in differences(names, settings)]
    labels = list(map(with_details, names, details))
    column_of = {run: label for group, label in zip(groups, labels, strict=True) for run in group}
    return column_of, dict(zip(labels, settings, strict=True))


def _method(record: Record) -> Settings:
    settings = _settings(record, Role.METHOD)
    if record.source:  # `certify` is the transfer job's own, and has no effect
        source = record.source.model_dump(exclude={"weights"})
        source["fingerprint"] = record.source.weights
        return without(settings, "certify") | flattened(source)
    return settings | _axes(record, "attack")


def _method_name(record: Record) -> str:
    if record.source:
        model, defense, attack = map(record.source.axes.get, ("model", "defense", "attack"))
        return f"{attack} on {model or 'an outside model'} {defense or ''}".strip()
    if record.command == "attack":
        return record.axes.get("attack") or "attack"
    share = record.settings.get("random_words")
    return f"random_words={share}" if share else ""


def _model_name(record: Record) -> str:
    victim = _settings(record, Role.VICTIM)
    name = victim.get("victim.name") or victim.get("victim.target") or record.axes.get("model")
    return shown(name or "outside model")


def _has_seeds(record: Record) -> bool:
    # In a transfer, one seed may read its own flips and another a stranger's.
    return record.model.training is not None and record.command != "transfer"


def _seed_groups(runs: list[Run]) -> Iterator[list[list[Run]]]:
    """Yield each row's models, as the runs of each. A model's first run describes it best."""
    models = [
        sorted(model, key=lambda run: not _has_seeds(run.record))
        for model in grouped(runs, lambda run: run.record.model.weights)
    ]
    for alike in grouped(
        models, lambda m: (m[0].record.model.training or m[0], _model_name(m[0].record))
    ):
        seeds = {model[0].record.seed for model in alike}
        if _has_seeds(alike[0][0].record) and len(seeds) == len(alike):
            yield alike
        else:  # counting two models of one seed as two seeds would hide that they differ
            yield from ([model] for model in alike)


def _training(record: Record) -> Settings:
    model = record.model
    settings = _settings(record, Role.TRAINING) | _axes(record, "model", "defense")
    settings |= with_role(flattened(model.training_inputs), Role.INPUT)
    data = {TRAINING_TEXTS: model.training_texts, "dataset.fingerprint": model.training_data}
    if _has_seeds(record):
        return settings | flattened(data)
    own = {"model_key": record.model_key, "seed": record.seed}
    return settings | _settings(record, Role.VICTIM) | flattened(data | own)


def _one_of(reruns: list[Run], notes: list[str]) -> Run:
    """Count a repeated job once. Where its runs differ, the lowest figure stands."""

    def figures(run: Run) -> list[float]:
        keys = ("noisy_accuracy", "clean_accuracy")
        return [*map(run.figure, keys if run.record.command == "train" else ["attacked_accuracy"])]

    kept = min(reruns, key=lambda run: (figures(run), run.examples is None))
    if others := [run.name for run in reruns if figures(run) != figures(kept)]:
        first, *rest = ("the top folder" if name == "." else name for name in (kept.name, *others))
        run = "The run in the top folder" if kept.name == "." else f"Run {first}"
        notes.append(f"{run} is shown. The same job scored higher in {joined(*rest)}.")
    return kept
