"""Datasets from the Hugging Face Hub, or from a folder laid out like one."""

from functools import cached_property
from pathlib import Path
from typing import Any

from synshield.data.classes import listing
from synshield.data.paired import PairedSource
from synshield.data.source import Examples
from synshield.data.tables.structured import arrow_rows
from synshield.data.tables.table import DataTable, read_examples
from synshield.errors import UserError
from synshield.files import cache_folder, digest, file_digest
from synshield.validation import checked


@checked("dataset")
class HubSource(PairedSource):
    """Any dataset that `datasets.load_dataset` reads. `train` and `test` name its splits.

    Args:
        name: a repository, such as `stanfordnlp/sst2`, or a folder.
        subset: the configuration, for a dataset that has several.
        revision: a commit, tag or branch.
        cure: what to tell the user when loading fails.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        subset: str | None = None,
        revision: str | None = None,
        train: str | None = "train",
        test: str | None = "test",
        cure: str = "Check dataset.name, dataset.subset and the network, or use dataset=file.",
        **options: Any,
    ) -> None:
        super().__init__(train=train, test=test, **options)
        if not name:
            raise UserError(
                "dataset=hub needs dataset.name, such as dataset.name=stanfordnlp/imdb."
            )
        if not (self.train or self.test):
            raise UserError("dataset=hub needs a split. Set dataset.train, dataset.test or both.")
        self.repository = str(name)
        self.subset = None if subset is None else str(subset)
        self.revision = None if revision is None else str(revision)
        self.name = self.repository if subset is None else f"{name}/{subset}"
        self.cure = cure

    def check(self) -> None:
        """Download the dataset if need be, as nothing can be known about it before."""
        self.declared_classes()
        if self.test:
            self._table("test")

    def declared_classes(self) -> list[str] | None:
        return self.classes or self._table("train" if self.train else "test").class_names

    def read_table(self, key: str, classes: list[str] | None) -> Examples:
        return read_examples(self._table(key), classes)

    def describe_table(self, key: str) -> object:
        return [file_digest(Path(file["filename"])) for file in self._split(key).cache_files]

    def _table(self, key: str) -> DataTable:
        split, origin = self._split(key), f"{self.name}, split {getattr(self, key)}"
        selection = self.columns.select(split.column_names, origin)
        names = [split.column_names[index] for index in selection.indices]
        labelled = selection.label is not None
        class_names = getattr(split.features[names[-1]], "names", None) if labelled else None
        rows = arrow_rows(split.data.to_batches(max_chunksize=10_000), names)
        return DataTable(origin, "row", rows, labelled, class_names)

    def _split(self, key: str) -> Any:
        name = getattr(self, key)
        if name not in self._splits:
            otherwise = "hold test rows out of dataset.train" if key == "test" else "only attack"
            raise UserError(
                f"{self.name} has the splits {listing(list(self._splits))}, and no {name!r}.\n"
                f"Set dataset.{key} to one of them, or to null to {otherwise}."
            )
        return self._splits[name]

    @cached_property
    def _splits(self) -> Any:
        import datasets

        location, cache = self.repository, None
        try:
            if (folder := Path(location).expanduser()).is_dir():
                # `datasets` knows local files by their modification time, which can go stale.
                location = str(folder.resolve())
                cache = str(cache_folder("hub") / _folder_digest(folder))
            return datasets.load_dataset(
                location, self.subset, revision=self.revision, cache_dir=cache
            )
        except Exception as error:  # the library raises a dozen unrelated types
            reason = " ".join(str(error.__cause__ or error).split())[:300]
            raise UserError(f"Could not load {self.name}: {reason}\n{self.cure}") from error


def _folder_digest(folder: Path) -> str:
    files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [path for path in files if not any(part.startswith(".") for part in path.parts)]
    return digest([(path.as_posix(), file_digest(folder / path)) for path in visible])
