"""PEFT adapters, merged into the weights of their base model."""

import json
import re
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import nn

from synshield.errors import UserError
from synshield.files import digest
from synshield.pretrained import ADAPTER_CONFIG, Pretrained, brief

# What transformers' sequence classifiers call their output layers.
_OUTPUT_LAYER = re.compile(
    r"base_model\.model\.(classifier|score|logits_proj|class\w+\.(out_proj|linear_out))\.weight"
)


def model_source(name: str | Path | None, key: str, revision: str | None = None) -> Pretrained:
    """Return the whole model or the adapter that the setting `key` names."""
    if name is None or name == "":
        raise UserError(f"{key} is missing. Give a Hugging Face model's name, or its folder.")
    source = Pretrained(name, revision)
    settings = source.file(ADAPTER_CONFIG)
    return Adapter(name, revision, settings) if settings else source


class Adapter(Pretrained):
    """An adapter's name or folder. Its base model supplies the files that it lacks."""

    config_file = ADAPTER_CONFIG

    def __init__(self, name: str | Path, revision: str | None, settings: Path) -> None:
        super().__init__(name, revision)
        self.title = f"The adapter {name}"
        if not find_spec("peft"):
            raise UserError(f"{self.title} needs the peft package: pip install peft")
        with self.reading():
            written = json.loads(settings.read_bytes())
        self.task = written.get("task_type")
        # As in transformers, weights that lie beside the adapter are its base.
        self.is_whole = self.is_folder and any(
            any(settings.parent.glob(weights)) for weights in ("model*.safetensors", "pytorch_*")
        )
        base = name if self.is_whole else written.get("base_model_name_or_path")
        try:
            self.base = Pretrained(base or settings, written.get("revision"))
        except UserError as error:
            raise UserError(
                f"{self.title} was trained on {base or 'an unnamed model'}, which is not there. "
                f"Set base_model_name_or_path in its {ADAPTER_CONFIG} to that model's folder."
            ) from error

    def fingerprint(self) -> str:
        return digest(super().fingerprint(), self.base.fingerprint())

    def config(self) -> Any:
        config = super().config() if self.file("config.json") else self.base.config()
        if self.task == "SEQ_CLS":
            config.architectures = ["PeftModelForSequenceClassification"]
            # An adapter saves its head, but not how many outputs that has.
            for key in filter(_OUTPUT_LAYER.fullmatch, self._weights):
                config.num_labels = len(self._weights[key])
        elif self.task:
            config.architectures = [f"{self.task} adapter"]
        return config

    def tokenizer(self) -> Any:
        return super().tokenizer() if self.file("tokenizer_config.json") else self.base.tokenizer()

    def network(self, config: Any) -> tuple[Any, set[str]]:
        from peft import PeftModel

        # The adapter's weights are drawn at random before they are read.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            network, untrained = self.base.network(config)
            if not self.is_whole:
                with self.reading():
                    network = PeftModel.from_pretrained(
                        network, self.name, revision=self.revision, torch_device="cpu"
                    )
            try:
                network = merged(network)
            except NotImplementedError as error:
                raise UserError(
                    f"{self.title} cannot be merged into its base model: {brief(error)}\n"
                    "Load it yourself, and give (model, tokenizer) to synshield.evaluate."
                ) from error
        saved = {key.removeprefix("base_model.model.") for key in self._weights}
        return network.requires_grad_(), untrained - saved

    @cached_property
    def _weights(self) -> dict[str, torch.Tensor]:
        from peft import load_peft_weights

        with self.reading():
            return load_peft_weights(self.name, "cpu", revision=self.revision)


def merged(model: Any) -> Any:
    """Fold a model's active adapters into its weights, in place, and return the plain network.

    peft's own `merge_and_unload` does not serve a model that transformers' `load_adapter` made.
    """
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise NotImplementedError("it adds a prompt, and changes no weights.")
        model = model.get_base_model()
    _merge_children(model)
    model._hf_peft_config_loaded = False
    return model


def _merge_children(parent: nn.Module) -> None:
    child: Any
    for name, child in parent.named_children():
        if getattr(child, "disable_adapters", None) is True:
            raise NotImplementedError("it is switched off.")
        if hasattr(child, "unload_and_optionally_merge_module"):  # such as a saved head
            child = child.unload_and_optionally_merge_module(
                merge=True, safe_merge=False, adapter_names=None
            )
        elif hasattr(child, "base_layer"):
            if not child.merged:
                child.merge()
            child = child.get_base_layer()
        setattr(parent, name, child)
        _merge_children(child)
