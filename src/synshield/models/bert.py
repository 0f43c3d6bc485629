"""A pretrained Hugging Face encoder, fine-tuned here."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from synshield.models.classifier import TrainingWords
from synshield.models.outputs import ClassNames
from synshield.models.transformer.adapters import model_source
from synshield.models.transformer.classifier import MaxTokens, TransformerClassifier
from synshield.models.transformer.head import network_for
from synshield.pretrained import Pretrained
from synshield.validation import checked

# All that rebuilds a model besides its weights. A checkpoint holds the text of each.
DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


@checked("model")
class FineTunedTransformer(TransformerClassifier):
    """An encoder with a classification head.

    Args:
        name, revision: the encoder to start from: its name on the Hub, or its folder.
        max_tokens: how many pieces of a text to read; None is as many as the encoder can.
        head_classes: if it has a trained head, the data's label for each of that head's outputs,
            in order or by the head's name for it. None matches its `id2label` to the classes.
        description, encoder: what a checkpoint brings in place of a name.
    """

    def __init__(
        self,
        classes: Sequence[str],
        *,
        name: str | None = None,
        revision: str | None = None,
        max_tokens: MaxTokens | None = None,
        head_classes: ClassNames | None = None,
        description: Mapping[str, str] | None = None,
        encoder: Mapping[str, str] | None = None,
    ) -> None:
        if description is None:
            source = model_source(name, "model.name", revision)
            tokenizer, network = source.tokenizer(), network_for(source, classes, head_classes)
            description = _describe(network.config, tokenizer)
        else:
            network, tokenizer = _rebuild(description)
        super().__init__(classes, network, tokenizer, max_tokens)
        self.description = dict(description)
        self.reader.encoder = dict(encoder or {})

    @classmethod
    def pretrained_fingerprint(cls, settings: Mapping[str, Any]) -> str:
        source = model_source(settings.get("name"), "model.name", settings.get("revision"))
        return source.fingerprint()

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


def _describe(config: Any, tokenizer: Any) -> dict[str, str]:
    """Return the text of each of DESCRIPTION_FILES."""
    with TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return {name: Path(folder, name).read_text(encoding="utf-8") for name in DESCRIPTION_FILES}


def _rebuild(description: Mapping[str, str]) -> tuple[Any, Any]:
    """Return the network, its weights still to be loaded, and the tokeniser, offline."""
    from transformers import AutoModelForSequenceClassification
    from transformers.initialization import no_init_weights

    with TemporaryDirectory() as folder:
        for name in DESCRIPTION_FILES:
            Path(folder, name).write_text(description[name], encoding="utf-8")
        source = Pretrained(folder)
        config, tokenizer = source.config(), source.tokenizer()
    with no_init_weights(), torch.random.fork_rng(devices=[]):
        network = AutoModelForSequenceClassification.from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )
    return network, tokenizer
