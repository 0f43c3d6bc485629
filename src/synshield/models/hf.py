"""A Hugging Face sequence classifier trained elsewhere, as a victim."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from synshield.errors import UserError
from synshield.models.outputs import ClassNames, head_names, order_warnings, output_names
from synshield.models.strings import StringClassifier
from synshield.models.transformer.adapters import model_source
from synshield.models.transformer.classifier import MaxTokens, TransformerClassifier
from synshield.models.transformer.held import HALF_TOLERANCE, HeldModel
from synshield.models.transformer.scorer import TransformerScorer
from synshield.text.batch import WordLimits
from synshield.threat.space import SwapSpace
from synshield.validation import checked

_TRAIN_IT = "Give a fine-tuned classifier, or fine-tune this one (model=bert in a command)."


@checked("victim")
class HuggingFaceClassifier(TransformerClassifier):
    """Predicts as the transformers pipeline does, with `truncation=True`.

    Args:
        name, revision: a model's or a PEFT adapter's name on the Hub, or its folder.
        classes: the data's label for each output, in order or by the model's name for it; None
            takes the model's `id2label`. A single (sigmoid) output has two: the class of low
            scores, then that of high scores.
        max_tokens: how many pieces of a text to read; None is as many as the model can.
        bfloat16: whether searches screen their queries in bfloat16; None is where it is faster.
    """

    def __init__(
        self,
        name: str | Path,
        classes: ClassNames | None = None,
        *,
        revision: str | None = None,
        max_tokens: MaxTokens | None = None,
        bfloat16: bool | None = None,
    ) -> None:
        source = model_source(name, "victim.name", revision)
        config = source.config()
        names = _class_names(config, source.title, classes)
        tokenizer = source.tokenizer()
        with torch.random.fork_rng(devices=[]):
            network, untrained = source.network(config)
        if untrained:
            raise UserError(
                f"{source.title} has no trained weights for {min(untrained)}, so its answers would "
                f"be random. {_TRAIN_IT}"
            )
        super().__init__(names, network, tokenizer, max_tokens)
        self.screens_in_bfloat16 = bfloat16

    @classmethod
    def pretrained_fingerprint(cls, settings: Mapping[str, Any]) -> str:
        source = model_source(settings.get("name"), "victim.name", settings.get("revision"))
        return source.fingerprint()

    def findings(self) -> list[str]:
        return order_warnings(self.classes, head_names(self.network.config))


class HeldTransformer(TransformerClassifier):
    """A model in memory, searched through a float32 copy.

    If the model itself has another precision, then it gives every verdict, and the copy only
    guides the search and screens its queries.
    """

    def __init__(self, held: HeldModel, names: Sequence[str], network: Any) -> None:
        super().__init__(names, network, held.tokenizer, None)
        self.held, self.is_exact = held, held.is_float32
        self.to(held.device)

    def classify(self, texts: Sequence[str]) -> Tensor:
        if self.is_exact:
            return super().classify(texts)
        return self.held.logits(texts).to(self.device)

    def scorer(self, space: SwapSpace) -> TransformerScorer:
        scorer = super().scorer(space)
        if not self.is_exact:
            scorer.tolerance += HALF_TOLERANCE
        return scorer

    def findings(self) -> list[str]:
        return order_warnings(self.classes, head_names(self.held.config))


class BlackBoxTransformer(StringClassifier):
    """A model in memory that no plain copy can stand for. It answers every query itself."""

    tokens_per_search = 1_024

    def __init__(self, held: HeldModel, names: Sequence[str]) -> None:
        super().__init__(names)
        self.held, self.reader = held, held.reader()
        self.unknown_token = held.tokenizer.unk_token or ""
        self.eval()

    def word_limits(self, texts: Sequence[str]) -> WordLimits:
        return self.reader.word_limits(texts)

    def classify(self, texts: Sequence[str]) -> Tensor:
        return self.held.logits(texts).to(self.device)

    def findings(self) -> list[str]:
        return order_warnings(self.classes, head_names(self.held.config))


def held_classifier(held: HeldModel, classes: ClassNames | None) -> StringClassifier:
    names = _class_names(held.config, held.title, classes)
    if (network := held.plain_copy()) is None:
        return BlackBoxTransformer(held, names)
    return HeldTransformer(held, names, network)


def _class_names(config: Any, title: str, given: ClassNames | None) -> list[str]:
    """Name the outputs of a head that picks one class for a text, and refuse any other head."""
    kinds = config.architectures or ()
    if kinds and not any(kind.endswith("ForSequenceClassification") for kind in kinds):
        raise UserError(f"{title} is a {kinds[0]}, not a sequence classifier. {_TRAIN_IT}")
    if config.problem_type == "regression":
        raise UserError(
            f"{title} has a regression head, by its problem_type or its pipeline's "
            "function_to_apply, and so no class to flip. Give a function that turns its score "
            "into a probability (victim=function in a command)."
        )
    if config.problem_type == "multi_label_classification" and config.num_labels > 1:
        raise UserError(
            f"{title} has a multi-label head, by its problem_type or its pipeline's "
            "function_to_apply, and an attack needs one class per text. Give a function that "
            "returns one label's probability (victim=function in a command)."
        )
    return output_names(given, head_names(config))
