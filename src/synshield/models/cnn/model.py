"""The Word-CNN (Kim, 2014)."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from synshield.models.cnn.bounds import bounded_maxima
from synshield.models.cnn.scorer import CNNScorer
from synshield.models.cnn.small_scorer import MOST_WORDS, SmallCNNScorer
from synshield.models.products import project
from synshield.models.word.classifier import WordClassifier
from synshield.models.word.intervals import margin_lower_bounds, option_sets
from synshield.models.word.windows import pooled_features
from synshield.threat.space import SwapSpace
from synshield.validation import Count, Share, Wanted, checked

Widths = Annotated[
    Sequence[Count],
    Field(min_length=1),
    Wanted("a list of whole numbers of 1 or more, such as [3,4,5]"),
]


@checked("model")
class WordCNN(WordClassifier):
    """Convolutions of several widths, ReLU, the maximum over time, dropout and a linear layer."""

    has_bounds = True
    cheap_queries = True
    tokens_per_search = 32_768

    def __init__(
        self,
        classes: Sequence[str],
        *,
        widths: Widths = (3, 4, 5),
        filters: Count = 128,
        dropout: Share = 0.5,
        **words: Any,
    ) -> None:
        super().__init__(classes, **words)
        self.widths = list(widths)
        self.filters = filters
        self.kernels = nn.ParameterList()  # (width × filters, D) each, tap by tap
        for width in self.widths:
            reach = 1 / math.sqrt(width * self.embedding_size)
            kernel = torch.empty(width * filters, self.embedding_size).uniform_(-reach, reach)
            self.kernels.append(nn.Parameter(kernel))
        self.bias = nn.Parameter(torch.zeros(len(self.widths) * filters))
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(len(self.bias), len(self.classes))

    def settings(self) -> dict[str, Any]:
        shape = {"widths": self.widths, "filters": self.filters, "dropout": self.dropout.p}
        return super().settings() | shape

    def tap_tables(self, vectors: Tensor) -> list[Tensor]:
        """Return a (U, width, filters) table per width."""
        return [
            project(vectors, kernel).to(self.bias.dtype).view(len(vectors), -1, self.filters)
            for kernel in self.kernels
        ]

    def features(self, tables: Sequence[Tensor], index: Tensor) -> Tensor:
        return pooled_features(tables, index, self.bias)

    def classify(self, vectors: Tensor, index: Tensor) -> Tensor:
        return self.output(self.dropout(self.features(self.tap_tables(vectors), index)))

    def scorer(self, space: SwapSpace) -> CNNScorer:
        small = space.batch.words.numel() <= MOST_WORDS
        kind = SmallCNNScorer if small else CNNScorer
        return kind(self, space, list(self.kernels), self.bias, self.output)

    def margin_bounds(self, space: SwapSpace, labels: Tensor, scale: float = 1.0) -> Tensor:
        return WordCNN.logits_and_bounds(self, space, labels, scale)[1]

    def logits_and_bounds(
        self, space: SwapSpace, labels: Tensor, scale: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        vectors, options = self.embed(self.option_ids(space))
        sets, index = option_sets(options)
        maxima = [
            bounded_maxima(vectors, kernel, width, sets, index, scale)
            for width, kernel in zip(self.widths, self.kernels, strict=True)
        ]
        features = (torch.cat(maxima, 2) + self.bias).relu()
        clean, low, high = features * self.dropout(torch.ones_like(features[0]))
        with torch.autocast(self.device.type, enabled=False):  # margins are small differences
            return self.output(clean), margin_lower_bounds(self.output, low, high, labels)
