"""A frozen, quicker copy of a transformer, to screen queries with."""

import copy
import re
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from synshield.models.scorer import log_odds_against
from synshield.models.transformer.kernels import linear
from synshield.models.transformer.packing import PackedNetwork, Packing, can_pack


class _Float32Linear(nn.Linear):
    """Stays in float32 under autocast. In bfloat16 a logit of 4 moves in steps of 0.03."""

    def forward(self, values: Tensor) -> Tensor:
        with torch.autocast(values.device.type, enabled=False):
            return linear(values.float(), self.weight, self.bias)


class ScreeningNetwork:
    """Runs a network's weights, frozen, with its layers' products in bfloat16 if asked."""

    def __init__(self, network: Any, bfloat16: bool) -> None:
        self.bfloat16 = bfloat16
        # The layers' products are rounded. The head's, which no number in its name marks, are not.
        rounded = {
            id(weight)
            for name, module in network.named_modules()
            if bfloat16 and type(module) is nn.Linear and re.search(r"\.\d+\.", name)
            for weight in module.parameters()
        }
        self._converted: list[tuple[Tensor, Tensor]] = []
        own: dict[int, Any] = {}  # `deepcopy` takes these, so unconverted weights share memory
        for weight in network.parameters():
            dtype = torch.bfloat16 if id(weight) in rounded else torch.float32
            own[id(weight)] = nn.Parameter(weight.detach().to(dtype), requires_grad=False)
            if weight.dtype != dtype:
                self._converted.append((own[id(weight)], weight.detach()))
        self.network = copy.deepcopy(network, own).eval()
        for module in self.network.modules():
            if type(module) is nn.Linear and module.weight.dtype == torch.float32:
                module.__class__ = _Float32Linear
        self.packed = PackedNetwork(self.network) if can_pack(network) else None

    def refresh(self) -> None:
        """Convert the weights again, since training may have changed them."""
        for converted, original in self._converted:
            converted.copy_(original)

    def precision(self) -> torch.autocast:
        device = self.network.device.type
        return torch.autocast(device, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def logits(self, inputs: dict[str, Tensor]) -> Tensor:
        with self.precision():
            return class_logits((self.packed or self.network)(**inputs))

    def gradients(self, inputs: dict[str, Tensor], labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits, and the (N, S, D) gradient of the loss at each piece's vector."""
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
            with torch.enable_grad():
                logits = self.logits(inputs)
                loss = log_odds_against(logits, labels).sum()
                (gradient,) = torch.autograd.grad(loss, leaves[0])
        finally:
            for hook in hooks:
                hook.remove()
        if self.packed:
            gradient = gradient[0, Packing.for_inputs(inputs).rows]
        return logits.detach(), gradient


_KEPT: WeakKeyDictionary[nn.Module, tuple[object, ScreeningNetwork]] = WeakKeyDictionary()


def screening_network(network: Any, bfloat16: bool) -> ScreeningNetwork:
    """Return a network's screening copy, which is made anew if more than weights changed."""
    tensors = [part.data_ptr() for part in (*network.parameters(), *network.buffers())]
    parts = bfloat16, tensors, network.config.to_dict(), list(map(_outline, network.modules()))
    made_of, kept = _KEPT.get(network, (None, None))
    if kept and made_of == parts:
        kept.refresh()
        return kept
    _KEPT[network] = parts, (made := ScreeningNetwork(network, bfloat16))
    return made


def _outline(module: nn.Module) -> list[object]:
    """List a layer's hooks and attributes: numbers and names by value, and the rest by identity."""
    attributes = [
        value if isinstance(value, int | float | str) else id(value)
        for name, value in vars(module).items()
        if name != "training"
    ]
    return [type(module), *module._forward_hooks, *module._forward_pre_hooks, *attributes]


def class_logits(output: Any) -> Tensor:
    """A single (sigmoid) output z is the same as the two logits 0 and z."""
    logits = (output[0] if isinstance(output, tuple) else output.logits).float()
    return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits
