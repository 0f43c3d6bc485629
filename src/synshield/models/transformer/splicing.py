"""The pieces of any rewrite, put together from a few passes of the tokeniser over each text.

A text is a row of G = 2L + 3 *segments*: the opening special pieces, then gap, word, gap, ..., gap,
then the closing ones. A word's segment includes the white space before it, which some tokenisers
make part of its first piece. The text is tokenised once for each option, with every word taking it.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.models.strings import Rewriter
from synshield.models.transformer.packing import ragged
from synshield.models.transformer.pieces import PieceReader, Pieces, piece_table
from synshield.threat.space import DELETED, chosen

WORDS = slice(2, -2, 2)  # among the segments


class Spliced(NamedTuple):
    pieces: Pieces
    starts: Tensor  # (N, L) each word's first piece
    sizes: Tensor  # (N, L) its pieces within the length limit


class OptionPieces:
    """Each option's pieces, in its place in its text. Options include DELETED and MASKED.

    Attributes:
        table: (P, 2) ids and types, of which `starts` and `sizes` (B, G, K + 3) name runs.
        exact: (B, K + 3) whether no piece spans two segments, and the gaps' pieces stay the same.
            Only then is a spliced rewrite what the tokeniser makes of the rebuilt string.
        keys: (B, L, K + 1) equal where two options put the same string before the tokeniser.
    """

    def __init__(self, rewriter: Rewriter, reader: PieceReader) -> None:
        self._reader = reader
        count, length, options = rewriter.space.options.shape
        shape = (count, options + 2, 2 * length + 3)
        texts, characters, keys = _variants(rewriter, reader, shape)
        encodings = reader.whole_encodings(texts)
        lengths = np.array([len(encoding) for encoding in encodings])
        table = piece_table(encodings)
        offsets = chain.from_iterable(chain.from_iterable(e.offsets for e in encodings))
        first, last = np.fromiter(offsets, np.int64).reshape(-1, 2).T

        # Count characters through all the variants in turn, so that one search places every piece.
        ends = characters.cumsum()
        begins = ends - characters.flatten()
        variant, place = (part.numpy() for part in ragged(torch.from_numpy(lengths)))
        own = variant * shape[2]
        segment = ends.searchsorted(begins[own] + last.clip(min=1))
        segment = segment.clip(own + 1, own + shape[2] - 2)
        spans_two = begins[own] + first < begins[segment]
        opening, closing = reader.special_pieces
        for special, its in ((place < opening, 0), (place >= lengths[variant] - closing, -1)):
            segment[special], spans_two[special] = own[special] + its % shape[2], False

        sizes = np.bincount(segment, minlength=len(ends))
        starts = sizes.cumsum() - sizes
        marks = (table[:, 0] + 1) * (np.arange(len(table)) - starts[segment] + 1)
        gaps = np.bincount(segment, marks, len(ends)).reshape(shape)[..., 1::2]
        sizes, starts = sizes.reshape(shape), starts.reshape(shape)
        exact = np.bincount(variant, spans_two, len(texts)).reshape(shape[:2]) == 0
        exact &= (gaps == gaps[:, :1]).all(2)
        # White space that a deletion leaves behind may join the next word's.
        exact[:, DELETED] &= ~sizes[:, DELETED, WORDS].any(1)

        device = rewriter.space.options.device
        self.table, self.keys, self.exact, self.starts, self.sizes = (
            torch.as_tensor(np.ascontiguousarray(array), device=device)
            for array in (table, keys, exact, starts.swapaxes(1, 2), sizes.swapaxes(1, 2))
        )

    def is_exact(self, rows: Tensor, choices: Tensor) -> Tensor:
        """Say for which of N rewrites `spliced` gives the tokeniser's own pieces."""
        return self.exact[rows[:, None], F.pad(choices, (1, 0))].all(1)

    def spliced(self, rows: Tensor, choices: Tensor) -> Spliced:
        by_segment = choices.new_zeros(len(rows), self.sizes.shape[1])
        by_segment[:, WORDS] = choices
        starts, sizes = (chosen(part, rows, by_segment) for part in (self.starts, self.sizes))

        inner, room = sizes[:, 1:-1], self._reader.max_tokens - sum(self._reader.special_pieces)
        if self._reader.tokenizer.truncation_side == "left":
            kept = (room - inner.sum(1, keepdim=True) + inner.cumsum(1)).clamp(min=0).minimum(inner)
            starts[:, 1:-1] += inner - kept
        else:
            kept = (room - inner.cumsum(1) + inner).clamp(min=0).minimum(inner)
        sizes[:, 1:-1] = kept

        segment, place = ragged(sizes.flatten())
        pieces = Pieces.padded(self.table[starts.take(segment) + place], sizes.sum(1))
        return Spliced(pieces, (sizes.cumsum(1) - sizes)[:, WORDS], sizes[:, WORDS])

    def of_options(self, rows: Tensor, positions: Tensor, options: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (pieces, 2) ids and types of E options, end to end, and their (E,) sizes."""
        starts, sizes = (
            part[:, WORDS][rows, positions, options] for part in (self.starts, self.sizes)
        )
        option, place = ragged(sizes)
        return self.table[starts[option] + place], sizes


def _within_reach(parts: list[str], reader: PieceReader) -> list[str]:
    """Shorten the end that is cut off to as many words as there can be pieces."""
    most = reader.max_tokens
    if reader.tokenizer.truncation_side == "left":
        unread = "".join(parts[0].rsplit(None, most)[:-most])
        return [parts[0][len(unread) :], *parts[1:]]
    unread = "".join(parts[-1].split(None, most)[most:])
    return [*parts[:-1], parts[-1].removesuffix(unread)]


def _variants(
    rewriter: Rewriter, reader: PieceReader, shape: tuple[int, int, int]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return each text under each option, its segments' lengths in characters, and `keys`."""
    texts, characters = [], np.zeros(shape, dtype=np.int64)
    keys = np.zeros((shape[0], shape[2] // 2 - 1, shape[1] - 2), dtype=np.int64)
    numbers = {"": 0}
    for row in range(shape[0]):
        parts, spellings = rewriter.split(row)
        parts = list(map(reader.coded, _within_reach(parts, reader)))
        spaces = []
        for at in range(0, len(parts) - 1, 2):
            gap, parts[at] = parts[at], parts[at].rstrip()
            spaces.append(gap[len(parts[at]) :])
        for option in range(shape[1]):
            words = [
                space + reader.coded(spelled[option])
                for space, spelled in zip(spaces, spellings, strict=True)
            ]
            parts[1::2] = words
            texts.append("".join(parts))
            characters[row, option, 1 : len(parts) + 1] = list(map(len, parts))
            if option < keys.shape[2]:
                found = [numbers.setdefault(word, len(numbers)) for word in words]
                keys[row, : len(words), option] = found
    return texts, characters, keys
