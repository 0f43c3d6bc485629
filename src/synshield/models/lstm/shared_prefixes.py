"""Reads many similar rewrites with an LSTM: those that begin alike share steps until they part.

Steps are taken a *stride* of a few words at a time, by torch's fused LSTM kernel.
"""

import math
from copy import deepcopy
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from synshield.models.lstm.reading_order import reading_order
from synshield.models.products import project
from synshield.models.word.ids import distinct
from synshield.models.word.intervals import Output

STEPS_PER_CALL = 200  # what one call of the kernel costs, in steps of one rewrite
WIDTH_GRANULE = 32  # one-hot inputs are padded to a multiple of this

State = tuple[Tensor, Tensor]  # hidden and cell, (layers, N, H) each


class LSTMLayers(NamedTuple):
    """The parts of a `WordLSTM`."""

    embedding: nn.Embedding
    stacks: Any  # a ModuleList of LSTMs
    directions: tuple[bool, ...]
    output: Output


class PrefixReader:
    """A model's weights in one precision, for rewrites made of the embedding rows in `ids`."""

    @torch.no_grad()
    def __init__(self, model: LSTMLayers, ids: Tensor, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._model = model
        words, _ = distinct(ids, model.embedding.num_embeddings)
        self._slots = ids.new_zeros(model.embedding.num_embeddings)
        self._slots[words] = torch.arange(len(words), device=ids.device)
        self._vectors = model.embedding(words).to(dtype)
        self._stacks = deepcopy(model.stacks).to(dtype)
        self._tables = [project(self._vectors, stack.weight_ih_l0) for stack in self._stacks]

    @torch.no_grad()
    def logits(self, ids: Tensor, *, tabled: bool = False) -> Tensor:
        """Score (N, L) embedding rows. Only neighbours share steps, as edits in order do.

        `tabled` is quicker where the rewrites hold few distinct words, and slower elsewhere.
        """
        model, lengths = self._model, (ids != 0).sum(1, keepdim=True).clamp(min=1)
        slots = self._slots.take(ids[:, : int(lengths.max())])
        sums = [
            self._summed_outputs(direction, reading_order(slots, backwards), tabled)
            for direction, backwards in enumerate(model.directions)
        ]
        return torch.stack(sums).sum(0) / lengths + model.output.bias

    def _summed_outputs(self, direction: int, slots: Tensor, tabled: bool) -> Tensor:
        """Return (N, C): one stack's share of the logits, summed over the words."""
        stride = _best_stride(*slots.shape)
        padded = F.pad(slots, (0, -slots.shape[1] % stride))
        strides = padded.view(len(slots), -1, stride).transpose(0, 1).contiguous()
        parted = F.pad((strides[:, 1:] != strides[:, :-1]).any(2), (1, 0), value=True)
        going = strides[..., 0] != 0
        # A rewrite that has parted from the one before it leads; those after it take its state.
        leads = (parted.cumsum(0) > 0) & going
        leads[:, 0] = True  # even past its end, so that no call is empty

        stack = self._stacks[direction]
        weight = self._model.output.weight.split(stack.hidden_size, 1)[direction]
        sums = weight.new_zeros(len(slots), len(weight))
        cell = weight.new_zeros(stack.num_layers, 1, stack.hidden_size)
        hidden, leader = cell.to(self.dtype), slots.new_zeros(len(slots))
        for all_words, is_leader, is_going in zip(strides, leads, going, strict=True):
            leaders = _rounded_up(is_leader.nonzero().squeeze(1))
            words, parents = all_words.index_select(0, leaders).T, leader.take(leaders)
            state = hidden.index_select(1, parents), cell.index_select(1, parents)
            outputs, (hidden, cell) = self.read(direction, words, state, tabled)
            added = (F.linear(outputs.float(), weight) * (words != 0)[..., None]).sum(0)
            leader = is_leader.cumsum(0) - 1
            sums.addcmul_(added.index_select(0, leader), is_going[:, None])
        return sums

    def read(
        self, direction: int, words: Tensor, state: State, tabled: bool
    ) -> tuple[Tensor, State]:
        """Take one stride over (stride, N) words."""
        stack = self._stacks[direction]
        if not tabled:
            return stack(F.embedding(words, self._vectors), state)
        # The kernel insists on its own first product. Make that a look-up: the inputs are one-hot
        # over this stride's few words, and the weights are those words' rows of the word table.
        present, place = distinct(words, len(self._vectors))
        present = F.pad(present, (0, -len(present) % WIDTH_GRANULE))
        inputs = F.embedding(place, torch.eye(len(present), dtype=self.dtype, device=words.device))
        weights = [weight for layer in stack.all_weights for weight in layer]
        weights[0] = self._tables[direction].index_select(0, present).T.contiguous()
        outputs, hidden, cell = torch.lstm(
            inputs,
            state,
            weights,
            has_biases=True,
            num_layers=stack.num_layers,
            dropout=0.0,
            train=False,
            bidirectional=False,
            batch_first=False,
        )
        return outputs, (hidden, cell)


def _best_stride(rewrites: int, length: int) -> int:
    """Balance the calls against the half stride that each rewrite repeats before it parts."""
    best = math.sqrt(2 * STEPS_PER_CALL * length / rewrites)
    return 1 << max(1, round(math.log2(min(best, length))))


def _rounded_up(rows: Tensor) -> Tensor:
    """Pad to one of a few sizes, as oneDNN compiles a kernel for each new one."""
    granule = max(4, (1 << len(rows).bit_length()) // 32)
    return F.pad(rows, (0, -len(rows) % granule))
