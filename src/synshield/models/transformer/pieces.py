"""From texts to word pieces: SEM's encoder, then the model's own tokeniser."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from synshield.text.batch import length_buckets
from synshield.text.tokens import Swap, apply_swaps, match_case, normal_form, word_spans

TEXTS_PER_ROUND = 1_000
Encoding = Any  # of the tokenizers library: ids, type_ids and offsets


class PieceReader:
    """Always tokenises whole texts, since a word's pieces can depend on what stands beside it.

    Args:
        max_tokens: texts are cut to this many pieces, special ones included.
        padding: the id that may pad a text without changing its logits, if there is one.
    """

    def __init__(self, tokenizer: Any, max_tokens: int, padding: int | None) -> None:
        self.tokenizer, self.max_tokens, self.padding = tokenizer, max_tokens, padding
        self.encoder: Mapping[str, str] = {}
        self._word_pieces: dict[str, list[int]] = {}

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
        # Tokenisers refuse half an emoji, which JSON can hold. It becomes a question mark.
        coded = [self.coded(text).encode(errors="replace").decode() for text in texts]
        return self.tokenizer(coded, truncation=True, max_length=self.max_tokens).encodings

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

    def words_of_pieces(
        self, text: str, encoding: Encoding, positions: Sequence[int]
    ) -> np.ndarray:
        """Return which of the words at `positions` each piece overlaps, or −1.

        A swap can move the point where a text is cut. So `positions` are those of the original
        text (`TextBatch.positions`), and a word that only the rewrite brings into view gets −1.
        """
        spans = word_spans(self.coded(text))
        words = np.array([(0, 0), *(spans[at] for at in positions if at < len(spans))])
        starts, ends = np.array(encoding.offsets).reshape(-1, 2).T
        word = np.maximum(np.searchsorted(words[:, 0], ends) - 1, 0)
        return np.where((starts < words[word, 1]) & (starts < ends), word - 1, -1)

    def word_pieces(self, words: Sequence[str]) -> list[list[int]]:
        """Return the ids of coded words, each tokenised by itself."""
        if new := [word for word in words if word not in self._word_pieces]:
            found = self.tokenizer(new, add_special_tokens=False, verbose=False)["input_ids"]
            self._word_pieces.update(zip(new, found, strict=True))
        return [self._word_pieces[word] for word in words]

    def batches(
        self, encodings: Sequence[Encoding], tokens: int, device: torch.device
    ) -> Iterator[tuple[np.ndarray, dict[str, Tensor]]]:
        """Yield the indices of texts with like lengths, and the network's inputs for them."""
        lengths = np.array([len(encoding) for encoding in encodings], dtype=np.int64)
        for bucket in length_buckets(lengths, 1 if self.padding is None else tokens):
            sizes = lengths[bucket].clip(min=1)  # an empty text may have no piece at all
            ids = np.full((len(bucket), sizes.max()), self.padding or 0, dtype=np.int64)
            types = np.zeros_like(ids)
            for row, index in enumerate(bucket):
                ids[row, : lengths[index]] = encodings[index].ids
                types[row, : lengths[index]] = encodings[index].type_ids
            mask = (np.arange(ids.shape[1]) < sizes[:, None]).astype(np.int64)
            inputs = {"input_ids": ids, "token_type_ids": types, "attention_mask": mask}
            taken = inputs.keys() & self.tokenizer.model_input_names
            yield bucket, {name: torch.from_numpy(inputs[name]).to(device) for name in taken}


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
