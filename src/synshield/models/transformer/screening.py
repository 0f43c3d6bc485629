"""A quicker stand-in for a transformer, to screen queries with."""

import copy
import re
from typing import Any

import torch
from torch import Tensor, nn

# These models classify by the first piece alone. After the last attention, which is where this
# module comes in, no piece affects another, and so the other pieces can be dropped.
_BERT = ("encoder.layer", "attention.output")
AFTER_LAST_ATTENTION = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": ("transformer.layer", "sa_layer_norm"),
}


class _Float32Linear(nn.Linear):
    """Stays in float32 under autocast. In bfloat16 a logit of 4 moves in steps of 0.03."""

    def forward(self, values: Tensor) -> Tensor:
        with torch.autocast(values.device.type, enabled=False):
            return super().forward(values.float())


class Screen:
    """Runs a network's present weights, frozen, with its layers' products in bfloat16 if asked."""

    def __init__(self, network: Any, bfloat16: bool) -> None:
        self.bfloat16 = bfloat16
        # The copy gets these in place of copies, so it shares the weights' memory.
        shared: dict[int, Any] = {
            id(weight): nn.Parameter(weight.detach(), requires_grad=False)
            for weight in network.parameters()
        }
        self.network = copy.deepcopy(network, shared).eval()
        for name, module in self.network.named_modules():
            if bfloat16 and type(module) is nn.Linear:
                if re.search(r"\.\d+\.", name):  # in a numbered layer, and so not in the head
                    module.bfloat16()
                else:
                    module.__class__ = _Float32Linear
        paths = AFTER_LAST_ATTENTION.get(network.config.model_type)
        if paths and not network.config.chunk_size_feed_forward:
            last = self.network.base_model.get_submodule(paths[0])[-1]
            last.get_submodule(paths[1]).register_forward_pre_hook(
                lambda _, inputs: tuple(states[:, :1] for states in inputs)
            )

    def __call__(self, **inputs: Tensor) -> Any:
        device = inputs["input_ids"].device.type
        with torch.autocast(device, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False):
            return self.network(**inputs)

    def with_embeddings(self, **inputs: Tensor) -> tuple[Any, Tensor]:
        """Also return the pieces' vectors, as a leaf that gradients can be taken at."""
        table, leaves = self.network.get_input_embeddings().weight, []

        def as_leaf(_: nn.Module, __: Any, vectors: Tensor) -> Tensor:
            leaves.append(vectors.detach().requires_grad_())
            return leaves[-1].clone()  # some models add to it in place

        # Passing vectors instead of ids would change RoBERTa's positions, and BART refuses it.
        hooks = [
            module.register_forward_hook(as_leaf)
            for module in self.network.modules()
            if isinstance(module, nn.Embedding) and module.weight is table
        ]
        try:
            return self(**inputs), leaves[0]
        finally:
            for hook in hooks:
                hook.remove()
