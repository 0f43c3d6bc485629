"""The benchmark sets: a folder in the layout of Zhang, Zhao and LeCun (2015), or the Hub's copy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from synshield.data.hub import HubSource
from synshield.data.source import DataSource, Examples
from synshield.data.tables.delimited import split_rows
from synshield.data.tables.table import DataTable, NumberedCells, read_examples
from synshield.errors import UserError
from synshield.files import file_digest
from synshield.user_files import open_text
from synshield.validation import checked

FOLDER = "a folder with train.csv[.gz], test.csv[.gz] and classes.txt"


@checked("dataset")
class BenchmarkSource(DataSource):
    """A published set with fixed training and test rows. Its text fields are joined by a space.

    Args:
        path: the folder; None downloads `repository`, whose columns are `text` and `label`.
        escaped_newlines: whether the files write a line break as a backslash and an n.
    """

    def __init__(
        self,
        *,
        name: str,
        path: str | None = None,
        repository: str | None = None,
        text: str | Iterable[str] = "text",
        label: str = "label",
        escaped_newlines: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.name = name
        self.escaped_newlines = escaped_newlines
        self._copy: _Folder | HubSource
        if path is not None:
            self._copy = _Folder(Path(str(path)).expanduser())
        elif repository:
            cure = f"Check the network, or set dataset.path to {FOLDER}."
            self._copy = HubSource(name=repository, text=text, label=label, cure=cure)
        else:
            raise UserError(f"dataset={name} needs dataset.path, {FOLDER}.")

    def check(self) -> None:
        self._copy.check()

    def read_training(self) -> Examples:
        return self._read("train")

    def read_test(self) -> Examples:
        return self._read("test")

    def describe_training(self) -> object:
        return self._describe("train")

    def describe_test(self) -> object:
        return self._describe("test")

    def _describe(self, key: str) -> object:
        return self._copy.describe(key), self.escaped_newlines

    def _read(self, key: str) -> Examples:
        examples = self._copy.read_table(key, None)
        if not self.escaped_newlines:
            return examples
        return replace(examples, texts=[text.replace("\\n", "\n") for text in examples.texts])


class _Folder:
    """Rows have no header: a class number from 1, which is a line of classes.txt, then text."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self) -> None:
        self._file("test.csv")
        self._file("classes.txt")

    def describe(self, key: str) -> object:
        return [file_digest(self._file(name)) for name in (f"{key}.csv", "classes.txt")]

    def read_table(self, key: str, classes: list[str] | None) -> Examples:
        with open_text(self._file("classes.txt"), "dataset.path") as lines:
            names = [line.strip() for line in lines if line.strip()]
        path = self._file(f"{key}.csv")

        def rows(lines: Iterable[str]) -> Iterator[NumberedCells]:
            indices = {str(index + 1): index for index in range(len(names))}
            for line, (number, *fields) in split_rows(lines, str(path)):
                if number not in indices or not fields:
                    raise UserError(
                        f"{path}, line {line} is not a class number from 1 to {len(names)} and "
                        "then text.\nCheck classes.txt, or use dataset=file for other layouts."
                    )
                yield line, [*map(str.strip, fields), indices[number]]

        with open_text(path, "dataset.path") as lines:
            return read_examples(DataTable(str(path), "line", rows(lines), True, names), classes)

    def _file(self, name: str) -> Path:
        for path in (self.path / name, self.path / f"{name}.gz"):
            if path.is_file():
                return path
        problem = f"has no {name}" if self.path.is_dir() else "is not a folder"
        raise UserError(f"dataset.path={self.path} {problem}. Give {FOLDER}.")
