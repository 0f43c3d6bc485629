"""Tables that programs write, whose values carry their column's name: JSON and Arrow."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from synshield.data.tables.columns import Columns, column_key
from synshield.data.tables.table import DataTable, NumberedCells
from synshield.errors import UserError

TOP_RECORDS = 50  # the columns are the keys of this many records
_SURROGATE = re.compile("[\ud800-\udfff]")


def json_table(lines: Iterable[str], origin: str, columns: Columns, is_array: bool) -> DataTable:
    """Read one JSON object a line, or one array of objects."""
    unit = "record" if is_array else "line"
    records = _json_objects(lines, origin, unit)
    top = list(islice(records, TOP_RECORDS))
    if not top:
        raise UserError(f"{origin} is empty. Name a file with one JSON object a line.")
    header = list(top[0][1])
    for name in dict.fromkeys(name for _, record in top for name in record):
        if column_key(name) not in map(column_key, header):
            header.append(name)
    selection = columns.select(header, origin)
    names = [header[index] for index in selection.indices]

    def value(record: dict[str, Any], name: str, line: int) -> object:
        if name not in record:
            spellings = [key for key in record if column_key(key) == column_key(name)]
            if not spellings:
                raise UserError(
                    f"{origin}, {unit} {line}: the key {name!r} is missing. "
                    "Add it, or remove the record."
                )
            name = spellings[0]
        found = record[name]
        # Half an emoji, as left by cutting a text short, could not be written to any result file.
        if isinstance(found, str) and not found.isascii():
            return _SURROGATE.sub("\ufffd", found)
        return None if found != found else found  # pandas writes a missing value as NaN

    rows = (
        (line, [value(record, name, line) for name in names])
        for line, record in chain(top, records)
    )
    return DataTable(origin, unit, rows, selection.label is not None)


def _json_objects(
    lines: Iterable[str], origin: str, unit: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    def parsed(text: str, first_line: int) -> Any:
        try:
            return json.loads(text.rstrip())
        except (ValueError, RecursionError) as error:
            line = first_line + getattr(error, "lineno", 1) - 1
            raise UserError(
                f"{origin}, line {line}: the record is not valid JSON "
                f"({getattr(error, 'msg', error)}).\nWrite one whole object a line, or one array "
                "of objects. `jq -c . FILE` puts indented objects on a line each."
            ) from error

    records: Iterable[tuple[int, Any]]
    if unit == "record":
        records = enumerate(parsed("".join(lines), 1), start=1)
    else:
        records = ((n, parsed(text, n)) for n, text in enumerate(lines, start=1) if text.strip())
    for number, record in records:
        if not isinstance(record, dict):
            raise UserError(
                f"{origin}, {unit} {number}: the record is not a JSON object. "
                'Write each as {"text": ..., "label": ...}.'
            )
        yield number, record


def parquet_table(stream: IO[bytes], origin: str, columns: Columns) -> DataTable:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(stream)
    header = file.schema_arrow.names
    selection = columns.select(header, origin)
    names = [header[index] for index in selection.indices]
    rows = arrow_rows(file.iter_batches(batch_size=10_000, columns=names), names)
    return DataTable(origin, "row", rows, selection.label is not None)


def arrow_rows(batches: Iterable[Any], names: list[str]) -> Iterator[NumberedCells]:
    """Yield the named columns of Arrow batches, row by row, numbered from 1."""
    blocks = (zip(*(batch[name].to_pylist() for name in names), strict=True) for batch in batches)
    return enumerate(chain.from_iterable(blocks), start=1)
