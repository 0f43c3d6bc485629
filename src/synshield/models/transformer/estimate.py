"""What each single edit would do to the loss, from one forward and one backward pass of its text.

An option's own pieces run through the layers exactly, in the old word's place: they attend to each
other and to the text's other pieces, whose keys and values are kept. Their keys and values then
replace the old word's in the other pieces' attention. That change of each attention output is exact
too, and only its effect on the loss is taken to first order.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.models.scorer import log_odds_against
from synshield.models.transformer.kernels import attention
from synshield.models.transformer.packing import Packing, ragged
from synshield.models.transformer.screening import ScreeningNetwork, class_logits

LARGEST_EXPONENT = 30.0  # a new key that takes all the attention must not overflow
LEAST_ATTENTION = 1e-4  # left to the other keys, where the old word had all of it


class Replacements(NamedTuple):
    """E edits, each of which puts new pieces in the place of a run of a text's pieces."""

    text: Tensor  # (E,) ascending
    start: Tensor  # (E,) the first piece replaced
    old_size: Tensor  # (E,)
    new_size: Tensor  # (E,) 0 deletes the run
    pieces: Tensor  # (sum of new sizes, 2) ids and types


@dataclass
class _Layer:
    """One layer's attention, packed as (T, H, d)."""

    query: Tensor
    key: Tensor
    value: Tensor
    scale: float
    output: Tensor
    gradient: Tensor = field(init=False)  # of the loss, at the output


class _LastKeys(Exception):
    """Raised once the last layer has given its keys and values, after which nothing is needed."""


class TracedTexts:
    """N padded texts, with all that the two passes leave for pricing edits of them."""

    def __init__(
        self, network: ScreeningNetwork, inputs: dict[str, Tensor], labels: Tensor
    ) -> None:
        assert network.packed
        self._network, self._packed, self._typed = (
            network,
            network.packed,
            "token_type_ids" in inputs,
        )
        self._packing = packing = Packing.for_inputs(inputs)
        self._layers: list[_Layer] = []

        def attend(query: Tensor, key: Tensor, value: Tensor, scale: float, _: float) -> Tensor:
            output = packing.attend(query, key, value, scale)
            if not self._layers:  # the backward pass can end here
                output.requires_grad_()
            self._layers.append(_Layer(query, key, value, scale, output))
            return output

        with torch.enable_grad():
            with network.precision():
                logits = class_logits(self._packed(attend, **inputs))
            loss = log_odds_against(logits, labels).sum()
            gradients = torch.autograd.grad(loss, [layer.output for layer in self._layers])
        for layer, gradient in zip(self._layers, gradients, strict=True):
            layer.gradient = gradient
        self.logits = logits.detach()

    @torch.no_grad()
    def gains(self, edits: Replacements) -> Tensor:
        """Return how much each edit would add to the log-odds against its text's label."""
        texts, member = edits.text.unique_consecutive(return_inverse=True)
        width = int(self._packing.filled[texts].sum(1).max())
        old = Packing(self._packing.filled[texts, :width], texts, self._packing.rows[texts, :width])
        edit, place = ragged(edits.new_size)
        counts = member[edit].bincount(minlength=len(texts))
        new = Packing.of(
            torch.arange(max(1, int(counts.max())), device=edit.device) < counts[:, None]
        )

        steps = torch.arange(width, device=edit.device)
        replaced = (steps >= edits.start[:, None]) & (
            steps < (edits.start + edits.old_size)[:, None]
        )
        others = old.filled[member] & ~replaced  # (E, S)
        if len(edit):
            owner = F.pad(edit, (0, len(new.cells) - len(edit)))[new.rows]  # (N, C)
            sees = torch.cat([others[owner], owner[..., None] == owner[:, None]], 2)
            sees[..., width:] &= new.filled[:, None]
            found = self._run(edits.pieces, edits.start[edit] + place, old, new, sees)
        else:
            found = [(new.by_head(layer.key), new.by_head(layer.value)) for layer in self._layers]

        # An edit adds its new pieces to each attention sum, and takes the old ones away. Keys are
        # numbered text by text: the text's own, then those of all its edits.
        keys = width + new.filled.shape[1]
        terms = edits.old_size + edits.new_size
        which, step = ragged(terms)
        is_new = step >= edits.old_size[which]
        key = (member * keys + edits.start)[which] + step
        cell = new.cells[: len(edit)]
        key[is_new] = cell + (member[edit] + 1) * width
        sums = _SignedSums(key, terms.cumsum(0) - terms, is_new * 2.0 - 1)

        total = torch.zeros(len(member), device=edit.device)
        for layer, (new_key, new_value) in zip(self._layers, found, strict=True):
            # Only the first piece's last attention reaches the classifier.
            asking = slice(1 if layer is self._layers[-1] else None)
            changes = _changes(layer, old, asking, new_key, new_value, sums)
            total += changes.where(others[:, asking], 0).sum(1)
        return total

    def _run(
        self, pieces: Tensor, positions: Tensor, old: Packing, new: Packing, sees: Tensor
    ) -> list[tuple[Tensor, Tensor]]:
        """Return the new pieces' (N, H, C, d) keys and values in each layer."""
        found: list[tuple[Tensor, Tensor]] = []

        def attend(query: Tensor, key: Tensor, value: Tensor, scale: float, _: float) -> Tensor:
            layer = self._layers[len(found)]
            found.append((new.by_head(key), new.by_head(value)))
            if layer is self._layers[-1]:
                raise _LastKeys
            key, value = (
                torch.cat([old.by_head(kept), own], 2)
                for kept, own in zip((layer.key, layer.value), found[-1], strict=True)
            )
            output = attention(new.by_head(query), key, value, sees[:, None], scale)
            return new.packed(output.transpose(1, 2))

        filler = len(new.cells) - len(pieces)
        ids, types = F.pad(pieces, (0, 0, 0, filler)).unbind(1)
        inputs = {"input_ids": ids} | ({"token_type_ids": types} if self._typed else {})
        with suppress(_LastKeys), self._network.precision():
            self._packed.run(attend, F.pad(positions, (0, filler)), **inputs)
        return found


class _SignedSums(NamedTuple):
    """For each edit, the sum over its new pieces less the sum over its old ones."""

    keys: Tensor
    starts: Tensor
    signs: Tensor

    def __call__(self, by_key: Tensor) -> Tensor:
        """Turn (N, keys, ...) into (E, ...)."""
        rows = by_key.flatten(0, 1).flatten(1)
        sums = F.embedding_bag(
            self.keys, rows, self.starts, mode="sum", per_sample_weights=self.signs
        )
        return sums.view(-1, *by_key.shape[2:])


def _changes(
    layer: _Layer,
    old: Packing,
    asking: slice,
    new_key: Tensor,
    new_value: Tensor,
    sums: _SignedSums,
) -> Tensor:
    """Return (E, S): the gradient at each piece's attention output, times an edit's change of it.

    With a weight w for each key, relative to the old softmax's denominator, the output o moves by
    Σ ±w (v − o) / (1 + Σ ±w), where new keys count positively and replaced ones negatively.
    """
    query, output, gradient = (
        old.by_head(part)[:, :, asking].float()
        for part in (layer.query, layer.output, layer.gradient)
    )
    key, value = (
        torch.cat([old.by_head(kept), own], 2).float()
        for kept, own in ((layer.key, new_key), (layer.value, new_value))
    )
    scores = (key @ (query * layer.scale).mT).transpose(1, 2).contiguous()  # (N, keys, H, S)
    own = scores[:, : old.filled.shape[1]].masked_fill(~old.filled[..., None, None], -torch.inf)
    weights = scores.sub_(own.logsumexp(1, keepdim=True)).clamp_(max=LARGEST_EXPONENT).exp_()
    moves = (value @ gradient.mT).sub_((gradient * output).sum(3)[:, :, None]).transpose(1, 2)
    totals = sums(weights).add_(1).clamp_(min=LEAST_ATTENTION)
    return sums(weights.mul_(moves)).div_(totals).sum(1)
