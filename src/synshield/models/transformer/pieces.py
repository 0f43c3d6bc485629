"""From texts to word pieces: SEM's encoder, then the model's own tokeniser."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from synshield.text.batch import length_buckets
from synshield.text.tokens import Swap, apply_swaps, encodable, match_case, normal_form, word_spans

TEXTS_PER_ROUND = 1_000
Encoding = Any  # of the tokenizers library: ids, type_ids and offsets


class Pieces(NamedTuple):
    """N tokenised texts."""

    table: Tensor  # (N, S, 2) ids and types, and 0 after a text's end
    lengths: Tensor  # (N,)

    @classmethod
    def padded(cls, flat: Tensor, lengths: Tensor) -> "Pieces":
        """Cut (pieces, 2) ids and types into texts of these lengths."""
        width = max(1, int(lengths.max())) if len(lengths) else 1
        filled = torch.arange(width, device=lengths.device) < lengths[:, None]
        return cls(flat.new_zeros(*filled.shape, 2).index_put_((filled,), flat), lengths)

    def select(self, which: Tensor) -> "Pieces":
        return Pieces(self.table[which], self.lengths[which])


class PieceReader:
    """Tokenises whole texts, as the model's own pipeline does.

    Args:
        max_tokens: texts are cut to this many pieces, special ones included.
        padding: the id that may pad a text without changing its logits, if there is one.
    """

    def __init__(self, tokenizer: Any, max_tokens: int, padding: int | None) -> None:
        self.tokenizer, self.max_tokens, self.padding = tokenizer, max_tokens, padding
        self.encoder: Mapping[str, str] = {}

    def coded_word(self, written: str) -> str:
        code = self.encoder.get(normal_form(written))
        return written if code is None else match_case(code, written)

    def coded(self, text: str) -> str:
        """Put each word's code in its place. Codes are single words, so positions are kept."""
        if not self.encoder:
            return text
        words = ((start, end, text[start:end]) for start, end in word_spans(text))
        return apply_swaps(text, (Swap(*word, self.coded_word(word[2])) for word in words))

    def encodings(self, texts: Sequence[str]) -> list[Encoding]:
        if not len(texts):
            return []
        coded = [encodable(self.coded(text)) for text in texts]
        return self.tokenizer(coded, truncation=True, max_length=self.max_tokens).encodings

    def whole_encodings(self, coded: Sequence[str]) -> list[Encoding]:
        """Tokenise texts that have been through the encoder, and do not cut them."""
        return self.tokenizer(list(map(encodable, coded)), verbose=False).encodings

    @cached_property
    def special_pieces(self) -> tuple[int, int]:
        """How many pieces the tokeniser adds before a text, and how many after it."""
        added = self.whole_encodings(["a"])[0].special_tokens_mask
        return added.index(0), added[::-1].index(0)

    def word_limits(self, texts: Sequence[str]) -> list[int | range]:
        """Find the words that keep a piece when a text is cut; a shorter text has no limit."""
        limits: list[int | range] = []
        for first in range(0, len(texts), TEXTS_PER_ROUND):
            part = texts[first : first + TEXTS_PER_ROUND]
            for text, encoding in zip(part, self.encodings(part), strict=True):
                if len(encoding) < self.max_tokens:
                    limits.append(len(text))
                    continue
                read = [(start, end) for start, end in encoding.offsets if start < end] or [(0, 0)]
                spans = word_spans(self.coded(text))
                stop = bisect_left(spans, (read[-1][1], 0))
                if self.tokenizer.truncation_side == "left":
                    limits.append(range(bisect_right(spans, read[0][0], key=itemgetter(1)), stop))
                else:
                    limits.append(stop)
        return limits

    def pieces(self, texts: Sequence[str], device: torch.device) -> Pieces:
        encodings = self.encodings(texts)
        lengths = torch.tensor([len(encoding) for encoding in encodings], dtype=torch.long)
        return Pieces.padded(
            torch.from_numpy(piece_table(encodings)).to(device), lengths.to(device)
        )

    def batches(self, pieces: Pieces, tokens: int) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
        """Yield the indices of texts with like lengths, and the network's inputs for them."""
        lengths = pieces.lengths.clamp(min=1)  # an empty text may have no piece at all
        sizes = lengths.cpu().numpy()
        # BART refuses a batch whose texts differ in their number of end pieces.
        end = self.tokenizer.eos_token_id
        ends = (pieces.table[..., 0] == (-1 if end is None else end)).sum(1).cpu().numpy()
        groups = [np.flatnonzero(ends == count) for count in np.unique(ends)]
        tokens = 1 if self.padding is None else tokens
        for members in (g[part] for g in groups for part in length_buckets(sizes[g], tokens)):
            bucket, width = lengths.new_tensor(members), sizes[members].max()
            mask = torch.arange(width, device=bucket.device) < lengths[bucket, None]
            ids, types = pieces.table[bucket, :width].unbind(2)
            inputs = {
                "input_ids": ids.where(mask, self.padding or 0),
                "token_type_ids": types.contiguous(),
                "attention_mask": mask.long(),
            }
            taken = inputs.keys() & self.tokenizer.model_input_names
            yield bucket, {name: inputs[name] for name in taken}


def piece_table(encodings: Sequence[Encoding]) -> np.ndarray:
    """Return the (pieces, 2) ids and types of all the encodings, end to end."""
    columns = ([e.ids for e in encodings], [e.type_ids for e in encodings])
    return np.stack([np.fromiter(chain.from_iterable(each), np.int64) for each in columns], 1)


def piece_reader(network: Any, tokenizer: Any, max_tokens: int | None) -> PieceReader:
    """Return a reader that keeps to `max_tokens`, and to what the model can take."""
    limits = [max_tokens, tokenizer.model_max_length, 1 << 30]
    if (positions := getattr(network.config, "max_position_embeddings", None) or 0) > 0:
        table = getattr(
            getattr(network.base_model, "embeddings", None), "position_embeddings", None
        )
        reserved = getattr(table, "padding_idx", None)  # RoBERTa counts positions from after it
        limits.append(positions if reserved is None else positions - reserved - 1)
    pads = (
        tokenizer.padding_side == "right"
        and "attention_mask" in tokenizer.model_input_names
        and tokenizer.pad_token_id == getattr(network.config, "pad_token_id", None)
    )
    limit = int(min(limit for limit in limits if limit is not None))
    return PieceReader(tokenizer, limit, tokenizer.pad_token_id if pads else None)
