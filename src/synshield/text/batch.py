"""Tokenised texts: a whole corpus kept flat, and padded batches cut from it."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from synshield.text.lexicon import NO_WORD, Lexicon, WrittenIds
from synshield.text.tokens import word_spans, written_words

# Which words a model reads. A number is that many leading words. One text's entry may instead list
# their positions, in order: a window where the start is cut off, or several for a pair of texts.
WordLimits = int | Sequence[int | Sequence[int]]


@dataclass
class TextBatch:
    """B texts as lexicon ids, with only the words that a model reads."""

    texts: Sequence[str]
    lexicon: Lexicon
    words: Tensor  # (B, L), NO_WORD after a text's end; L is at least 1
    lengths: Tensor  # (B,)
    # By row, where the words that are read lie among all of a text's, unless they are its first.
    windows: Mapping[int, Sequence[int]] = field(default_factory=dict)
    _spans: dict[int, list[tuple[int, int]]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.texts)

    def positions(self, row: int) -> Sequence[int]:
        """Return where the words that are read lie among all the words of a text."""
        return self.windows.get(row) or range(int(self.lengths[row]))

    def spans(self, row: int) -> list[tuple[int, int]]:
        """Return the character offsets of a text's words. Most texts never need them."""
        if row not in self._spans:
            if window := self.windows.get(row):
                spans = word_spans(self.texts[row])
                self._spans[row] = [spans[position] for position in window]
            else:
                self._spans[row] = word_spans(self.texts[row], int(self.lengths[row]))
        return self._spans[row]

    def to(self, device: torch.device | str) -> TextBatch:
        return replace(self, words=self.words.to(device), lengths=self.lengths.to(device))

    def select(self, rows: Tensor) -> TextBatch:
        """Return these texts, padded only to the longest of them."""
        lengths = self.lengths[rows]
        width = max([1, *lengths.tolist()])
        texts = [self.texts[row] for row in rows.tolist()]
        windows = _windows_at(self.windows, rows.tolist())
        return TextBatch(texts, self.lexicon, self.words[rows, :width], lengths, windows)


@dataclass(frozen=True)
class Corpus:
    """Many texts as one flat array of lexicon ids."""

    texts: Sequence[str]
    lexicon: Lexicon
    words: np.ndarray
    starts: np.ndarray  # one more than there are texts
    lengths: np.ndarray  # words that the model reads, which may be fewer than the text has
    windows: Mapping[int, Sequence[int]] = field(default_factory=dict)  # as in TextBatch

    @classmethod
    def read(cls, texts: Sequence[str]) -> Corpus:
        lexicon = Lexicon()
        number = WrittenIds(lexicon).__getitem__
        words, ends = array("i"), [0]
        for text in texts:
            words.extend(map(number, written_words(text)))
            ends.append(len(words))
        starts = np.array(ends)
        return cls(texts, lexicon, np.array(words, dtype=np.int32), starts, np.diff(starts))

    def __len__(self) -> int:
        return len(self.texts)

    def limited(self, limits: WordLimits) -> Corpus:
        counts: Any = limits
        windows = {}
        if isinstance(limits, Sequence):
            windows = {row: read for row, read in enumerate(limits) if isinstance(read, Sequence)}
            counts = [len(read) if isinstance(read, Sequence) else read for read in limits]
        lengths = np.minimum(np.diff(self.starts), counts).astype(np.int64)
        return replace(self, lengths=lengths, windows=windows)

    @property
    def cut(self) -> np.ndarray:
        """Which texts have words that the model does not read."""
        return np.diff(self.starts) > self.lengths

    def counts(self) -> dict[str, int]:
        """Return how often each word occurs, most frequent first and ties by spelling."""
        counted = zip(self.lexicon.words, np.bincount(self.words).tolist(), strict=False)
        return dict(sorted((pair for pair in counted if pair[1]), key=lambda p: (-p[1], p[0])))

    def batch(self, indices: Sequence[int] | np.ndarray | None = None) -> TextBatch:
        rows = np.arange(len(self)) if indices is None else np.asarray(indices, dtype=np.int64)
        lengths = self.lengths[rows]
        positions = np.arange(lengths.max(initial=1))
        inside = positions < lengths[:, None]
        words = np.full(inside.shape, NO_WORD, dtype=np.int64)
        words[inside] = self.words[(self.starts[rows, None] + positions)[inside]]
        windows = _windows_at(self.windows, rows.tolist())
        for row, window in windows.items():
            words[row, : len(window)] = self.words[self.starts[rows[row]] + np.array(window, int)]
        texts = [self.texts[row] for row in rows.tolist()]
        return TextBatch(
            texts, self.lexicon, torch.from_numpy(words), torch.from_numpy(lengths), windows
        )


def _windows_at(windows: Mapping[int, Sequence[int]], rows: list[int]) -> dict[int, Sequence[int]]:
    return {new: windows[old] for new, old in enumerate(rows) if old in windows}


def gaps_closed(ids: Tensor) -> Tensor:
    """Move the zeros of (N, L) ids, which stand for no word, to the end of each row."""
    return ids.gather(1, (ids == 0).to(torch.uint8).argsort(dim=1, stable=True))


def length_buckets(lengths: np.ndarray, max_tokens: int) -> Iterator[np.ndarray]:
    """Group indices by length so that a padded group holds at most `max_tokens`, or one text."""
    order = np.argsort(lengths, kind="stable")
    ordered = np.maximum(lengths[order], 1)
    start = 0
    while start < len(order):
        ahead = ordered[start : start + max(1, max_tokens)]
        size = max(1, int((ahead * np.arange(1, len(ahead) + 1) <= max_tokens).sum()))
        yield order[start : start + size]
        start += size
