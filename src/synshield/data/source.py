"""Labelled texts, and the splits that every source of them offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from synshield.errors import UserError
from synshield.files import digest
from synshield.validation import Count, Wanted, checked

HeldOut = Annotated[float, Field(gt=0, lt=1), Wanted("a number between 0 and 1, such as 0.1")]
SPLITS = ("train", "validation", "test")
MAX_VALIDATION_ROWS = 5_000
# Fixed, so that models trained with different seeds are compared on the same rows.
VALIDATION_SEED = 101
SUBSET_SEED = 102


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    labels: list[int] | None  # indices into classes; None when the data has no label column
    rows: list[int]  # each text's data row in its file, from 0
    classes: list[str]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indices: Iterable[int]) -> "Examples":
        chosen = list(indices)
        return Examples(
            texts=[self.texts[index] for index in chosen],
            labels=None if self.labels is None else [self.labels[index] for index in chosen],
            rows=[self.rows[index] for index in chosen],
            classes=self.classes,
        )

    def sample(self, count: int | None, seed: int) -> "Examples":
        """Draw uniformly and keep row order. With one seed, a larger sample holds a smaller one."""
        if count is None or count >= len(self):
            return self
        if count < 0:
            raise UserError(f"Cannot sample {count} texts. Give a positive number.")
        return self.take(np.sort(_shuffled(len(self), seed)[:count]).tolist())

    def hold_out(self, fraction: float, seed: int) -> tuple["Examples", "Examples"]:
        """Return the rows kept and the rows held out, each class in proportion.

        However small the fraction, every class with two rows or more is on both sides.
        """
        order = _shuffled(len(self), seed)
        labels = np.asarray(self.labels)[order]
        sizes = np.bincount(labels)
        by_class = np.argsort(labels, kind="stable")
        rank = np.empty(len(self), dtype=np.int64)  # among the rows of the same class
        rank[by_class] = np.arange(len(self)) - (sizes.cumsum() - sizes)[labels[by_class]]
        spare = np.flatnonzero(rank < sizes[labels] - 1)
        queue = spare[np.argsort((rank / sizes[labels])[spare], kind="stable")]
        count = max(round(fraction * len(self)), int((sizes > 1).sum())) if fraction else 0
        held = np.zeros(len(self), dtype=bool)
        held[order[queue[:count]]] = True
        return self.take(np.flatnonzero(~held).tolist()), self.take(np.flatnonzero(held).tolist())


def _shuffled(size: int, seed: int) -> np.ndarray:
    # RandomState, because NumPy promises that its stream never changes between versions.
    return np.random.RandomState(seed % 2**32).permutation(size)


@checked("dataset")
class DataSource(ABC):
    """A dataset. Subclasses supply training and test rows; validation is held out here.

    Args:
        max_words: how many words of a text the models read.
        max_train: train on a fixed random subset of this size; None for all rows.
        validation_fraction: the share of the training rows to hold out, 5,000 at most.
    """

    name: str

    def __init__(
        self,
        *,
        max_words: Count = 250,
        max_train: Count | None = None,
        validation_fraction: HeldOut = 0.05,
    ) -> None:
        self.max_words = max_words
        self.max_train = max_train
        self.validation_fraction = validation_fraction

    def split(self, name: str) -> Examples:
        """Return the train, validation or test split, reading it at most once."""
        _require_split(name)
        if name == "test":
            return self._test
        train, validation = self._train_and_validation
        return train if name == "train" else validation

    def fingerprint(self, name: str) -> str:
        """Digest everything that decides a split: the data's content and the options."""
        _require_split(name)
        if name == "test":
            return digest(name, self.describe_test())
        subset = self.max_train if name == "train" else None
        return digest(name, self.describe_training(), self.validation_fraction, subset)

    def check(self) -> None:  # noqa: B027 (a source without paths has nothing to check)
        """Raise for mistakes that show without reading the data, such as a wrong path."""

    @abstractmethod
    def read_training(self) -> Examples:
        """Return the labelled rows that training and validation share out."""

    @abstractmethod
    def read_test(self) -> Examples:
        """Return the test rows."""

    @abstractmethod
    def describe_training(self) -> object:
        """Return plain values that change whenever `read_training` would."""

    @abstractmethod
    def describe_test(self) -> object:
        """Return plain values that change whenever `read_test` would."""

    @cached_property
    def _test(self) -> Examples:
        return self.read_test()

    @cached_property
    def _train_and_validation(self) -> tuple[Examples, Examples]:
        rows = self.read_training()
        fraction = min(self.validation_fraction, MAX_VALIDATION_ROWS / len(rows))
        train, validation = rows.hold_out(fraction, VALIDATION_SEED)
        return train.sample(self.max_train, SUBSET_SEED), validation


def _require_split(name: str) -> None:
    if name not in SPLITS:
        raise UserError(f"split={name} does not exist. Choose from {', '.join(SPLITS)}.")
