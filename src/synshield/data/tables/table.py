"""Turn the rows of a table, in whatever format they came, into checked examples."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from synshield.data.classes import (
    MAX_CLASSES,
    class_key,
    class_name,
    in_class_order,
    index_classes,
    is_number,
    listing,
)
from synshield.data.source import Examples
from synshield.errors import UserError

log = logging.getLogger(__name__)

MAX_TEXT_CHARACTERS = 1_000_000
WITHHELD = "-1"
# What spreadsheets and pandas leave in a cell that has no value.
_NO_VALUE = re.compile(r"|nan|#n/a|#(ref|value|name|num|null|div/0)[!?]")

NumberedCells = tuple[int, Sequence[object]]  # a row, numbered as the user's editor shows it


@dataclass(frozen=True)
class DataTable:
    origin: str
    unit: str  # what a row's number counts: "line", "row" or "record"
    rows: Iterable[NumberedCells]  # the text's cells, then the label if there is one
    labelled: bool
    class_names: list[str] | None = None  # where the format says what each number stands for
    labels_above_header: list[tuple[int, str]] = field(default_factory=list)

    def place(self, number: int) -> str:
        return f"{self.origin}, {self.unit} {number}"


def read_examples(table: DataTable, classes: list[str] | None = None) -> Examples:
    """Read every row. Labels must be among `classes`; without them, they make the classes."""
    texts: list[str] = []
    labels = _Labels(table)
    empty: list[int] = []
    for number, cells in table.rows:
        if table.labelled:
            labels.add(cells[-1], number)
            cells = cells[:-1]
        text = cells[0]
        if len(cells) > 1 or not isinstance(text, str):
            text = _join(cells, table, number)
        if len(text) > MAX_TEXT_CHARACTERS:
            raise UserError(
                f"{table.place(number)}: the text has {len(text):,} characters, and the limit is "
                f"{MAX_TEXT_CHARACTERS:,}. Shorten it."
            )
        if not text or text.isspace():
            empty.append(number)
        texts.append(text)
    if not texts:
        raise UserError(f"{table.origin} has no data rows. Add some, or name other data.")
    if len(empty) == len(texts):
        raise UserError(f"{table.origin}: every text is empty. Set dataset.text to another column.")
    if empty:
        log.warning("%s: the text is empty (%d in all, kept).", table.place(empty[0]), len(empty))
    rows = list(range(len(texts)))
    if not table.labelled:
        return Examples(texts, None, rows, classes or [])
    indices, classes = labels.resolve(classes or table.class_names)
    examples = Examples(texts, indices, rows, classes)
    if withheld := indices.count(-1):
        log.warning("%s: left out %d rows whose label is withheld (-1).", table.origin, withheld)
        return examples.take(row for row in rows if indices[row] >= 0)
    return examples


def _join(cells: Sequence[object], table: DataTable, number: int) -> str:
    for cell in cells:
        if isinstance(cell, list | dict | bytes):
            raise UserError(
                f"{table.place(number)}: the text is a {type(cell).__name__} value. "
                "Set dataset.text to a column of plain text."
            )
    return " ".join(filter(None, (str(cell).strip() for cell in cells if cell is not None)))


class _Labels:
    """Collects a label column. Each distinct spelling is examined once, however many rows."""

    def __init__(self, table: DataTable) -> None:
        self.table = table
        self.column: list[str] = []
        self.names: dict[str, str] = {}  # by spelling
        self.first_row: dict[str, int] = {}  # by class key

    def add(self, label: object, number: int) -> None:
        spelling = "" if label is None else str(label)
        if spelling not in self.names:
            self.names[spelling] = self._examine(label, class_name(spelling), number)
        self.column.append(self.names[spelling])

    def _examine(self, label: object, name: str, number: int) -> str:
        place = self.table.place(number)
        if isinstance(label, list | dict):
            raise UserError(
                f"{place}: the label has several parts, and each text needs exactly one class. "
                "Set dataset.label to a column of single labels."
            )
        if _NO_VALUE.fullmatch(name.lower()):
            found = f" (it reads {name})" if name else ""
            raise UserError(f"{place}: the label is missing{found}. Fill it in, or remove the row.")
        if self.table.class_names:
            name = self.table.class_names[int(name)] if int(name) >= 0 else WITHHELD
        self.first_row.setdefault(class_key(name), number)
        if len(self.first_row) > MAX_CLASSES:
            raise UserError(
                f"{place}: there are more than {MAX_CLASSES:,} classes, which is the limit. "
                "Check that dataset.label names the right column."
            )
        return name

    def resolve(self, classes: list[str] | None) -> tuple[list[int], list[str]]:
        """Return each row's class index (-1 where the format marks it withheld), and classes."""
        table, counts = self.table, Counter(self.column)
        if set(counts) == {WITHHELD} and WITHHELD not in (classes or []):
            raise UserError(
                f"{table.origin}: every label is -1, as in test splits whose labels are withheld.\n"
                "Use labelled data, such as the validation split, for dataset.test."
            )
        for number, label in table.labels_above_header:
            if class_key(label) in self.first_row:
                raise UserError(
                    f"{table.place(number)} looks like data but is above the header row. "
                    "Move the header to the top."
                )
        classes = classes or self._own_classes(counts)
        indices = index_classes(classes, f"The classes for {table.origin}")
        if table.class_names:
            indices.setdefault(WITHHELD, -1)
        by_name = {}
        for name in counts:
            key = class_key(name)
            if key not in indices:
                raise UserError(
                    f"{table.place(self.first_row[key])}: the label {name[:60]!r} is not among "
                    f"the classes {listing(classes)}.\nCorrect it, or check that the training "
                    "and test data (and dataset.classes, if set) use the same labels."
                )
            by_name[name] = indices[key]
        return [by_name[name] for name in self.column], classes

    def _own_classes(self, counts: Counter[str]) -> list[str]:
        """Name each class by its commonest spelling; lower case wins a tie."""
        names: dict[str, str] = {}
        sizes: Counter[str] = Counter()
        for name in sorted(counts, key=lambda name: (counts[name], name)):
            names[class_key(name)] = name
            sizes[class_key(name)] += counts[name]
        classes = in_class_order(names.values())
        words = [name for name in classes if not is_number(name)]
        if 0 < 2 * len(words) < len(classes):
            raise UserError(
                f"{self.table.place(self.first_row[class_key(words[0])])}: the label is "
                f"{words[0][:60]!r}, where most are numbers.\nCorrect it, or confirm that it is "
                f"a class with dataset.classes={listing(classes)}."
            )
        lone = [key for key, size in sizes.items() if size == 1]
        if lone and len(self.column) > len(names):
            log.warning(
                "%s: some labels occur only once, %s. Check for typing mistakes.",
                self.table.place(self.first_row[lone[0]]),
                listing([names[key] for key in lone]),
            )
        return classes
