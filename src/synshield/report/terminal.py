"""Tables in a terminal. Users' text goes in as `Text`, so that markup in it shows as typed."""

from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from synshield.report.estimates import Estimate
from synshield.report.formats import MISSING
from synshield.report.tables import RECIPE, Entry, ResultTable

GAP = 2  # characters between two columns
WIDEST_COLUMN = 30
WIDEST_HEADER = 14


def print_table(table: ResultTable, console: Console) -> None:
    table = _narrowed(table)
    console.print(Text(f"\n{table.title}", style="bold"))
    rows = [[_shown(entry) for entry in row] for row in table.rows]
    for number, places in enumerate(_parts_that_fit(table, rows, console.width)):
        if number:
            console.print()
        part = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        for place in places:
            header = Text(table.columns[place])
            if place < table.labels:
                part.add_column(header, overflow="fold")
            else:
                part.add_column(
                    header, justify="right", width=_width(table, rows, place), overflow="fold"
                )
        for row in rows:
            part.add_row(*(row[place] for place in places))
        console.print(part)
    for note in table.notes + table.legend:
        console.print(Text(note, style="dim"))
    for warning in table.warnings:
        console.print(Text(warning, style="yellow"))


def _narrowed(table: ResultTable) -> ResultTable:
    """Put each recipe's letter after its row's name, and the only model's name in the title."""
    title, columns, rows = table.title, [*table.columns], [[*row] for row in table.rows]
    if table.recipes:
        place = columns.index(RECIPE)
        del columns[place]
        for row in rows:
            if letter := row.pop(place):
                row[place - 1] = f"{row[place - 1]} [{letter}]"
    if columns[:2] == ["Model", "Defense"] and len({row[0] for row in rows}) == 1:
        title, columns, rows = f"{title}, model={rows[0][0]}", columns[1:], [r[1:] for r in rows]
    labels = table.labels - len(table.columns) + len(columns)
    return replace(table, title=title, columns=columns, rows=rows, labels=labels)


def _parts_that_fit(table: ResultTable, rows: list[list[Text]], width: int) -> list[list[int]]:
    """Split a wide table by columns, repeating its labels, so that no figure is cut."""
    labels = list(range(table.labels))
    parts = [labels.copy()]
    for place in range(table.labels, len(table.columns)):
        needed = sum(_width(table, rows, other) + GAP for other in [*parts[-1], place]) - GAP
        if needed > width and parts[-1] != labels:
            parts.append(labels.copy())
        parts[-1].append(place)
    return parts


def _width(table: ResultTable, rows: list[list[Text]], place: int) -> int:
    widest = max(line.cell_len for row in rows for line in row[place].split())
    header = table.columns[place]  # a long one wraps, between its words
    needed = max(widest, min(len(header), WIDEST_HEADER), *map(len, header.split()))
    return min(needed, WIDEST_COLUMN)


def _shown(entry: Entry) -> Text:
    if not isinstance(entry, Estimate):
        return Text(MISSING if entry is None else entry)
    interval = f"\n{entry.interval_text()}" if entry.interval else ""
    return Text.assemble(entry.text(), (interval, "dim"))
