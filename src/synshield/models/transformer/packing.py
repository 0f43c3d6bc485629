"""Texts laid end to end, so that a network's layers spend nothing on padding.

Only attention needs to know where a text ends. It is supplied with each call, through the
`AttentionInterface` of transformers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.models.transformer.kernels import attention

# From (T, H, d) queries, keys and values, a scale and a dropout to the (T, H, d) output.
Attend = Callable[[Tensor, Tensor, Tensor, float, float], Tensor]

GRANULE = 32  # oneDNN compiles a kernel for each new shape, so the row count is rounded up
# The networks that can read packed texts: their positions are absolute, and they classify by the
# first piece alone. Each entry names the layers, and the module that follows a layer's attention.
_BERT = ("encoder.layer", "attention.output")
PACKABLE = {
    "BertForSequenceClassification": _BERT,
    "CamembertForSequenceClassification": _BERT,
    "DistilBertForSequenceClassification": ("transformer.layer", "sa_layer_norm"),
    "ElectraForSequenceClassification": _BERT,
    "RobertaForSequenceClassification": _BERT,
    "XLMRobertaForSequenceClassification": _BERT,
}


class Packing(NamedTuple):
    """The way between N padded rows of S cells and T packed ones. The last few are filler."""

    filled: Tensor  # (N, S) which cells hold a piece
    cells: Tensor  # (T,) each packed row's cell among the N × S
    rows: Tensor  # (N, S) each cell's packed row; any row where it is empty

    @classmethod
    def of(cls, filled: Tensor) -> "Packing":
        cells = filled.flatten().nonzero().squeeze(1)
        rows = (filled.flatten().cumsum(0) - 1).clamp_(min=0).view_as(filled)
        return cls(filled, F.pad(cells, (0, -len(cells) % GRANULE)), rows)

    @classmethod
    def for_inputs(cls, inputs: dict[str, Tensor]) -> "Packing":
        return cls.of(inputs.get("attention_mask", torch.ones_like(inputs["input_ids"])).bool())

    def packed(self, padded: Tensor) -> Tensor:
        """Turn (N, S, ...) into (T, ...)."""
        return padded.flatten(0, 1).index_select(0, self.cells)

    def by_head(self, packed: Tensor) -> Tensor:
        """Turn (T, H, d) into (N, H, S, d)."""
        padded = packed.index_select(0, self.rows.flatten())
        return padded.unflatten(0, self.rows.shape).transpose(1, 2)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, scale: float, dropout: float = 0.0
    ) -> Tensor:
        """Let each text attend to itself."""
        output = attention(
            self.by_head(query),
            self.by_head(key),
            self.by_head(value),
            self.filled[:, None, None],
            scale,
            dropout,
        )
        return self.packed(output.transpose(1, 2))


def can_pack(network: Any) -> bool:
    kind, config = type(network), network.config
    is_stock = kind.__name__ in PACKABLE and kind.__module__.startswith("transformers.")
    return is_stock and not (getattr(config, "is_decoder", False) or config.chunk_size_feed_forward)


class PackedNetwork:
    """Runs a network for which `can_pack` holds, by its own code and weights."""

    def __init__(self, network: Any) -> None:
        from transformers import AttentionInterface

        AttentionInterface.register(__name__, _supplied_attention)
        self._network, base = network, network.base_model
        layers, after_attention = PACKABLE[type(network).__name__]
        self._after_last_attention = base.get_submodule(layers)[-1].get_submodule(after_attention)
        reserved = base.embeddings.position_embeddings.padding_idx  # RoBERTa counts on from it
        self._reserved = -1 if reserved is None else reserved

    def __call__(self, attend: Attend | None = None, /, **inputs: Tensor) -> Any:
        """Answer as the network does to (N, S) inputs. `attend` replaces its attention."""
        ids, packing = inputs["input_ids"], Packing.for_inputs(inputs)
        inputs.pop("attention_mask", None)
        counted = ids != self._reserved  # RoBERTa skips the padding piece, which a text can spell
        positions = packing.packed(counted.cumsum(1) * counted - 1)
        # After the last attention no piece affects another, so all but the first can be dropped.
        with self._after_last_attention.register_forward_pre_hook(
            lambda _, states: tuple(part[0, packing.rows[:, 0], None] for part in states)
        ):
            packed = {name: packing.packed(value) for name, value in inputs.items()}
            return self.run(attend or packing.attend, positions, **packed)

    def run(self, attend: Attend, positions: Tensor, **inputs: Tensor) -> Any:
        """Run (T,) pieces at these positions in their texts, or at the last one that there is."""
        config = self._network.config
        positions = (positions + self._reserved + 1).clamp_(max=config.max_position_embeddings - 1)
        batch = {name: value[None] for name, value in inputs.items()}
        usual, config._attn_implementation = config._attn_implementation, __name__
        try:
            return self._network(**batch, position_ids=positions[None], attend=attend)
        finally:
            config._attn_implementation = usual


def _supplied_attention(
    _: Any, query: Tensor, key: Tensor, value: Tensor, __: Any, *, attend: Attend, **options: Any
) -> tuple[Tensor, None]:
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    return attend(query, key, value, options["scaling"], options["dropout"])[None], None


def ragged(sizes: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these sizes laid end to end, return each entry's run and its place in the run."""
    run = torch.repeat_interleave(sizes)
    return run, torch.arange(len(run), device=sizes.device) - (sizes.cumsum(0) - sizes)[run]
