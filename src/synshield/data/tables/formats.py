"""Open a data file in the format that the user or its extension names."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from xml.parsers.expat import ExpatError

from synshield.data.tables.columns import NO_LABEL
from synshield.data.tables.delimited import delimited_table
from synshield.data.tables.header import Layout
from synshield.data.tables.lines import FASTTEXT_PREFIX, LINE_FORMATS, lines_table
from synshield.data.tables.structured import json_table, parquet_table
from synshield.data.tables.table import DataTable
from synshield.errors import UserError
from synshield.user_files import damaged, open_bytes, open_text

FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx", *LINE_FORMATS)
EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "txt",  # no format yet: the content must leave no doubt
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
_JSON_ARRAY = re.compile(r"\[\s*([{\]]|$)")
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_ENCODING_CURE = (
    "Save it as UTF-8, or set dataset.encoding: "
    "Excel's CSV is often cp1252, and its Unicode text is utf-16."
)
# How zipfile, expat and pyarrow report a damaged file, besides the usual ways.
_DAMAGE = (OSError, LookupError, ValueError, OverflowError, RuntimeError, ExpatError)


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def file_format(path: Path, layout: Layout) -> str:
    if (format := layout.format or EXTENSIONS.get(extension(path))) is None:
        raise UserError(
            f"{path} has no known extension. Save it as one of {', '.join(EXTENSIONS)}, gzipped "
            f"or not, or set dataset.format to one of {', '.join(FORMATS)}."
        )
    return format


@contextmanager
def open_table(path: Path, key: str, layout: Layout) -> Iterator[DataTable]:
    """Yield the file's table. Its rows are read as they are used, so use them inside the block."""
    format = file_format(path, layout)
    if format not in ("parquet", "xlsx"):
        with open_text(path, key, layout.encoding, _ENCODING_CURE) as lines:
            yield _text_table(lines, str(path), format, layout)
        return
    with open_bytes(path, key) as stream:
        # These formats are read by seeking, which a packed file can do only by starting again.
        packed = not isinstance(stream, io.BufferedReader)
        try:
            if format == "parquet":
                content = io.BytesIO(stream.read()) if packed else stream
                yield parquet_table(content, str(path), layout.columns)
            else:
                from synshield.data.tables.workbook import workbook_table

                yield workbook_table(stream, str(path), layout, path.stat().st_size, packed)
        except UserError:
            raise
        except _DAMAGE as error:
            raise damaged(path, key, error) from error


def _text_table(lines: Iterator[str], origin: str, format: str, layout: Layout) -> DataTable:
    top = []
    for line in lines:
        top.append(line)
        if line.strip():
            break
    start, lines = line.lstrip(), chain(top, lines)
    if "\0" in start[:4]:
        raise UserError(f"{origin} is not {layout.encoding} text.\n{_ENCODING_CURE}")
    names_no_column = layout.columns.label in (None, NO_LABEL)
    if format == "txt" and start.startswith(FASTTEXT_PREFIX) and names_no_column:
        format = "fasttext"
    if format in LINE_FORMATS:
        return lines_table(lines, origin, format, layout.columns)
    if format == "jsonl":
        return json_table(lines, origin, layout.columns, bool(_JSON_ARRAY.match(start)))
    return delimited_table(lines, origin, layout, _DELIMITERS.get(format))
