"""The LSTM and the Bi-LSTM: recurrent layers, the mean over time and a linear layer."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from synshield.models.lstm.bounds import mean_output_bounds
from synshield.models.lstm.reading_order import reading_order
from synshield.models.lstm.scorer import LSTMScorer
from synshield.models.lstm.shared_prefixes import LSTMLayers
from synshield.models.word.classifier import WordClassifier
from synshield.models.word.intervals import Output, margin_lower_bounds, option_sets
from synshield.threat.space import SwapSpace
from synshield.validation import Count, Share, Weight, checked


@checked("model")
class WordLSTM(WordClassifier):
    """Stacked LSTM layers that read from left to right.

    Args:
        recurrent_scale: multiplies torch's starting weights from one step to the next. At 1,
            intervals grow with every word.

    Attributes:
        may_round: whether searches may screen their queries in bfloat16, where that is faster.
    """

    has_bounds = True
    may_round = True
    tokens_per_search = 32_768
    # For each stack of layers, whether it reads from right to left.
    directions: ClassVar[tuple[bool, ...]] = (False,)

    def __init__(
        self,
        classes: Sequence[str],
        *,
        layers: Count = 3,
        units: Count = 128,
        dropout: Share = 0.5,
        recurrent_scale: Weight = 1.0,
        **words: Any,
    ) -> None:
        super().__init__(classes, **words)
        self.layers = layers
        self.units = units
        self.stacks: Any = nn.ModuleList(
            nn.LSTM(self.embedding_size, units, layers) for _ in self.directions
        )
        for name, weight in self.stacks.named_parameters():
            if "weight_hh" in name:
                weight.detach().mul_(recurrent_scale)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(len(self.directions) * units, len(self.classes))

    def settings(self) -> dict[str, Any]:
        shape = {"layers": self.layers, "units": self.units, "dropout": self.dropout.p}
        return super().settings() | shape

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # cuDNN has no backward pass in eval mode, and the stacks have no dropout to switch off.
        self.stacks.train()
        return self

    def features(self, vectors: Tensor, index: Tensor) -> Tensor:
        # Padding comes last in either direction, so it needs no packing, which oneDNN cannot run.
        index = index[:, : max(1, int(index.any(0).sum()))]
        is_word = (index != 0).T[..., None]
        share = (is_word / is_word.sum(0).clamp(min=1)).to(vectors.dtype)
        # Under autocast cuDNN takes float16 even if asked for bfloat16, which has no loss scaling.
        with torch.autocast("cuda", enabled=False):
            means = [
                (stack(F.embedding(reading_order(index, backwards).T, vectors))[0] * share).sum(0)
                for stack, backwards in zip(self.stacks, self.directions, strict=True)
            ]
        return torch.cat(means, 1)

    def classify(self, vectors: Tensor, index: Tensor) -> Tensor:
        return self.output(self.dropout(self.features(vectors, index)))

    def scorer(self, space: SwapSpace) -> LSTMScorer:
        layers = LSTMLayers(
            self.embedding, self.stacks, self.directions, Output.frozen(self.output)
        )
        return LSTMScorer(self, space, layers, may_round=self.may_round)

    def margin_bounds(self, space: SwapSpace, labels: Tensor, scale: float = 1.0) -> Tensor:
        return self._margins(*self.embed(self.option_ids(space)), labels, scale)

    def logits_and_bounds(
        self, space: SwapSpace, labels: Tensor, scale: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        vectors, options = self.embed(self.option_ids(space))
        logits = self.classify(vectors, options[..., 0])
        return logits, self._margins(vectors, options, labels, scale)

    def _margins(self, vectors: Tensor, options: Tensor, labels: Tensor, scale: float) -> Tensor:
        sets, index = option_sets(options)
        means = [
            mean_output_bounds(stack, vectors, sets, reading_order(index, backwards), scale)
            for stack, backwards in zip(self.stacks, self.directions, strict=True)
        ]
        interval = torch.cat(means, 2)
        low, high = interval * self.dropout(torch.ones_like(interval[0]))
        with torch.autocast(self.device.type, enabled=False):
            return margin_lower_bounds(self.output, low, high, labels)


class WordBiLSTM(WordLSTM):
    """One stack of layers for each direction. The two meet only in the last, linear layer."""

    directions = (False, True)

    def __init__(self, classes: Sequence[str], *, layers: Count = 1, **settings: Any) -> None:
        super().__init__(classes, layers=layers, **settings)
