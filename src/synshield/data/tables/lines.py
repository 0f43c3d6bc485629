"""Plain text with one example a line. It has no header, and quotes are ordinary characters."""

import re
from collections.abc import Iterable

from synshield.data.tables.columns import NO_LABEL, Columns
from synshield.data.tables.table import DataTable
from synshield.errors import UserError

LINE_FORMATS = ("lines", "label_text", "fasttext")
FASTTEXT_PREFIX = "__label__"
# As in fastText, a label may stand anywhere in its line.
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S*)\s*")


def lines_table(lines: Iterable[str], origin: str, format: str, columns: Columns) -> DataTable:
    if format == "lines" and columns.label not in (None, NO_LABEL):
        raise UserError(
            f"{origin} has no labels under dataset.format=lines. Leave dataset.label unset, "
            "or set dataset.format=label_text."
        )
    labelled = format != "lines" and columns.label != NO_LABEL

    def cells(number: int, line: str) -> list[str]:
        if format == "lines":
            return [line]
        if format == "label_text":
            label, text, *_ = *line.strip().split(None, 1), ""
        else:
            before, *rest = _FASTTEXT_LABEL.split(line)
            if len(rest) != 2:
                raise UserError(
                    f"{origin}, line {number} has {len(rest) // 2} labels that start with "
                    f"{FASTTEXT_PREFIX}, and each text needs exactly one. Correct that line."
                )
            label, text = rest[0], (before + rest[1]).strip()
        return [text, label] if labelled else [text]

    rows = (
        (number, cells(number, line.removesuffix("\n")))
        for number, line in enumerate(lines, start=1)
        if line.strip()
    )
    return DataTable(origin, "line", rows, labelled)
