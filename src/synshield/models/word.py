"""What the models over word vectors share: vocabulary, embedding and word tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from synshield.models.classifier import Classifier, TrainingWords
from synshield.models.products import project
from synshield.models.scorer import Scorer, log_odds_against
from synshield.models.starting import starting_vectors
from synshield.models.vocabulary import (
    FIRST_WORD,
    PADDING,
    UNKNOWN,
    Vocabulary,
    choose_vocabulary,
)
from synshield.text.batch import TextBatch, length_buckets
from synshield.text.lexicon import NO_WORD
from synshield.threat.space import DELETED, SwapSpace, chosen

# Padded words in one backward pass.
GRADIENT_TOKENS_ON_CPU = 2_048


def distinct(ids: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the sorted distinct ids, PADDING first, and each id's place among them."""
    seen = torch.zeros(size, dtype=torch.bool, device=ids.device)
    seen.index_fill_(0, ids.flatten(), True)[PADDING] = True
    return seen.nonzero().squeeze(1), (seen.cumsum(0) - 1).take(ids)


class WordClassifier(Classifier):
    """A model whose input is one trainable vector per word.

    Subclasses define `classify`. They get each distinct word's vector once, so that a first layer
    that is linear in the words costs one product per word rather than one per occurrence.
    """

    has_gradients = True
    uses_word_vectors = True

    def __init__(
        self,
        classes: Sequence[str],
        *,
        embedding_size: int = 300,
        vocabulary_size: int = 50_000,
        max_words: int = 250,
        vocabulary: Sequence[str] = (),
        encoder: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(classes)
        self.embedding_size = embedding_size
        self.vocabulary_size = vocabulary_size
        self.max_words = max_words
        self._use(Vocabulary(vocabulary, encoder or {}))

    def _use(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        weight = torch.zeros(len(vocabulary), self.embedding_size)
        self.embedding = nn.Embedding.from_pretrained(
            weight, freeze=False, padding_idx=PADDING, sparse=True
        )

    @torch.no_grad()
    def adapt(self, words: TrainingWords) -> None:
        self._use(choose_vocabulary(words, self.vocabulary_size))
        vectors = starting_vectors(self.vocabulary.words, words, self.embedding_size)
        self.embedding.weight[FIRST_WORD:] = vectors

    def settings(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "embedding_size": self.embedding_size,
            "vocabulary_size": self.vocabulary_size,
            "max_words": self.max_words,
            "vocabulary": self.vocabulary.words,
            "encoder": self.vocabulary.encoder,
        }

    @property
    def has_encoder(self) -> bool:
        return bool(self.vocabulary.encoder)

    def word_limits(self, texts: Sequence[str]) -> int:
        return self.max_words

    def classify(self, vectors: Tensor, index: Tensor) -> Tensor:
        """Return (N, C) logits.

        Args:
            vectors: (U, D) word vectors. Row 0 is padding, and zero.
            index: (N, L) each word's row in `vectors`. Padding comes only after the words.
        """
        raise NotImplementedError

    def embed(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return `vectors` and `index`, as `classify` takes them, for ids of any shape."""
        rows, index = distinct(ids, len(self.vocabulary))
        return self.embedding(rows), index

    def option_ids(self, space: SwapSpace) -> Tensor:
        """Return (B, L, K + 1) embedding rows, an empty slot repeating the original word."""
        options = space.options
        filled = torch.where(options == NO_WORD, options[..., :1], options)
        return self.vocabulary.ids(space.batch.lexicon, filled)

    def forward(self, batch: TextBatch) -> Tensor:
        return self.classify(*self.embed(self.vocabulary.ids(batch.lexicon, batch.words)))

    def forward_choices(self, space: SwapSpace, rows: Tensor, choices: Tensor) -> Tensor:
        ids = _resolve(_with_probes(self.option_ids(space)), rows, choices)
        return self.classify(*self.embed(ids))

    def scorer(self, space: SwapSpace) -> "WordScorer":
        return WordScorer(self, space)


def _with_probes(option_ids: Tensor) -> Tensor:
    """Append the columns that the choices DELETED and MASKED name."""
    probes = option_ids.new_tensor([PADDING, UNKNOWN]).expand(*option_ids.shape[:2], 2)
    return torch.cat([option_ids, probes], 2)


def _resolve(option_ids: Tensor, rows: Tensor, choices: Tensor) -> Tensor:
    ids = chosen(option_ids, rows, choices)
    if (choices == DELETED).any():  # close the gaps
        ids = ids.gather(1, (ids == PADDING).to(torch.uint8).argsort(dim=1, stable=True))
    return ids


class WordScorer(Scorer):
    """Scores any word model by its own `classify`, with gradients by autograd."""

    model: WordClassifier

    def __init__(self, model: WordClassifier, space: SwapSpace) -> None:
        super().__init__(model, space)
        self.option_ids = _with_probes(model.option_ids(space))  # (B, L, K + 3)

    def ids(self, rows: Tensor, choices: Tensor) -> Tensor:
        """Return the (N, L) embedding rows of these rewrites."""
        return _resolve(self.option_ids, rows, choices)

    def input_keys(self) -> Tensor:
        return self.option_ids[..., :DELETED]

    @torch.no_grad()
    def plain_logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        parts = self.ids(rows, choices).split(self.rewrites_per_call())
        return torch.cat([self.model.classify(*self.model.embed(ids)) for ids in parts])

    def word_vectors(self) -> tuple[Tensor, Tensor]:
        return self.model.embedding.weight.detach(), self.input_keys()

    def gradients(self, rows: Tensor, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        ids, table = self.ids(rows, choices), self.model.embedding.weight.detach()
        logits = table.new_empty(len(rows), len(self.model.classes))
        gradients = table.new_zeros(*ids.shape, table.shape[1])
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
                    found = self.model.classify(vectors.requires_grad_(), own_row).float()
                loss = log_odds_against(found, labels[bucket]).sum()
                (gradient,) = torch.autograd.grad(loss, vectors)
            logits[bucket] = found.detach()
            gradients[bucket, : part.shape[1]] = gradient[1:].view(*part.shape, -1)
        return logits, gradients


class WordTables:
    """Products of word vectors with first-layer weights, each computed when first needed."""

    def __init__(self, embedding: Tensor, weights: Sequence[Tensor], ids: Tensor) -> None:
        """`weights` are (outputs, D) each, and `ids` holds every word that may be asked for."""
        self._embedding = embedding.detach()
        self._weights = [weight.detach() for weight in weights]
        capacity = len(distinct(ids, len(embedding))[0])
        self.tables = [embedding.new_empty(capacity, len(weight)) for weight in weights]
        self._slots = torch.full((len(embedding),), -1, device=embedding.device)
        self._filled = 0
        self.slots(ids.new_tensor([PADDING]))

    def slots(self, ids: Tensor) -> Tensor:
        """Return each word's row in the tables. Padding has row 0."""
        slots = self._slots.take(ids)
        missing = ids[slots < 0].unique()
        if not len(missing):
            return slots
        start, self._filled = self._filled, self._filled + len(missing)
        vectors = self._embedding.index_select(0, missing)
        for table, weight in zip(self.tables, self._weights, strict=True):
            table[start : self._filled] = project(vectors, weight)
        self._slots[missing] = torch.arange(start, self._filled, device=ids.device)
        return self._slots.take(ids)
