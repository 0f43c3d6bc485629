"""What the classifiers round a Hugging Face network share."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from synshield.models.strings import StringClassifier
from synshield.models.transformer.kernels import FastLinear
from synshield.models.transformer.packing import PackedNetwork, can_pack
from synshield.models.transformer.pieces import piece_reader
from synshield.models.transformer.scorer import TransformerScorer
from synshield.models.transformer.screening import class_logits
from synshield.text.batch import WordLimits
from synshield.threat.space import SwapSpace
from synshield.validation import Wanted

MaxTokens = Annotated[int, Field(ge=8), Wanted("a whole number of 8 or more")]
TRAINING_TOKENS = 8_192  # in one call, since each call rounds and adds up every weight's gradient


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

    # A CPU is fastest while a call fits its cache.
    @property
    def tokens_per_call(self) -> int:  # type: ignore[override]
        return 1_024 if self.device.type == "cpu" else 8_192

    @property
    def tokens_per_search(self) -> int:  # type: ignore[override]
        return 4 * self.tokens_per_call

    @property
    def has_encoder(self) -> bool:
        return bool(self.reader.encoder)

    def word_limits(self, texts: Sequence[str]) -> WordLimits:
        return self.reader.word_limits(texts)

    def classify(self, texts: Sequence[str]) -> Tensor:
        pieces = self.reader.pieces(texts, self.device)
        logits = torch.empty(len(texts), len(self.classes), device=self.device)
        # Padding costs a CPU as much as pieces do, and small calls need little of it.
        network, tokens = self.network, self.tokens_per_call // (3 if pieces.table.is_cpu else 1)
        # A layer that is run again in the backward pass must take the same route both times.
        recomputes = self.training and any(
            vars(module).get(f"{name}_checkpointing")
            for module in network.modules()
            for name in ("gradient", "activation")
        )
        # Verdicts come from the network as it is served.
        if self.training and can_pack(network) and not recomputes:
            network, tokens = PackedNetwork(network), TRAINING_TOKENS
        with nullcontext() if recomputes else FastLinear():
            for bucket, inputs in self.reader.batches(pieces, tokens):
                logits[bucket] = class_logits(network(**inputs))
        return logits

    def scorer(self, space: SwapSpace) -> TransformerScorer:
        return TransformerScorer(self, space, self.network, self.reader, self.screens_in_bfloat16)
