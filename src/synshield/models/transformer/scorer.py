"""How searches query a transformer."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.models.products import has_fast_bfloat16
from synshield.models.strings import StringClassifier, StringScorer
from synshield.models.transformer.estimate import Replacements, TracedTexts
from synshield.models.transformer.packing import ragged
from synshield.models.transformer.pieces import PieceReader, Pieces
from synshield.models.transformer.screening import screening_network
from synshield.models.transformer.splicing import OptionPieces
from synshield.threat.space import Edits, SwapSpace

# Narrower networks spend their time outside the products, and gain nothing from bfloat16.
NARROWEST_FOR_BFLOAT16 = 256
# Over twice the largest error measured; docs/transformers.md has the figures.
BFLOAT16_TOLERANCE = 0.5
FLOAT32_TOLERANCE = 1e-3
WORDS_PER_ROUND = 1 << 15  # of rewrites spliced at one time
REMEMBERED_ANSWERS = 1 << 20
EDITS_PER_PASS = 192  # of one text, since their pieces' attention grows with the square


class TransformerScorer(StringScorer):
    """Screens spliced pieces with a quicker copy of the network, and asks about each input once.

    Gradients are by word. A word's vector is the mean of its pieces' vectors, and its gradient is
    the sum of theirs: the gradient of moving all its pieces by one offset. Where a word and its
    synonym have one piece each, (ŵ − w) · gradient is then exactly FGPM's estimate.

    Args:
        bfloat16: None is wherever that is faster.
    """

    def __init__(
        self,
        model: StringClassifier,
        space: SwapSpace,
        network: Any,
        reader: PieceReader,
        bfloat16: bool | None,
    ) -> None:
        super().__init__(model, space)
        if bfloat16 is None:
            wide = getattr(network.config, "hidden_size", 0) >= NARROWEST_FOR_BFLOAT16
            bfloat16 = wide and has_fast_bfloat16(model.device)
        self._network, self._reader = screening_network(network, bfloat16), reader
        self._options = OptionPieces(self.rewriter, reader)
        self._table: Tensor = self._network.network.get_input_embeddings().weight
        self._hashes = space.budget.new_zeros(0)  # of the inputs asked about, and their answers
        self._logits = self._table.new_zeros(0, len(model.classes))
        self.tolerance = BFLOAT16_TOLERANCE if bfloat16 else FLOAT32_TOLERANCE
        self.estimates_edits = self._network.packed is not None

    def input_keys(self) -> Tensor:
        # Equal strings, not equal pieces: those could differ once a neighbour is swapped.
        return self._options.keys

    @torch.no_grad()
    def logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        logits = self._logits.new_empty(len(rows), len(self.model.classes))
        for part in torch.arange(len(rows), device=rows.device).split(self.rewrites_per_call()):
            exact = self._options.is_exact(rows[part], choices[part])
            if len(some := part[exact]):
                logits[some] = self._recall(self._options.spliced(rows[some], choices[some]).pieces)
            if len(rest := part[~exact]):
                texts = self.rewriter.texts(rows[rest], choices[rest])
                logits[rest] = self._recall(self._reader.pieces(texts, rows.device))
        return logits

    def rewrites_per_call(self) -> int:
        return max(1, WORDS_PER_ROUND // self.space.options.shape[1])

    def _recall(self, pieces: Pieces) -> Tensor:
        """Different rewrites can have the same pieces: by SEM's codes, or past the length limit."""
        if len(self._hashes) > REMEMBERED_ANSWERS:
            self._hashes, self._logits = self._hashes[:0], self._logits[:0]
        known = len(self._hashes)
        hashes = torch.cat([self._hashes, _hashed(pieces)])
        kinds, kind = hashes.unique(return_inverse=True)
        places = torch.arange(len(hashes), device=hashes.device)
        first = kinds.scatter_reduce(0, kind, places, "amin", include_self=False)
        is_new = first >= known
        new = pieces.select(first[is_new] - known)
        found = self._logits.new_empty(len(new.lengths), self._logits.shape[1])
        for bucket, inputs in self._reader.batches(new, self.model.tokens_per_call):
            found[bucket] = self._network.logits(inputs)
        logits = found.new_empty(len(kinds), found.shape[1])
        logits[is_new], logits[~is_new] = found, self._logits[first[~is_new]]
        self._hashes, self._logits = kinds, logits
        return logits[kind[known:]]

    @cached_property
    def _vectors(self) -> Tensor:
        keys = self._options.keys
        cells = keys.new_zeros(int(keys.max()) + 1)  # any one that has each key
        cells[keys.flatten()] = torch.arange(keys.numel(), device=keys.device)
        pieces, sizes = self._options.of_options(*torch.unravel_index(cells, keys.shape))
        return F.embedding_bag(pieces[:, 0], self._table, sizes.cumsum(0) - sizes, mode="mean")

    def word_vectors(self) -> tuple[Tensor, Tensor]:
        return self._vectors, self._options.keys

    def gradients(self, rows: Tensor, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        pieces, starts, sizes = self._options.spliced(rows, choices)
        logits = self._logits.new_empty(len(rows), len(self.model.classes))
        by_word = self._table.new_zeros(*choices.shape, self._table.shape[1])
        for bucket, inputs in self._reader.batches(pieces, self.model.tokens_per_call):
            logits[bucket], by_piece = self._network.gradients(inputs, labels[bucket])
            counts = sizes[bucket].flatten()
            word, place = ragged(counts)
            cells = word // choices.shape[1] * by_piece.shape[1] + starts[bucket].take(word) + place
            sums = F.embedding_bag(
                cells, by_piece.flatten(0, 1), counts.cumsum(0) - counts, mode="sum"
            )
            by_word[bucket] = sums.unflatten(0, (len(bucket), -1))
        return self._corrected(logits, rows, choices), by_word

    def estimate_edits(
        self, rows: Tensor, choices: Tensor, labels: Tensor, edits: Edits
    ) -> tuple[Tensor, Tensor]:
        pieces, starts, sizes = self._options.spliced(rows, choices)
        logits = self._logits.new_empty(len(rows), len(self.model.classes))
        gains = self._table.new_zeros(len(edits.base))
        most_edits = 2 * self.model.tokens_per_call
        turns = ragged(edits.base.bincount())[1] // EDITS_PER_PASS
        for bucket, inputs in self._reader.batches(pieces, self.model.tokens_per_call):
            traced = TracedTexts(self._network, inputs, labels[bucket])
            logits[bucket] = found = traced.logits
            lead = found.amax(1) - found.gather(1, labels[bucket, None]).squeeze(1)
            holding = (lead <= self.tolerance).nonzero().squeeze(1)
            member = torch.full_like(rows, -1).index_put_((bucket[holding],), holding)[edits.base]
            for turn in turns[member >= 0].unique():
                due = ((member >= 0) & (turns == turn)).nonzero().squeeze(1)
                for asked in due[member[due].argsort(stable=True)].split(most_edits):
                    base, position, option = edits.select(asked)
                    new, new_sizes = self._options.of_options(rows[base], position, option)
                    old = starts[base, position], sizes[base, position]
                    gains[asked] = traced.gains(Replacements(member[asked], *old, new_sizes, new))
        return self._corrected(logits, rows, choices), gains

    def _corrected(self, logits: Tensor, rows: Tensor, choices: Tensor) -> Tensor:
        """Spliced pieces that are not quite the tokeniser's may rank swaps, but not show a flip."""
        inexact = ~self._options.is_exact(rows, choices)
        logits[inexact] = self.logits(rows[inexact], choices[inexact])
        return logits


def _hashed(pieces: Pieces) -> Tensor:
    """Return a 64-bit number for each text's ids, which padding does not change."""
    ids = pieces.table[..., 0]
    factors = ids.new_tensor(np.random.PCG64(0).random_raw(ids.shape[1]).view(np.int64))
    filled = torch.arange(ids.shape[1], device=ids.device) < pieces.lengths[:, None]
    return ((ids + filled) * factors).sum(1)  # products wrap round
