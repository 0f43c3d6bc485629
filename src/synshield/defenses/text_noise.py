"""Random changes to a training batch. They act on its words, and `texts` stay as they were."""

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.text.batch import TextBatch, gaps_closed
from synshield.text.lexicon import NO_WORD

PIECE_WORDS = (20, 180)  # the shortest and longest that `with_texts_spliced` draws


def with_words_dropped(batch: TextBatch, share: float) -> TextBatch:
    """Delete each word with probability `share`."""
    dropped = torch.rand(batch.words.shape, device=batch.words.device) < share
    return _with_gaps_closed(batch, batch.words.masked_fill(dropped, NO_WORD))


def with_texts_spliced(batch: TextBatch, which: Tensor) -> TextBatch:
    """Replace the texts in a (B,) mask by a random piece of each and one of the text before it."""
    joined = torch.cat([_random_pieces(batch), _random_pieces(batch).roll(1, 0)], 1)
    whole = F.pad(batch.words, (0, batch.words.shape[1]), value=NO_WORD)
    return _with_gaps_closed(batch, torch.where(which[:, None], joined, whole))


def _random_pieces(batch: TextBatch) -> Tensor:
    """Return the batch's words, with all but one run of each text blanked out."""
    sizes = torch.randint_like(batch.lengths, *PIECE_WORDS).minimum(batch.lengths)
    starts = (torch.rand(len(batch), device=sizes.device) * (batch.lengths - sizes + 1)).long()
    offsets = torch.arange(batch.words.shape[1], device=sizes.device) - starts[:, None]
    return batch.words.masked_fill((offsets < 0) | (offsets >= sizes[:, None]), NO_WORD)


def _with_gaps_closed(batch: TextBatch, words: Tensor) -> TextBatch:
    lengths = (words != NO_WORD).sum(1)
    closed = gaps_closed(words)[:, : max(1, int(lengths.max()))].contiguous()
    return TextBatch(batch.texts, batch.lexicon, closed, lengths)
