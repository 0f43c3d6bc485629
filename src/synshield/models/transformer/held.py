"""A transformers model or pipeline that the user holds in memory, and that must stay as it is."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from synshield.errors import UserError
from synshield.models.precision import full_precision
from synshield.models.transformer.adapters import merged
from synshield.models.transformer.pieces import PieceReader, piece_reader
from synshield.models.transformer.screening import class_logits
from synshield.pretrained import USE_A_FUNCTION, brief, checked_tokenizer
from synshield.text.tokens import encodable

# How far half precision may move a gap between logits: six times the most in docs/own-model.md.
HALF_TOLERANCE = 1.0
_PROBES = ("A good film.", "The service was slow, and nobody said why. We will not come again!")
_UNLIMITED = 1 << 30
_LIBRARIES = ("torch.", "transformers.", "peft.")
_WRAP_THE_PIPELINE = "Give a function instead: lambda texts: pipe(texts, top_k=None)"


class HeldModel:
    """A model and its tokeniser.

    Attributes:
        config, tokenizer: copies, since every call sets a tokeniser's truncation and padding.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.title = model, f"The model ({type(model).__name__})"
        if not hasattr(model, "base_model") or not hasattr(model, "config"):
            raise UserError(f"{self.title} is not a transformers model. {USE_A_FUNCTION}")
        self.tokenizer = copy.deepcopy(checked_tokenizer(tokenizer, self.title))
        self.config = copy.deepcopy(model.config)
        # After fine-tuning in memory, the config still names the class that was started from.
        kind = type(_unwrapped(model))
        is_stock = kind.__module__.startswith("transformers.")
        self.config.architectures = [kind.__name__] if is_stock else None

    @classmethod
    def from_pipeline(cls, pipeline: Any) -> "HeldModel":
        """Take a pipeline's model, with the settings that decide its answers."""
        from transformers import TextClassificationPipeline

        if not isinstance(pipeline, TextClassificationPipeline):
            raise UserError(
                f"The pipeline is for {pipeline.task or type(pipeline).__name__}. Give a "
                "text-classification pipeline, or a function from texts to class probabilities."
            )
        if type(pipeline) is not TextClassificationPipeline:
            raise UserError(f"The pipeline has steps of its own. {_WRAP_THE_PIPELINE}")
        held = cls(pipeline.model, pipeline.tokenizer)
        held._tokenise_as(**pipeline._preprocess_params)
        if function := pipeline._postprocess_params.get("function_to_apply"):
            held._score_by(function.value)
        return held

    def _tokenise_as(
        self, truncation: Any = None, max_length: Any = None, padding: Any = False, **others: Any
    ) -> None:
        if padding == "max_length" and self.reader().padding is None:  # the pads then count
            others["padding"] = padding
        if others:
            raise UserError(
                f"The pipeline tokenises with {others}, which synshield's reading of texts does "
                f"not follow. {_WRAP_THE_PIPELINE}"
            )
        if truncation is None:  # the tokeniser's own rule
            truncation = max_length is not None and padding is False
        if truncation in (False, "do_not_truncate"):
            self.tokenizer.model_max_length = _UNLIMITED  # as far as the model has positions
        elif max_length is not None:
            self.tokenizer.model_max_length = max_length

    def _score_by(self, function: str) -> None:
        if self.config.num_labels == 1:  # only a sigmoid makes one output a probability
            self.config.problem_type = None if function == "sigmoid" else "regression"
        elif function != "none":
            self.config.problem_type = (
                "multi_label_classification" if function == "sigmoid" else None
            )

    @property
    def device(self) -> torch.device:
        device = self.model.device
        return torch.device("cpu") if device.type == "meta" else device  # offloaded weights

    @property
    def is_float32(self) -> bool:
        return all(weight.dtype == torch.float32 for weight in self.model.parameters())

    def reader(self) -> PieceReader:
        network, room = _unwrapped(self.model), None
        adapter = getattr(self.model, "active_peft_config", None)
        if prompt := getattr(adapter, "num_virtual_tokens", None):  # it takes up positions
            unlimited = copy.copy(self.tokenizer)
            unlimited.model_max_length = _UNLIMITED
            room = piece_reader(network, unlimited, None).max_tokens - prompt
        return piece_reader(network, self.tokenizer, room)

    def logits(self, texts: Sequence[str], network: Any = None) -> Tensor:
        """Run the model on each text alone, as a pipeline does: padding can change its answer."""
        network, limit = network or self.model, self.reader().max_tokens
        # Calling eval() and train() would lose mixed modes, and can swap a model's kernels.
        training = [module for module in network.modules() if module.training]
        try:
            for module in training:
                module.training = False
            with full_precision(), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                logits = torch.empty(len(texts), max(2, self.config.num_labels))
                for row, text in enumerate(texts):
                    inputs = self.tokenizer(
                        encodable(text),
                        truncation=True,
                        max_length=limit,
                        return_tensors="pt",
                    )
                    logits[row] = class_logits(network(**inputs.to(self.device)))[0]
        finally:
            for module in training:
                module.training = True
        return logits

    def plain_copy(self) -> Any | None:
        """Return a stock float32 network that predicts the same, or None if there is none.

        It shares the model's weights where it can, so it must not be trained.
        """
        try:
            expected = self.logits(_PROBES)
        except Exception as error:  # the user's code, which may raise anything
            raise UserError(
                f"{self.title} gives no logits for its {self.config.num_labels} labels from its "
                f"tokeniser's output: {brief(error)}\nCheck that the two belong together. "
                f"Otherwise: {USE_A_FUNCTION}"
            ) from error
        if not _is_stock(self.model):
            return None
        try:
            network = _float32_copy(self.model)
        except NotImplementedError:  # an adapter that cannot be merged
            return None
        gap = (self.logits(_PROBES, network) - expected).abs().max()
        return network if gap < (1e-4 if self.is_float32 else HALF_TOLERANCE / 4) else None


def _unwrapped(model: Any) -> Any:
    """Return the transformers model within peft's wrapper."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _is_stock(model: Any) -> bool:
    """Say whether a model is only the libraries' code on plain weights, as fast paths assume."""
    from transformers import PreTrainedModel

    code = []
    for module in model.modules():
        code += [type(module), *module._forward_pre_hooks.values(), *module._forward_hooks.values()]
        if not hasattr(module, "kernel_layer_name"):  # the copy loses its kernels
            code.append(module.forward)
    weights = list(model.parameters())
    return (
        isinstance(_unwrapped(model), PreTrainedModel)
        and not getattr(model, "is_quantized", False)
        and not any(hasattr(module, "_hf_hook") for module in model.modules())  # accelerate's
        and all(getattr(part, "__module__", "").startswith(_LIBRARIES) for part in code)
        and not any(part.__module__.startswith("torch.ao.") for part in code)  # quantised
        and all(weight.is_floating_point() and weight.device == model.device for weight in weights)
    )


@torch.inference_mode(False)
def _float32_copy(model: Any) -> Any:
    has_adapter = hasattr(model, "peft_config")  # merging it writes to the weights
    weights: dict[int, Any] = {
        id(weight): nn.Parameter(
            weight.detach().to(torch.float32, copy=has_adapter or weight.is_inference())
        )
        for weight in model.parameters()
    }
    network = copy.deepcopy(model, weights).float()
    if has_adapter:
        network = merged(network)
    network.use_kernels = False
    network.config.dtype = torch.float32
    if network.config._attn_implementation != "sdpa":  # flash attention needs half precision
        network.config._attn_implementation = "eager"
    return network.eval()
