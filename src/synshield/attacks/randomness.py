"""Random numbers that depend on a seed and a text, and on nothing else.

There is no state: a draw is a hash (SplitMix64) of the path that led to it. So a text gets the
same numbers in any batch, at any padding, in any process and on any device.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import torch
from torch import Tensor

# SplitMix64's constants, as the signed integers that torch has. Products wrap round.
_STEP = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))


def scrambled(numbers: Tensor) -> Tensor:
    """Hash int64 numbers one to one. Only 0 becomes 0."""
    for shift, factor in _ROUNDS:
        high = (numbers >> shift).bitwise_and_(2 ** (64 - shift) - 1)  # `>>` copies the sign
        numbers = high.bitwise_xor_(numbers).mul_(factor)
    return numbers


def rewrite_hashes(choices: Tensor) -> Tensor:
    """Hash (..., L) choices to integers that padding does not change."""
    positions = torch.arange(1, choices.shape[-1] + 1, device=choices.device)
    return (choices * scrambled(positions)).sum(-1)


def is_repeat(hashes: Tensor, seen: Tensor) -> Tensor:
    """Mark the (N, M) hashes that come earlier in their row, or are in its (N, S) `seen`."""
    earlier = (hashes[:, :, None] == hashes[:, None]).tril(-1).any(2)
    return earlier | (hashes[:, :, None] == seen[:, None]).any(2)


def _hashed(*parts: int | str) -> int:
    return int.from_bytes(blake2b(ascii(parts).encode(), digest_size=8).digest(), signed=True)


@dataclass(frozen=True)
class RandomKeys:
    """Independent keys. Each always gives the same number, so `fold_in` each new purpose."""

    values: Tensor

    @classmethod
    def for_texts(cls, texts: Sequence[str], seed: int, device: torch.device) -> RandomKeys:
        keys = [_hashed(seed, text) for text in texts]
        return cls(torch.tensor(keys, dtype=torch.long, device=device))

    def __getitem__(self, index: Any) -> RandomKeys:
        return RandomKeys(self.values[index])

    def fold_in(self, *purpose: int | str) -> RandomKeys:
        return RandomKeys(scrambled(self.values ^ _hashed(*purpose)))

    def split(self, count: int) -> RandomKeys:
        """Add a last axis of `count` keys. A longer axis starts with the same ones."""
        steps = torch.arange(1, count + 1, device=self.values.device) * _STEP
        return RandomKeys(scrambled(self.values[..., None] + steps))

    def uniform(self) -> Tensor:
        """Return a float32 in [0, 1) per key."""
        return (self.values & (2**24 - 1)) * 2.0**-24

    def pick(self, weights: Tensor) -> Tensor:
        """Return (..., draws) places drawn in proportion to (..., places) weights.

        The keys are (..., draws). Where all weights are 0, the answer is the last place.
        """
        ends = weights.double().cumsum(-1)
        places = torch.searchsorted(ends, self.uniform() * ends[..., -1:], right=True)
        return places.clamp_(max=weights.shape[-1] - 1)
