"""A source made of a training table and a test table, either of which may be left out."""

import logging
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from synshield.data.classes import class_name, index_classes, listing
from synshield.data.source import DataSource, Examples, HeldOut
from synshield.data.tables.columns import Columns
from synshield.errors import UserError
from synshield.validation import checked

log = logging.getLogger(__name__)

TEST_SEED = 103


@checked("dataset")
class PairedSource(DataSource):
    """Gives both tables one class list, and makes a test split where there is none.

    Args:
        train, test: what the subclass reads each table from.
        text, label: column names, where they are not obvious; several texts are joined.
        classes: the labels in order. Unset, they are those of the training table.
        test_fraction: without `test`, the share of each class of `train` to test on.
    """

    def __init__(
        self,
        *,
        train: str | None,
        test: str | None,
        text: str | Iterable[str] | None = None,
        label: str | None = None,
        classes: Iterable[object] | None = None,
        test_fraction: HeldOut = 0.1,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.train = None if train is None else str(train)
        self.test = None if test is None else str(test)
        self.columns = Columns(text, label)
        self.classes = [class_name(name) for name in classes or []] or None
        index_classes(self.classes or [], "The labels in dataset.classes")
        self.test_fraction = test_fraction

    @abstractmethod
    def read_table(self, key: str, classes: list[str] | None) -> Examples:
        """Read the table that `dataset.train` or `dataset.test` names; `key` says which."""

    @abstractmethod
    def describe_table(self, key: str) -> object:
        """Return plain values that change with the table's content."""

    def declared_classes(self) -> list[str] | None:
        """Return the classes if they are known without reading the training table."""
        return self.classes

    def read_training(self) -> Examples:
        training = self._training_table if self.test else self._divided[0]
        test = self.split("test")  # so that a mistake in it shows before training, not after
        shared = set(test.texts).intersection(training.texts)
        if repeats := sum(text in shared for text in test.texts):
            log.warning(
                "%d of the %d test texts also occur in the training data, which flatters accuracy.",
                *(repeats, len(test)),
            )
        return training

    def read_test(self) -> Examples:
        if not self.test:
            return self._divided[1]
        classes = self.declared_classes()
        if self.train and not classes:
            classes = self._training_table.classes
        return self.read_table("test", classes)

    def describe_training(self) -> object:
        self._require_training()
        held_out = None if self.test else self.test_fraction
        return self.describe("train"), held_out

    def describe_test(self) -> object:
        if not self.test:
            return self.describe_training()
        needs_training = self.train and not self.declared_classes()
        return self.describe("test"), self.describe("train") if needs_training else None

    def describe(self, key: str) -> object:
        """Return plain values that change with one table or with how it is read."""
        columns = self.columns
        return self.describe_table(key), columns.text, columns.label, self.declared_classes()

    def _require_training(self) -> None:
        if not self.train:
            raise UserError(
                "Training and split=validation need dataset.train, which is not set.\nSet it, or "
                "measure a finished model on dataset.test with checkpoint=PATH or victim=..."
            )

    @cached_property
    def _training_table(self) -> Examples:
        self._require_training()
        examples = self.read_table("train", self.declared_classes())
        if examples.labels is None:
            raise UserError(
                f"dataset.train={self.train} has no label column. Add one or set dataset.label; "
                "to attack unlabelled texts, give them as dataset.test alone."
            )
        if len(present := set(examples.labels)) < 2:
            only = listing([examples.classes[label] for label in present])
            raise UserError(
                f"dataset.train={self.train} has only the class {only}, and training needs two. "
                "Check dataset.label, or add rows."
            )
        return examples

    @cached_property
    def _divided(self) -> tuple[Examples, Examples]:
        training, test = self._training_table.hold_out(self.test_fraction, TEST_SEED)
        if not test:
            raise UserError(
                f"dataset.train={self.train} has no two rows of one class, so none can be kept "
                "for testing. Check dataset.label, or add rows."
            )
        log.info("No dataset.test: testing on %d rows held out from dataset.train.", len(test))
        return training, test
