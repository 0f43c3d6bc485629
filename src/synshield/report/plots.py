"""The report's plots. They are drawn without pyplot, so they need no display."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from synshield.records.roles import Value
from synshield.report import estimates
from synshield.report.curves import Curve, swept_curves
from synshield.report.grouping import Comparison
from synshield.report.labels import grouped, shown

COLOURS = ("#2563eb", "#d97706", "#059669", "#db2777", "#7c3aed", "#0891b2", "#64748b")
MARKERS = "osD^v"
STYLE = {
    "text.parse_math": False,  # a dollar sign in a model's name is not a formula
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#94a3b8",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e8ecf1",
    "font.size": 9,
    "figure.titlesize": 10,
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
}
WIDTH = 8.0  # inches
NAME_WIDTH = 50  # characters. A longer name wraps, since its end may be all that sets it apart
MOST_ROWS = 60  # a plot of more models than this cannot be read


@dataclass
class Plot:
    kind: str  # accuracy, swaps, curve or words
    title: str
    figure: Figure
    name: str = ""  # unique in its report, and safe as a file name
    path: Path | None = None  # its PNG file, once written

    def rendered(self, file_format: str) -> bytes:
        stream = io.BytesIO()
        undated = {"CreationDate": None} if file_format == "pdf" else None
        with _style():
            self.figure.savefig(stream, format=file_format, dpi=150, metadata=undated)
        self.figure.set_layout_engine("none")  # laid out once, which is half of the work
        return stream.getvalue()


def draw_plots(comparisons: list[Comparison]) -> list[Plot]:
    attacked = [
        comparison
        for comparison in comparisons
        if comparison.command == "attack" and len(comparison.rows) <= MOST_ROWS
    ]
    with _style():
        plots = [_curve(curve) for curve in swept_curves(comparisons)]
        plots += [
            plot
            for comparison in attacked
            for plot in (_accuracy(comparison), *_by_swaps(comparison))
        ]
        return plots + _word_counts(comparisons)


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in full
        yield


def _figure(title: str, height: float) -> Figure:
    figure = Figure((WIDTH, height), layout="constrained")
    figure.suptitle(textwrap.fill(title, 95))
    return figure


def _looks() -> Iterator[dict[str, str]]:
    pairs = zip(cycle(COLOURS), cycle(MARKERS))
    return ({"color": colour, "marker": marker} for colour, marker in pairs)


def _wrapped(names: Iterable[str]) -> tuple[list[str], int]:
    """Return the names, and the most lines that one takes."""
    lines = [textwrap.wrap(name, NAME_WIDTH, max_lines=8) for name in names]
    return list(map("\n".join, lines)), max(map(len, lines))


def _legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    names, lines = _wrapped(handles)
    columns = min(4, 116 // (min(NAME_WIDTH, max(map(len, names))) + 8))
    figure.legend(list(handles.values()), names, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * lines * -(-len(names) // columns))


def _accuracy(comparison: Comparison) -> Plot:
    title = f"Accuracy of each model: {comparison.title}"
    names, lines = _wrapped(row.name for row in comparison.rows)
    figure = _figure(title, 1.0 + 0.16 * max(2, lines) * len(names))
    axes = figure.subplots()
    worst = [estimates.worst_case(row, len(comparison.columns)) for row in comparison.rows]
    layers = {
        "Clean": ([estimates.clean(row) for row in comparison.rows], "#dbe2ea"),
        "Flipped by no attack": (worst, "#7fb0f5"),
        "Certified": ([estimates.certified(row) for row in comparison.rows], "#1d4ed8"),
    }
    places = range(len(comparison.rows))
    bars = {
        name: axes.barh(places, [100 * s.mean if s else 0 for s in shares], 0.7, color=colour)
        for name, (shares, colour) in layers.items()
        if any(shares)
    }
    for place, share in enumerate(worst):
        if share and share.interval:
            axes.plot(
                [100 * end for end in share.interval], [place] * 2, "|-", color="#0f172a", lw=1
            )
    axes.set_yticks(places, names)
    axes.set(xlim=(0, 100), ylim=(len(places) - 0.5, -0.5), xlabel="accuracy, %")
    axes.grid(False, axis="y")
    _legend(figure, bars)
    return Plot("accuracy", title, figure)


def _by_swaps(comparison: Comparison) -> list[Plot]:
    """For each model, how accuracy falls as its strongest run's flips may use more swaps."""
    strongest = {
        row.name: min(row.runs, key=lambda run: run.figure("attacked_accuracy")).record
        for row in comparison.rows
    }
    falls = {name: r.accuracy_by_swaps for name, r in strongest.items() if r.accuracy_by_swaps}
    most = max((points[-1][0] for points in falls.values()), default=0)
    if not most:
        return []
    title = f"Accuracy by swaps: {comparison.title}"
    figure = _figure(title, 3.0)
    axes = figure.subplots()
    lines = {}
    for (name, points), look in zip(falls.items(), _looks(), strict=False):
        swaps, shares = zip(*points, (most, points[-1][1]), strict=True)
        label = f"{name}, {shown(strongest[name].axes.get('attack') or '')}"
        (lines[label],) = axes.step(swaps, [100 * s for s in shares], where="post", **look)
    axes.set(
        xlabel="counting only the flips found with at most this many swaps", ylabel="accuracy, %"
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, lines)
    return [Plot("swaps", title, figure)]


def _curve(curve: Curve) -> Plot:
    title = f"{shown(curve.key)}: {curve.conditions}"
    figure = _figure(title, 3.0)
    lines = {name: line for panel in curve.panels.values() for name, line in panel.items()}
    looks = dict(zip(lines, _looks(), strict=False))
    places = _places(
        {x for panel in curve.panels.values() for line in panel.values() for x in line}
    )
    handles = {}
    panels = figure.subplots(1, len(curve.panels), squeeze=False)[0]
    for axes, (heading, panel) in zip(panels, curve.panels.items(), strict=True):
        for name, line in panel.items():
            values = sorted(line, key=places.__getitem__)
            xs = [places[value] for value in values]
            (handles[name],) = axes.plot(xs, [100 * line[v].mean for v in values], **looks[name])
            ends = [[100 * end for end in line[v].interval or ()] for v in values]
            axes.fill_between(
                xs, *zip(*ends, strict=True), color=looks[name]["color"], alpha=0.12, lw=0
            )
        axes.set(title=heading, xlabel=shown(curve.key))
        _ticks(axes, places)
    panels[0].set_ylabel("accuracy, %, with 95% interval")
    _legend(figure, handles)
    return Plot("curve", title, figure, name=curve.key)


def _places(values: set[Value | None]) -> dict[Value | None, float]:
    """Put numbers to scale, unless that crowds them or some values are not numbers."""
    numbers = sorted(v for v in values if isinstance(v, int | float) and not isinstance(v, bool))
    gaps = [after - before for before, after in pairwise(numbers)]
    if len(numbers) == len(values) and 20 * min(gaps) >= sum(gaps):
        return {number: number for number in numbers}
    ordered = [*numbers, *sorted(values - set(numbers), key=shown)]
    return {value: place for place, value in enumerate(ordered)}


def _ticks(axes: Axes, places: dict[Value | None, float]) -> None:
    if len(places) <= 7 or any(value != place for value, place in places.items()):
        labels, _ = _wrapped(map(shown, places))
        slanted: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if len("".join(labels)) > 22 else {}
        )
        axes.set_xticks(list(places.values()), labels, **slanted)


def _word_counts(comparisons: list[Comparison]) -> list[Plot]:
    counted = [run for each in comparisons for run in each.runs if run.record.word_counts]
    if not counted:
        return []
    title = "Word frequency in the training texts"
    figure = _figure(title, 3.4)
    axes = figure.subplots()
    lines: dict[str, Any] = {}
    for (run, *_), colour in zip(
        grouped(counted, lambda r: tuple(r.record.word_counts)), cycle(COLOURS)
    ):
        name = shown(run.record.data.name or run.record.axes.get("dataset"))
        name = f"{name} (run {run.name})" if name in lines else name
        (lines[name],) = axes.loglog(*zip(*run.record.word_counts, strict=True), color=colour)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="rank", ylabel="count")
    _legend(figure, lines)
    return [Plot("words", title, figure)]
