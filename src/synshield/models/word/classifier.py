"""What the models over word vectors share: the vocabulary and the embedding."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from synshield.models.classifier import Classifier, TrainingWords
from synshield.models.word.ids import distinct, rewritten_ids, with_probes
from synshield.models.word.init import initial_vectors
from synshield.models.word.scorer import WordScorer
from synshield.models.word.vocabulary import FIRST_WORD, PADDING, Vocabulary, choose_vocabulary
from synshield.text.batch import TextBatch
from synshield.text.lexicon import NO_WORD
from synshield.threat.space import SwapSpace
from synshield.validation import Count, checked


@checked("model")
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
        embedding_size: Count = 300,
        vocabulary_size: Count = 50_000,
        max_words: Count = 250,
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
        vectors = initial_vectors(self.vocabulary.words, words, self.embedding_size)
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

    @abstractmethod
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
        ids = rewritten_ids(with_probes(self.option_ids(space)), rows, choices)
        return self.classify(*self.embed(ids))

    def scorer(self, space: SwapSpace) -> WordScorer:
        return WordScorer(self, space)
