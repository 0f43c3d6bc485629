"""CSV, TSV and the like."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from synshield.data.tables.header import TOP_ROWS, Header, Layout, SparseRow, find_header
from synshield.data.tables.table import MAX_TEXT_CHARACTERS, DataTable, NumberedCells
from synshield.errors import UserError

log = logging.getLogger(__name__)

DELIMITERS = ",\t;|"
NO_TABLE = (
    "If it is no table, set dataset.format=lines (a text a line) or dataset.format=label_text "
    "(a label, white space, the text)."
)
_WHOLE_LINE = "\n"  # the delimiter of a single column
_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'


def delimited_table(
    lines: Iterator[str], origin: str, layout: Layout, usual: str | None
) -> DataTable:
    """Read delimited text. `usual` is its format's delimiter, or None if it may be no table."""
    top_lines = list(islice(lines, 10 * TOP_ROWS))

    def top_rows(delimiter: str) -> list[tuple[int, list[str]]]:
        rows: list[tuple[int, list[str]]] = []
        with suppress(UserError):  # the full read reports it, if this is the delimiter
            rows.extend(islice(split_rows(top_lines, origin, delimiter, layout.quotes), TOP_ROWS))
        return rows

    delimiter = layout.delimiter
    if delimiter is None:
        tops = {mark: top for mark in (usual or "\t") + DELIMITERS if (top := top_rows(mark))}
        choose = _delimiter_of_header if layout.header else _delimiter_of_rows
        delimiter = choose(tops, origin, layout, usual) if tops else usual or "\t"
    rows = split_rows(chain(top_lines, lines), origin, delimiter, layout.quotes)
    top = list(islice(rows, TOP_ROWS))
    header = Header(_sparse(top), origin, "line", layout)
    indices = header.selection.indices
    needed = max(indices) + 1
    width = len(header.names if layout.header else top[0][1])

    def selected() -> Iterator[NumberedCells]:
        for number, cells in chain(top, rows):
            if number < header.first_data:
                continue
            if len(cells) < needed or any(cells[width:]):
                raise UserError(
                    f"{origin}, line {number} has {len(cells)} field(s) for {width} column(s). "
                    f"Fill in every column, and put quotes round a text that contains "
                    f"{delimiter!r} or a line break.\n{NO_TABLE}"
                )
            chosen = [cells[index] for index in indices]
            if delimiter == "\t" and "\t" in chosen[0] and "\n" in chosen[0]:
                log.warning(
                    "%s, line %d: a quoted text holds tabs and line breaks. If those are rows "
                    "of their own, set dataset.quotes=false.",
                    *(origin, number),
                )
            yield number, chosen

    return header.table(selected())


_Tops = dict[str, list[tuple[int, list[str]]]]  # the first rows, as each delimiter splits them


def _delimiter_of_header(tops: _Tops, origin: str, layout: Layout, usual: str | None) -> str:
    """Take the delimiter under which the header names most, and then has most fields."""

    def fit(mark: str) -> tuple[int, int]:
        at, named = find_header(_sparse(tops[mark]), layout.columns)
        return named, len(tops[mark][at][1])

    delimiter = max(tops, key=fit)
    named, fields = fit(delimiter)
    if usual is None and named < 2 and not (delimiter == "\t" and fields > 1):
        raise UserError(
            f"{origin} has no header row that names text and label.\n{NO_TABLE} If it is one, "
            "set dataset.format=csv, and dataset.header=false if it has no header."
        )
    return delimiter if fields > 1 else _WHOLE_LINE


def _delimiter_of_rows(tops: _Tops, origin: str, layout: Layout, usual: str | None) -> str:
    """Take a tab, or else the only delimiter, that splits the rows evenly. Never cut a text."""
    widths = {mark: {len(cells) for _, cells in top} for mark, top in tops.items()}
    even = [mark for mark, found in widths.items() if len(found) == 1 and found != {1}]
    if "\t" in even and usual != ",":  # in a CSV, the tabs may be within its texts
        return "\t"
    # Where only the first column is read, the others may be the rest of a sentence.
    reads_more = not {*layout.columns.text, layout.columns.label} <= {"1", "none", None}
    if usual and len(even) == 1 and (reads_more or even == ["\t"]):
        return even[0]
    if usual and not even and (reads_more or widths.get(usual) == {1}):
        return usual
    raise UserError(
        f"{origin} has no header row, and where its fields end is not clear.\n{NO_TABLE} "
        "If it is one, set dataset.delimiter to comma, semicolon, tab or bar."
    )


def _sparse(rows: Iterable[tuple[int, list[str]]]) -> list[SparseRow]:
    return [(n, {i: cell for i, cell in enumerate(cells) if cell.strip()}) for n, cells in rows]


def split_rows(
    lines: Iterable[str], origin: str, delimiter: str = ",", quotes: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the line on which it starts.

    Spaces round a field go, and all inside quotes stays. The csv module cannot tell the two apart,
    and its limit on a field's size is one for the whole process.
    """
    mark = re.escape(delimiter)
    space = rf"[^\S\n{mark}]*+"
    field = re.compile(
        rf'{space}(?:"({_INSIDE_QUOTES})"{space}|(?!")([^\n{mark}]*+))(?:\n?\Z|({mark}))'
    )
    opens, stays_open = re.compile(rf'{space}"{_INSIDE_QUOTES}'), re.compile(_INSIDE_QUOTES)
    numbered = enumerate(lines, start=1)

    def through_closing_quote(start: str) -> str:
        parts, size = [start], len(start)
        for _, line in numbered:
            parts.append(line)
            if not stays_open.fullmatch(line):
                return "".join(parts)
            if (size := size + len(line)) > 2 * MAX_TEXT_CHARACTERS:
                raise UserError(
                    f"{origin}, line {number}: a field runs past the limit of "
                    f"{MAX_TEXT_CHARACTERS:,} characters. Shorten it, or close its quote."
                )
        return ""

    def quoted_cells(text: str) -> list[str]:
        cells, at = [], 0
        while True:
            if found := field.match(text, at):
                quoted, bare, more = found.groups()
                cells.append(bare.strip() if quoted is None else quoted.replace('""', '"'))
                if not more:
                    return cells
                at = found.end()
            elif opens.fullmatch(text, at) and (text := through_closing_quote(text[at:])):
                at = 0
            else:
                raise UserError(
                    f"{origin}, line {number}: a quote is not closed, or text follows the closing "
                    'quote.\nDouble each " in a quoted field. Set dataset.quotes=false if no '
                    "field is quoted, or dataset.format=lines or label_text if it is no table."
                )

    for number, line in numbered:
        if quotes and '"' in line:
            cells = quoted_cells(line)
        else:
            cells = [cell.strip() for cell in line.removesuffix("\n").split(delimiter)]
        if any(map(str.strip, cells)):
            yield number, cells
