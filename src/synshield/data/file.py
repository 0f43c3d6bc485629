"""The user's own files."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from synshield.data.paired import PairedSource
from synshield.data.source import Examples
from synshield.data.tables.formats import EXTENSIONS, FORMATS, extension, file_format, open_table
from synshield.data.tables.header import Layout
from synshield.data.tables.table import read_examples
from synshield.errors import UserError
from synshield.files import file_digest
from synshield.validation import checked

# By name, since a comma or a tab is awkward to type in an override.
DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}


@checked("dataset")
class FileSource(PairedSource):
    """CSV, TSV, JSON Lines, Parquet, xlsx or plain text files, gzipped or not.

    Args:
        format: None goes by the extension.
        delimiter: of a table in text; None takes the one that its header row shows.
        encoding: of the text formats.
        header: False if the first row is data; columns are then named 1, 2, 3...
        quotes: False if a quotation mark in delimited text is an ordinary character.
        sheet: the workbook's sheet, where several have the right columns.
    """

    def __init__(
        self,
        *,
        train: str | None = None,
        test: str | None = None,
        format: str | None = None,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        header: bool = True,
        quotes: bool = True,
        sheet: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(train=train, test=test, **options)
        if not (self.train or self.test):
            raise UserError("dataset=file needs a file. Set dataset.train, dataset.test or both.")
        self.name = Path(str(self.train or self.test)).name
        sheet = None if sheet is None else str(sheet)
        if format not in (None, *FORMATS):
            raise UserError(
                f"dataset.format={format} is unknown. Choose from {', '.join(FORMATS)}."
            )
        if delimiter not in (None, *DELIMITER_NAMES, *DELIMITER_NAMES.values()):
            names = ", ".join(DELIMITER_NAMES)
            raise UserError(f"dataset.delimiter={delimiter} is unknown. Choose from {names}.")
        delimiter = DELIMITER_NAMES.get(str(delimiter), delimiter)
        self.layout = Layout(self.columns, format, delimiter, str(encoding), header, quotes, sheet)
        try:
            "".encode(self.layout.encoding)
        except LookupError:
            raise UserError(
                f"dataset.encoding={encoding} is no text encoding. Try cp1252 or utf-16."
            ) from None

    def check(self) -> None:
        for key in ("train", "test"):
            if getattr(self, key):
                file_format(self._path(key), self._layout(key))

    def read_table(self, key: str, classes: list[str] | None) -> Examples:
        with open_table(self._path(key), f"dataset.{key}", self._layout(key)) as table:
            return read_examples(table, classes)

    def describe_table(self, key: str) -> object:
        path, layout = self._path(key), self._layout(key)
        options: list[object] = [layout.encoding, layout.header, layout.quotes, layout.sheet]
        # Only what differs from format 1 is added, so that its stored models are still found.
        if layout.format or layout.delimiter:
            options += [layout.format, layout.delimiter]
        elif file_format(path, layout) not in ("jsonl", "parquet") and self._has_edge_spaces(key):
            options.append("spaces kept")
        return file_digest(path), extension(path), options

    def _has_edge_spaces(self, key: str) -> bool:
        """Tell whether a text starts or ends, or has a line that ends, with white space."""
        with suppress(UserError):  # it is raised again where the rows are needed
            texts = (self._training_table if key == "train" else self.split("test")).texts
            return any(text != text.strip() or " \n" in text for text in texts)
        return False

    def _layout(self, key: str) -> Layout:
        """Of two files, if only one's extension names no format, `format` is for that one."""

        def is_named(file: str) -> bool:
            return EXTENSIONS.get(extension(Path(file)), "txt") != "txt"

        other = self.test if key == "train" else self.train
        if other and is_named(getattr(self, key)) and not is_named(other):
            return replace(self.layout, format=None)
        return self.layout

    def _path(self, key: str) -> Path:
        path = Path(getattr(self, key)).expanduser()
        if not path.is_file() or not os.access(path, os.R_OK):
            problem = "is not a file that can be read" if path.exists() else "does not exist"
            raise UserError(f"dataset.{key}={path} {problem}. Give the path of a data file.")
        return path
