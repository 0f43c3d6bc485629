"""What the classifiers round a Hugging Face network share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from synshield.errors import checked_count
from synshield.models.strings import StringClassifier
from synshield.models.transformer.pieces import Encoding, piece_reader
from synshield.models.transformer.scorer import TransformerScorer, class_logits
from synshield.text.batch import WordLimits
from synshield.threat.space import SwapSpace

FEWEST_TOKENS = 8


class TransformerClassifier(StringClassifier):
    """A sequence classifier of the transformers library, with its tokeniser.

    Attributes:
        screens_in_bfloat16: None is wherever that is faster. Verdicts are always in float32.
    """

    has_gradients = True
    screens_in_bfloat16: bool | None = None

    def __init__(
        self, classes: Sequence[str], network: Any, tokenizer: Any, max_tokens: int | None
    ) -> None:
        super().__init__(classes)
        self.network = network
        self.reader = piece_reader(network, tokenizer, max_tokens)
        self.unknown_token = tokenizer.unk_token or ""
        self.eval()

    # A CPU is fastest while a call fits its cache, and takes about a minute over such a search.
    @property
    def tokens_per_call(self) -> int:  # type: ignore[override]
        return 1_024 if self.device.type == "cpu" else 8_192

    @property
    def tokens_per_search(self) -> int:  # type: ignore[override]
        return self.tokens_per_call

    @property
    def has_encoder(self) -> bool:
        return bool(self.reader.encoder)

    def word_limits(self, texts: Sequence[str]) -> WordLimits:
        return self.reader.word_limits(texts)

    def classify(self, texts: Sequence[str]) -> Tensor:
        return self.run(self.network, self.reader.encodings(texts))

    def run(self, network: Callable[..., Any], encodings: Sequence[Encoding]) -> Tensor:
        """Return (N, C) logits from the model's own network, or from a stand-in for it."""
        logits = torch.empty(len(encodings), len(self.classes), device=self.device)
        for bucket, inputs in self.reader.batches(encodings, self.tokens_per_call, self.device):
            logits[bucket] = class_logits(network(**inputs))
        return logits

    def scorer(self, space: SwapSpace) -> TransformerScorer:
        return TransformerScorer(self, space)


def checked_max_tokens(key: str, value: int | None) -> int | None:
    return None if value is None else checked_count(key, value, FEWEST_TOKENS)
