"""A pretrained Hugging Face encoder, fine-tuned here."""

from collections.abc import Mapping, Sequence
from typing import Any

from synshield.errors import UserError
from synshield.models.classifier import TrainingWords
from synshield.models.transformer.classifier import TransformerClassifier, checked_max_tokens
from synshield.models.transformer.pretrained import Pretrained, describe, rebuild


class FineTunedTransformer(TransformerClassifier):
    """An encoder with a classification head.

    Args:
        name, revision: the encoder to start from: its name on the Hub, or its folder.
        max_tokens: how many pieces of a text to read; None is as many as the encoder can.
        description, encoder: what a checkpoint brings in place of a name.
    """

    def __init__(
        self,
        classes: Sequence[str],
        *,
        name: str | None = None,
        revision: str | None = None,
        max_tokens: int | None = None,
        description: Mapping[str, str] | None = None,
        encoder: Mapping[str, str] | None = None,
    ) -> None:
        checked_max_tokens("model.max_tokens", max_tokens)
        if description is None:
            network, tokenizer = _with_new_head(Pretrained(name, "model.name", revision), classes)
            description = describe(network.config, tokenizer)
        else:
            network, tokenizer = rebuild(description)
        super().__init__(classes, network, tokenizer, max_tokens)
        self.description = dict(description)
        self.reader.encoder = dict(encoder or {})

    @classmethod
    def pretrained_fingerprint(cls, settings: Mapping[str, Any]) -> str:
        checked_max_tokens("model.max_tokens", settings.get("max_tokens"))
        return Pretrained(
            settings.get("name"), "model.name", settings.get("revision")
        ).fingerprint()

    def adapt(self, words: TrainingWords) -> None:
        self.reader.encoder = dict(words.encoder)
        self.network.get_input_embeddings().sparse = True  # a third of the weights, few in a batch

    def settings(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "max_tokens": self.reader.max_tokens,
            "description": self.description,
            "encoder": self.reader.encoder,
        }


def _with_new_head(source: Pretrained, classes: Sequence[str]) -> tuple[Any, Any]:
    config, tokenizer = source.config(), source.tokenizer()
    config.id2label = dict(enumerate(classes))
    config.label2id = {name: number for number, name in enumerate(classes)}
    config.problem_type = "single_label_classification"
    network, untrained = source.network(config)
    body = [key for key in untrained if key.startswith(f"{network.base_model_prefix}.")]
    if lacking := sorted(key for key in body if ".pooler." not in key):
        raise UserError(
            f"{source.given} lacks {len(lacking)} of the encoder's weights, such as {lacking[0]}. "
            "Give a model whose weights match its config.json."
        )
    return network, tokenizer
