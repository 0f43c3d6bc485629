"""What every model offers to attacks, defenses and users."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from synshield.models.checkpoint_format import write_checkpoint
from synshield.models.overrides import Layer, layers_of, overridden, owners
from synshield.models.precision import callers_dtype, full_precision
from synshield.models.scorer import Scorer, check_finite
from synshield.presets import RecordsArguments
from synshield.text.batch import Corpus, TextBatch, WordLimits, length_buckets
from synshield.text.inputs import checked_texts
from synshield.threat.space import SwapSpace
from synshield.vectors.reading import WordVectors


@dataclass(frozen=True)
class TrainingWords:
    """What a new model may want to know about the words that it will be trained on."""

    counts: Mapping[str, int]  # most frequent first
    encoder: Mapping[str, str] = field(default_factory=dict)  # SEM's word to code
    substitutes: Callable[[str], Sequence[str]] | None = None  # what a defense may swap in
    vectors: WordVectors | None = None
    smoothing: int = 0  # rounds of averaging each starting vector with those of its substitutes
    rare_count: float = 0  # a word seen this often starts at half its length, a rarer one at less
    count_power: float = 0.7  # in smoothing, a word weighs its count to this power


class Classifier(RecordsArguments, nn.Module):
    """Everything between a text and its logits, a defense's encoder included."""

    has_gradients: ClassVar[bool] = False
    has_bounds: ClassVar[bool] = False
    uses_word_vectors: ClassVar[bool] = False  # whether it starts from `embeddings.path`

    # Whether thousands of queries a text are affordable. `auto` searches wider where they are.
    cheap_queries: ClassVar[bool] = False

    tokens_per_call = 16_384  # padded words in one forward pass
    tokens_per_search = 16_384  # padded words searched together, and saved together
    unknown_token = "[UNK]"  # written in place of a word, to see how much the word matters

    def __init_subclass__(cls, **options: Any) -> None:
        """Keep a subclass from inheriting shortcuts that rest on methods which it replaces."""
        super().__init_subclass__(**options)
        if overridden(cls, owners(cls, "margin_bounds")[0]):
            cls.has_bounds = False
        for name in ("forward_choices", "logits_and_bounds"):
            if overridden(cls, owners(cls, name)[0]):
                setattr(cls, name, getattr(Classifier, name))
        if construct := vars(cls).get("__init__"):

            @wraps(construct)
            def noting_layers(self: Classifier, *arguments: Any, **named: Any) -> None:
                construct(self, *arguments, **named)
                self.layers_as_built[cls] = layers_of(self)

            cls.__init__ = noting_layers  # type: ignore[method-assign]

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes = list(classes)
        # Where the model came from: the plain settings of its training run, if it had one.
        self.origin: dict[str, Any] = {}
        # The layers as each class's constructor left them, to tell later changes by.
        self.layers_as_built: dict[type, dict[str, Layer]] = {Classifier: {}}
        self._placement: Tensor
        self.register_buffer("_placement", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self._placement.device

    @property
    def has_encoder(self) -> bool:
        """Whether SEM's encoder stands in front, so that synonyms can be one and the same input."""
        return False

    @classmethod
    def pretrained_fingerprint(cls, settings: Mapping[str, Any]) -> str | None:
        """Name the content of any weights that a new model with these settings starts from."""
        return None

    def adapt(self, words: TrainingWords) -> None:
        """Prepare a new model for its training set: choose a vocabulary, take the encoder."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """Return plain constructor arguments that rebuild this model with no other file."""
        raise NotImplementedError

    def word_limits(self, texts: Sequence[str]) -> WordLimits:
        """Return how many leading words of each text the model reads at most, or which ones."""
        raise NotImplementedError

    @abstractmethod
    def forward(self, batch: TextBatch) -> Tensor:
        """Return (B, C) logits. This is the plain path, by which every result is checked."""
        raise NotImplementedError

    def forward_choices(self, space: SwapSpace, rows: Tensor, choices: Tensor) -> Tensor:
        """Return the logits of (N, L) rewrites, as `forward` would on the rebuilt texts."""
        return self(self.read(space.texts(rows, choices)).batch().to(self.device))

    def scorer(self, space: SwapSpace) -> Scorer:
        """Bind the present weights to a swap space. Override to offer a faster scorer."""
        return Scorer(self, space)

    def margin_bounds(self, space: SwapSpace, labels: Tensor, scale: float = 1.0) -> Tensor:
        """Return (B, C) lower bounds on the true logit minus each logit, over all rewrites.

        The swap budget is ignored. `scale` below 1 shrinks every swap towards the original word,
        for ramping up certified training. The result is differentiable. Labels may have axes
        before the last, (..., B), which the result then has too.
        """
        raise NotImplementedError

    def logits_and_bounds(
        self, space: SwapSpace, labels: Tensor, scale: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Return the clean logits and `margin_bounds`. Override where the two can share work."""
        return self(space.batch), self.margin_bounds(space, labels, scale)

    def findings(self) -> list[str]:
        """Return warnings about this model for `result.warnings`. Asked after each evaluation."""
        return []

    def read(self, texts: Sequence[str]) -> Corpus:
        return Corpus.read(texts).limited(self.word_limits(texts))

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Switch dropout, autograd and all reduced precision off for a while."""
        modes = [(module, module.training) for module in self.modules()]
        try:
            if any(training for _, training in modes):
                self.eval()
            with full_precision(), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                yield
        finally:
            for module, training in modes:
                vars(module)["training"] = training

    def logits(self, texts: Sequence[str]) -> Tensor:
        """Return (texts, classes) logits on the CPU, by the plain path."""
        corpus = self.read(texts)
        with self.evaluating():
            logits = torch.empty(len(corpus), len(self.classes))
            for bucket in length_buckets(corpus.lengths, self.tokens_per_call):
                logits[bucket] = self.batch_logits(corpus.batch(bucket).to(self.device)).cpu()
        return logits

    def batch_logits(self, batch: TextBatch) -> Tensor:
        """Return what `forward` does as finite float32, for use within `evaluating`."""
        with callers_dtype():
            return check_finite(self(batch).float(), batch.texts.__getitem__)

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        """Return a (texts, classes) array of probabilities."""
        return self.logits(checked_texts(texts)).softmax(1).numpy()

    def save(self, path: Path | str) -> None:
        """Write a checkpoint: one file that `synshield.load` reads, with no other."""
        write_checkpoint(self, Path(path).expanduser())
