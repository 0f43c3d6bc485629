"""The header of a table as people keep it, perhaps below a title: in delimited text or a sheet."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from synshield.data.tables.columns import Columns
from synshield.data.tables.table import DataTable, NumberedCells
from synshield.errors import UserError

log = logging.getLogger(__name__)

TOP_ROWS = 50  # the header is looked for in this many rows

SparseRow = tuple[int, Mapping[int, str]]  # its number, and its filled cells by column from 0


@dataclass(frozen=True)
class Layout:
    """What the user has said about a file: the `dataset` keys of these names."""

    columns: Columns
    format: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    header: bool = True
    quotes: bool = True
    sheet: str | None = None


def find_header(top: Sequence[SparseRow], columns: Columns) -> tuple[int, int]:
    """Return the header's index, and how many of text and label it names.

    It is the first row that names both, else the first that is no mere title.
    """
    named = [columns.recognised(cells.values()) for _, cells in top] + [0]
    if 2 in named:
        return named.index(2), 2
    several = [len(cells) > 1 for _, cells in top]
    at = next((i for i in range(len(top)) if named[i] or several[i]), 0)
    if named[at + 1 : at + 2] == [1] and several[at + 1] and not several[at]:
        at += 1  # a title such as "Reviews" names a column too
    return at, named[at]


class Header:
    """The columns to read, going by a table's top rows."""

    def __init__(self, top: Sequence[SparseRow], origin: str, unit: str, layout: Layout) -> None:
        if not top:
            raise UserError(f"{origin} is empty. Name a file with a header row and data.")
        self.origin, self.unit, self.is_row = origin, unit, layout.header
        at = find_header(top, layout.columns)[0] if layout.header else 0
        self.above, (number, cells) = top[:at], top[at]
        self.first_data = number + layout.header
        if layout.header:
            self.names = [cells.get(column, "").strip() for column in range(max(cells) + 1)]
        else:
            self.names = [str(n + 1) for n in range(1 + max(max(cells) for _, cells in top))]
        self.selection = layout.columns.select(self.names, origin)
        if at:
            log.info("%s: skipped what is above the header on %s %d.", origin, unit, number)

    def table(self, rows: Iterable[NumberedCells]) -> DataTable:
        """Make a table of the selected cells of the rows from `first_data` on."""
        label = self.selection.label
        names = [self.names[index] for index in self.selection.indices]

        def without_repeats() -> Iterator[NumberedCells]:
            for number, cells in rows:
                if cells == names:
                    place = self.origin, self.unit, number
                    log.info("%s: skipped a repeat of the header on %s %d.", *place)
                else:
                    yield number, cells

        if label is None:
            return DataTable(self.origin, self.unit, rows, labelled=False)
        stray = [(number, cells[label]) for number, cells in self.above if label in cells]
        data = without_repeats() if self.is_row else rows
        return DataTable(self.origin, self.unit, data, True, labels_above_header=stray)
