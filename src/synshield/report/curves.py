"""Finding the swept settings: those whose value alone differs between results."""

from dataclasses import dataclass
from typing import NamedTuple

from synshield.records.roles import Role, Settings, Value, without_role
from synshield.report import estimates
from synshield.report.estimates import Estimate
from synshield.report.grouping import Comparison, SeedGroup
from synshield.report.labels import (
    TRAINING_TEXTS,
    grouped,
    is_opaque,
    joined,
    printable,
    training_differences,
    with_details,
    without,
)

PANELS = {
    "Clean": "clean_accuracy",
    "Under attack": "attacked_accuracy",
    "With random words": "noisy_accuracy",
    "Certified": "certified_accuracy",
}
# Choices and files, which only the tables compare.
NOT_SWEPT = ("axes", "data", "certify")
FILE_KEYS = (".path", ".train", ".test")


class Point(NamedTuple):
    comparison: Comparison
    row: SeedGroup
    column: str
    settings: Settings


@dataclass
class Curve:
    """How the figures change with one setting. Each line holds all other settings fixed."""

    key: str
    conditions: str
    panels: dict[str, dict[str, dict[Value | None, Estimate]]]  # by figure, line and value


def swept_curves(comparisons: list[Comparison]) -> list[Curve]:
    points = [
        Point(comparison, row, column, row.settings | settings | comparison.settings)
        for comparison in comparisons
        if comparison.command != "transfer"
        for row in comparison.rows
        for column, settings in comparison.columns.items()
        if row.runs_in(column)
    ]
    keys = {key for point in points for key in without(point.settings, *NOT_SWEPT)}
    return [
        curve
        for key in sorted(without_role(dict.fromkeys(keys), Role.VICTIM, Role.SEED))
        if not (is_opaque(key) or key.endswith(FILE_KEYS))
        and len({point.settings.get(key) for point in points}) > 1
        for curve in _curves(key, points)
    ]


def _curves(key: str, points: list[Point]) -> list[Curve]:
    following = {
        "threat": ["threat.fingerprint"],
        "dataset": ["dataset.fingerprint", TRAINING_TEXTS],
    }
    varying = [key, *following.get(key.partition(".")[0], ())]  # these change along with the key

    def fixed(settings: Settings) -> frozenset[tuple[str, Value]]:
        return frozenset(without(settings, *varying).items())

    lines = [
        line
        for line in grouped(points, lambda point: fixed(point.settings))
        if len({point.settings.get(key) for point in line}) == len(line) > 1
    ]
    curves = []
    for plot in grouped(lines, lambda line: fixed(line[0].comparison.settings)):
        first = [line[0] for line in plot]
        names = [
            f"{p.row.model} {p.row.defense}".strip()
            + (f", {p.settings['axes.attack']}" if "axes.attack" in p.settings else "")
            for p in first
        ]
        own = [without(p.row.settings | p.comparison.columns[p.column], *varying) for p in first]
        details = map(joined, *training_differences(names, own))
        named = dict(zip(map(printable, map(with_details, names, details)), plot, strict=True))
        panels = {
            panel: figures
            for panel, figure in PANELS.items()
            if (figures := _lines(named, key, figure))
        }
        curves.append(Curve(key, first[0].comparison.caption(leaving_out=key), panels))
    return curves


def _lines(
    lines: dict[str, list[Point]], key: str, figure: str
) -> dict[str, dict[Value | None, Estimate]]:
    found = {
        name: {
            point.settings.get(key): share
            for point in line
            if (share := estimates.share(point.row.runs_in(point.column), figure))
        }
        for name, line in lines.items()
    }
    return {name: values for name, values in found.items() if values}
