"""Scoring rewrites with any word model, and the word tables that quicker scorers build on."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor, nn

from synshield.models.precision import callers_dtype
from synshield.models.products import project
from synshield.models.scorer import PlainModel, Scorer, log_odds_against
from synshield.models.word.ids import distinct, rewritten_ids, with_probes
from synshield.models.word.vocabulary import PADDING
from synshield.text.batch import length_buckets
from synshield.threat.space import DELETED, SwapSpace

# Padded words in one backward pass.
GRADIENT_TOKENS_ON_CPU = 2_048


class WordModel(PlainModel, Protocol):
    """What a scorer uses of a `WordClassifier`."""

    embedding: nn.Embedding

    def option_ids(self, space: SwapSpace) -> Tensor: ...
    def embed(self, ids: Tensor) -> tuple[Tensor, Tensor]: ...
    def classify(self, vectors: Tensor, index: Tensor) -> Tensor: ...


class WordScorer(Scorer):
    """Scores any word model by its own `classify`, with gradients by autograd."""

    model: WordModel

    def __init__(self, model: WordModel, space: SwapSpace) -> None:
        super().__init__(model, space)
        self.option_ids = with_probes(model.option_ids(space))  # (B, L, K + 3)

    def ids(self, rows: Tensor, choices: Tensor) -> Tensor:
        """Return the (N, L) embedding rows of these rewrites."""
        return rewritten_ids(self.option_ids, rows, choices)

    def input_keys(self) -> Tensor:
        return self.option_ids[..., :DELETED]

    @torch.no_grad()
    def plain_logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        parts = self.ids(rows, choices).split(self.rewrites_per_call())
        return torch.cat([self._classify(*self.model.embed(ids)) for ids in parts])

    def _classify(self, vectors: Tensor, index: Tensor) -> Tensor:
        with callers_dtype():
            return self.model.classify(vectors, index).float()

    @cached_property
    def _vectors(self) -> Tensor:
        return self.model.embedding.weight.detach().float()

    def word_vectors(self) -> tuple[Tensor, Tensor]:
        return self._vectors, self.input_keys()

    def gradients(self, rows: Tensor, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        ids, table = self.ids(rows, choices), self.model.embedding.weight.detach()
        logits = table.new_empty(len(rows), len(self.model.classes), dtype=torch.float32)
        gradients = logits.new_zeros(*ids.shape, table.shape[1])
        lengths = self.space.batch.lengths[rows].cpu().numpy()
        # A CPU pays for padding, and a GPU for small calls.
        tokens = GRADIENT_TOKENS_ON_CPU if rows.is_cpu else self.model.tokens_per_call
        for bucket in length_buckets(lengths, tokens):
            part = ids[bucket, : max(1, lengths[bucket].max())]
            # Every occurrence gets a row of its own, so that each gets its own gradient.
            own_row = torch.arange(1, part.numel() + 1, device=ids.device).view_as(part)
            own_row *= part != PADDING
            vectors = table[nn.functional.pad(part.flatten(), (1, 0))]
            with torch.enable_grad():
                with torch.autocast(ids.device.type, torch.bfloat16, self.rough_gradients):
                    found = self._classify(vectors.requires_grad_(), own_row)
                loss = log_odds_against(found, labels[bucket]).sum()
                (gradient,) = torch.autograd.grad(loss, vectors)
            logits[bucket] = found.detach()
            gradients[bucket, : part.shape[1]] = gradient[1:].view(*part.shape, -1).float()
        return logits, gradients


class WordTables:
    """Products of word vectors with first-layer weights, each computed when first needed."""

    def __init__(self, embedding: Tensor, weights: Sequence[Tensor], ids: Tensor) -> None:
        """`weights` are (outputs, D) each, and `ids` holds every word that may be asked for."""
        self._embedding = embedding.detach()
        self.weights = [weight.detach().float() for weight in weights]
        capacity = len(distinct(ids, len(embedding))[0])
        self.tables = [weight.new_empty(capacity, len(weight)) for weight in self.weights]
        self._slots = torch.full((len(embedding),), -1, device=embedding.device)
        self._filled = 0

    def slots(self, ids: Tensor) -> Tensor:
        """Return each word's row in the tables. Padding has row 0."""
        slots = self._slots.take(ids)
        missing = ids[slots < 0]
        if not self._filled:
            missing = nn.functional.pad(missing, (1, 0), value=PADDING)
        if not len(missing):
            return slots
        missing = missing.unique()
        start, self._filled = self._filled, self._filled + len(missing)
        vectors = self._embedding.index_select(0, missing).float()
        for table, weight in zip(self.tables, self.weights, strict=True):
            table[start : self._filled] = project(vectors, weight)
        self._slots[missing] = torch.arange(start, self._filled, device=ids.device)
        return self._slots.take(ids)
