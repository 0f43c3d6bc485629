"""Reads a passage and all its candidates in one pass of a transformer.

A candidate's pieces are appended to the passage: they take the positions of the word that they
replace and attend to everything but that word, while nothing else attends to them. A candidate
then costs its own pieces, and not a copy of its context. In a causal model a candidate's states
are exactly those that it has in the rewritten passage.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

from synshield.errors import UserError
from synshield.text.tokens import Swap
from synshield.threat.pretrained import FilterModel

BLOCK = 128  # a passage serves the words that start in one block of this many pieces
MARGIN = 12  # pieces of context on each side of a block, and the most that are read of one word
MOST_CANDIDATES = 256  # per pass, since attention grows with the square
_NEARBY = 16  # characters that decide how a word is cut into pieces


class PackedCandidate(NamedTuple):
    """`pieces` in place of the passage's pieces from `start` up to `end`."""

    start: int
    end: int
    pieces: list[int]


@dataclass(frozen=True)
class Reading:
    """One pass. Rows count the passage's pieces, then those of each candidate."""

    pieces: list[int]  # by row
    states: Sequence[Tensor]  # (rows, D) for the embeddings and after each layer
    old: list[range]  # for each swap, the rows of the word
    new: list[range]  # and of its candidate
    length: int  # rows that are the passage's own


def read_swaps(
    model: FilterModel, text: str, swaps: Sequence[Swap], device: torch.device
) -> Iterator[Reading]:
    """Read swaps given in reading order; the readings list them in the same order."""
    _check_architecture(model, device)
    tokenizer, network = model.load(device)
    options = {"add_special_tokens": False, "return_offsets_mapping": True, "verbose": False}
    whole = tokenizer(text, **options)
    pieces, offsets = whole["input_ids"], whole["offset_mapping"]
    befores = [text[max(0, swap.start - _NEARBY) : swap.start] for swap in swaps]
    nearby = tokenizer([a + swap.new for a, swap in zip(befores, swaps, strict=True)], **options)
    candidates = []
    for index, (before, swap) in enumerate(zip(befores, swaps, strict=True)):
        own = _covering(nearby["offset_mapping"][index], len(before), len(before + swap.new))
        old = _covering(offsets, swap.start, swap.end)
        candidates.append(PackedCandidate(old.start, old.stop, nearby["input_ids"][index][own]))

    opening, closing = _frame(tokenizer, model.causal)
    for block, group in groupby(candidates, lambda candidate: candidate.start // BLOCK):
        members = list(group)
        first, last = max(0, block * BLOCK - MARGIN), (block + 1) * BLOCK + MARGIN
        if model.causal:
            last = members[-1].end + 1  # nothing later can matter
        passage, shift = opening + pieces[first:last] + closing, len(opening) - first
        moved = [PackedCandidate(start + shift, end + shift, own) for start, end, own in members]
        for at in range(0, len(moved), MOST_CANDIDATES):
            yield _read(network, passage, moved[at : at + MOST_CANDIDATES], model.causal)


def _covering(offsets: Sequence[tuple[int, int]], start: int, end: int) -> slice:
    """Return the pieces that overlap these characters."""
    first = bisect_right(offsets, start, key=lambda offset: offset[1])
    return slice(first, min(first + MARGIN, bisect_left(offsets, end, key=lambda pair: pair[0])))


def _frame(tokenizer: Any, causal: bool) -> tuple[list[int], list[int]]:
    if causal:
        start = tokenizer.bos_token_id
        return [tokenizer.eos_token_id if start is None else start], []
    special = tokenizer("")["input_ids"]
    return special[:1], special[1:]


def _read(
    network: Any, passage: list[int], candidates: list[PackedCandidate], causal: bool
) -> Reading:
    pieces, new = list(passage), []
    layout = [(position, -1, 0, 0) for position in range(len(passage))]
    for number, (start, end, own) in enumerate(candidates):
        new.append(range(len(pieces), len(pieces) + len(own)))
        pieces += own
        layout += [(start + step, number, start, end) for step in range(len(own))]
    position, owner, start, end = torch.tensor(layout, device=network.device).T
    replaced = (start[:, None] <= position) & (position < end[:, None])
    sees = (owner[:, None] == owner) | ((owner < 0) & ~replaced)
    if causal:
        sees &= (position <= position[:, None]) & (
            (owner[:, None] == owner) | (position < start[:, None])
        )
    states = network.base_model(
        input_ids=position.new_tensor([pieces]),
        position_ids=position[None].contiguous(),
        attention_mask=torch.where(sees, 0.0, -torch.inf)[None, None],
        output_hidden_states=True,
        use_cache=False,
    ).hidden_states
    old = [range(candidate.start, candidate.end) for candidate in candidates]
    return Reading(pieces, [layer[0] for layer in states], old, new, len(passage))


@cache
def _check_architecture(model: FilterModel, device: torch.device) -> None:
    """A piece packed as its own candidate must get its plain states. Some position schemes fail."""
    tokenizer, network = model.load(device)
    opening, closing = _frame(tokenizer, model.causal)
    passage = opening + tokenizer.encode("a b c d e f", add_special_tokens=False) + closing
    refusal = UserError(
        f"threat.filters cannot use {model.name}: it does not place pieces as GPT-2 and BERT do. "
        "Name a model of one of those kinds, or keep the default."
    )
    try:
        plain = network.base_model(torch.tensor([passage], device=device)).last_hidden_state
        reading = _read(network, passage, [PackedCandidate(2, 3, passage[2:3])], model.causal)
    except (RuntimeError, TypeError, ValueError) as error:
        raise refusal from error
    if not torch.allclose(reading.states[-1][-1], plain[0, 2], atol=1e-3, rtol=1e-3):
        raise refusal
