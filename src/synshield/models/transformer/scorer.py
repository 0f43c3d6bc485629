"""How searches query a transformer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.models.products import has_fast_bfloat16
from synshield.models.scorer import log_odds_against
from synshield.models.strings import StringScorer
from synshield.models.transformer.screening import Screen
from synshield.threat.space import DELETED, SwapSpace

if TYPE_CHECKING:
    from synshield.models.transformer.classifier import TransformerClassifier

# Narrower networks spend their time outside the products, and gain nothing from bfloat16.
NARROWEST_FOR_BFLOAT16 = 256
# About three times the largest error measured; docs/transformers.md has the figures.
BFLOAT16_TOLERANCE = 0.5
FLOAT32_TOLERANCE = 1e-3


def class_logits(output: Any) -> Tensor:
    """A single (sigmoid) output z is the same as the two logits 0 and z."""
    logits = output.logits.float()
    return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


class TransformerScorer(StringScorer):
    """Screens queries with a quicker stand-in, and gives gradients by word rather than by piece.

    A word's vector is the mean of its pieces' vectors, and its gradient is the sum of theirs: the
    gradient of moving all its pieces by one offset. Where a word and its synonym have one piece
    each, (ŵ − w) · gradient is then exactly FGPM's estimate.
    """

    model: TransformerClassifier

    def __init__(self, model: TransformerClassifier, space: SwapSpace) -> None:
        super().__init__(model, space)
        self._table: Tensor = model.network.get_input_embeddings().weight.detach()
        bfloat16 = model.screens_in_bfloat16
        if bfloat16 is None:
            wide = getattr(model.network.config, "hidden_size", 0) >= NARROWEST_FOR_BFLOAT16
            bfloat16 = wide and has_fast_bfloat16(model.device)
        self._screen = Screen(model.network, bfloat16)
        self.tolerance = BFLOAT16_TOLERANCE if bfloat16 else FLOAT32_TOLERANCE

    def screen(self, texts: Sequence[str]) -> Tensor:
        # Different texts can have the same pieces: by SEM's codes, or past the length limit.
        encodings = self.model.reader.encodings(texts)
        distinct: dict[tuple[int, ...], int] = {}
        firsts = [distinct.setdefault(tuple(e.ids), n) for n, e in enumerate(encodings)]
        kept, place = np.unique(firsts, return_inverse=True)
        return self.model.run(self._screen, [encodings[first] for first in kept])[place]

    @cached_property
    def _options(self) -> tuple[list[str], Tensor]:
        """The distinct strings that options put before the tokeniser, and each option's index."""
        numbers, written = {"": 0}, {}
        index = np.zeros(self.space.options.shape, dtype=np.int64)
        for row in range(len(self.space)):
            parts, spellings = self.rewriter.split(row)
            for position, options in enumerate(spellings):
                # Byte-level tokenisers make the space before a word part of its first piece.
                space = " " if parts[2 * position].endswith(" ") else ""
                for word in options[:DELETED]:
                    if (space, word) not in written:
                        coded = space + self.model.reader.coded_word(word)
                        written[space, word] = numbers.setdefault(coded, len(numbers))
                index[row, position] = [written[space, word] for word in options[:DELETED]]
        return list(numbers), torch.from_numpy(index).to(self.model.device)

    def input_keys(self) -> Tensor:
        # Equal strings, not equal pieces: those could differ once a neighbour is swapped.
        return self._options[1]

    @cached_property
    def _vectors(self) -> Tensor:
        pieces = self.model.reader.word_pieces(self._options[0])
        ids = self._options[1].new_tensor(list(chain.from_iterable(pieces)))
        starts = ids.new_tensor([0, *accumulate(map(len, pieces[:-1]))])
        return F.embedding_bag(ids, self._table, starts, mode="mean")

    def word_vectors(self) -> tuple[Tensor, Tensor]:
        return self._vectors, self._options[1]

    def gradients(self, rows: Tensor, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        model, reader, length = self.model, self.model.reader, choices.shape[1]
        texts = self.rewriter.texts(rows, choices)
        encodings = reader.encodings(texts)
        logits = self._table.new_empty(len(texts), len(model.classes))
        # One more position, at the end, collects the pieces that belong to no word.
        by_word = self._table.new_zeros(len(texts), length + 1, self._table.shape[1])
        for bucket, inputs in reader.batches(encodings, model.tokens_per_call, model.device):
            with torch.enable_grad():
                output, vectors = self._screen.with_embeddings(**inputs)
                found = class_logits(output)
                (by_piece,) = torch.autograd.grad(
                    log_odds_against(found, labels[bucket]).sum(), vectors
                )
            logits[bucket] = found.detach()
            for member, gradient in zip(bucket.tolist(), by_piece, strict=True):
                read = self.space.batch.positions(int(rows[member]))
                words = reader.words_of_pieces(texts[member], encodings[member], read)
                words[words < 0] = length
                by_word[member].index_add_(0, rows.new_tensor(words), gradient[: len(words)])
        return logits, by_word[:, :length]
