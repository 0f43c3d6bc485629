"""A Hugging Face sequence classifier trained elsewhere, as a victim."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synshield.errors import UserError
from synshield.models.outputs import output_names
from synshield.models.transformer.classifier import TransformerClassifier, checked_max_tokens
from synshield.models.transformer.pretrained import Pretrained


class HuggingFaceClassifier(TransformerClassifier):
    """Predicts as the transformers pipeline does, with `truncation=True`.

    Args:
        name, revision: the model's name on the Hub, or its folder.
        classes: the data's label for each output, in order; None takes the model's `id2label`.
            A single (sigmoid) output has two: the class of low scores, then that of high scores.
        max_tokens: how many pieces of a text to read; None is as many as the model can.
        bfloat16: whether searches screen their queries in bfloat16; None is where it is faster.
    """

    def __init__(
        self,
        name: str | Path,
        classes: Sequence[str] | None = None,
        *,
        revision: str | None = None,
        max_tokens: int | None = None,
        bfloat16: bool | None = None,
    ) -> None:
        checked_max_tokens("victim.max_tokens", max_tokens)
        if not isinstance(bfloat16, bool | None):
            raise UserError(f"victim.bfloat16={bfloat16} must be true, false or null.")
        source = Pretrained(name, "victim.name", revision)
        config = source.config()
        _check_head(config, source.given)
        own = [config.id2label[number] for number in sorted(config.id2label)]
        names = output_names(classes, [f"not {own[0]}", *own] if len(own) == 1 else own)
        tokenizer = source.tokenizer()
        network, untrained = source.network(config)
        if untrained:
            raise UserError(
                f"{source.given} has no trained weights for {min(untrained)}, so its answers would "
                "be random. Give a fine-tuned classifier, or train this one with model=bert."
            )
        super().__init__(names, network, tokenizer, max_tokens)
        self.screens_in_bfloat16 = bfloat16

    @classmethod
    def pretrained_fingerprint(cls, settings: Mapping[str, Any]) -> str:
        source = Pretrained(settings.get("name"), "victim.name", settings.get("revision"))
        return source.fingerprint()


def _check_head(config: Any, given: str) -> None:
    kinds = config.architectures or ()
    if kinds and not any(kind.endswith("ForSequenceClassification") for kind in kinds):
        raise UserError(
            f"{given} is a {kinds[0]}, not a sequence classifier. Give a fine-tuned classifier, "
            "or train one from it with model=bert model.name=NAME."
        )
    if config.problem_type == "regression":
        raise UserError(
            f"{given} has a regression head (problem_type in its config.json), and so no class to "
            "flip. Turn its score into a probability in a function, and use victim=function."
        )
    if config.problem_type == "multi_label_classification" and config.num_labels > 1:
        raise UserError(
            f"{given} has a multi-label head, and an attack needs one class per text. To test one "
            "label, return its probability from a function, and use victim=function."
        )
