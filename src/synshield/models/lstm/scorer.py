"""Fast scoring for the LSTMs: which precision, which path and which core takes a rewrite."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise

import torch
from torch import Tensor

from synshield.models.lstm.shared_prefixes import LSTMLayers, PrefixReader
from synshield.models.lstm.threads import on_own_cores
from synshield.models.products import has_fast_bfloat16
from synshield.models.word.scorer import WordModel, WordScorer
from synshield.threat.space import Edits, SwapSpace

# Narrower layers spend their time outside the products, and gain nothing from bfloat16.
NARROWEST_FOR_BFLOAT16 = 64
# Several times the largest error measured; docs/recurrent.md has the figures.
BFLOAT16_TOLERANCE = 0.1
FLOAT32_TOLERANCE = 1e-3
TRIAL_TEXTS = 16  # on which bfloat16 must keep well within its tolerance, or is not used
REWRITES_PER_BLOCK = 1024  # few enough for a core's cache
FEWEST_PER_THREAD = 16
FEWEST_EDITS_FOR_TABLE = 24  # to one base, so that a block holds few bases and few words


class LSTMScorer(WordScorer):
    def __init__(
        self, model: WordModel, space: SwapSpace, layers: LSTMLayers, *, may_round: bool
    ) -> None:
        super().__init__(model, space)
        self.layers = layers
        # Only oneDNN can keep the cell in float32 beside bfloat16 weights.
        device, units = self.option_ids.device, layers.stacks[0].hidden_size
        capable = (
            device.type == "cpu" and torch.backends.mkldnn.enabled and has_fast_bfloat16(device)
        )
        self._may_round = may_round and capable and units >= NARROWEST_FOR_BFLOAT16
        self.tolerance = BFLOAT16_TOLERANCE if self._may_round else FLOAT32_TOLERANCE

    @cached_property
    def reader(self) -> PrefixReader:
        """Made when first needed: adversarial training asks only for gradients."""
        if self._may_round:
            rounded = PrefixReader(self.layers, self.option_ids, torch.bfloat16)
            rows = self.space.batch.lengths.argsort()[-TRIAL_TEXTS:]
            unchanged = self.space.unchanged()[rows]
            error = rounded.logits(self.ids(rows, unchanged)) - self.plain_logits(rows, unchanged)
            if error.abs().max() < self.tolerance / 8:
                return rounded
        return PrefixReader(self.layers, self.option_ids, torch.float32)

    def logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        return self._in_blocks(rows, choices.__getitem__, tabled=False)

    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        # The two paths round differently. Each base picks its own, whatever else is in the batch.
        many = (edits.base.bincount() >= FEWEST_EDITS_FOR_TABLE)[edits.base] & rows.is_cpu
        logits = self.layers.output.bias.new_empty(len(many), len(self.model.classes))
        for tabled, which in ((True, many), (False, ~many)):
            if which.any():
                some = edits.select(which)
                choices_of = partial(_applied, some, choices)
                logits[which] = self._in_blocks(rows[some.base], choices_of, tabled=tabled)
        return logits

    def _in_blocks(
        self, rows: Tensor, choices_of: Callable[[slice], Tensor], *, tabled: bool
    ) -> Tensor:
        reader = self.reader

        def score(part: slice) -> Tensor:
            return reader.logits(self.ids(rows[part], choices_of(part)), tabled=tabled)

        if not rows.is_cpu:
            size = 64 * self.rewrites_per_call()
            return torch.cat([score(slice(at, at + size)) for at in range(0, len(rows), size)])
        return torch.cat(on_own_cores(score, _even_blocks(self.space.batch.lengths[rows])))


def _applied(edits: Edits, choices: Tensor, part: slice) -> Tensor:
    return edits.select(part).applied(choices)


def _even_blocks(lengths: Tensor) -> list[slice]:
    """Cut rewrites into runs of about equally many words, as many for each thread."""
    threads = min(torch.get_num_threads(), math.ceil(len(lengths) / FEWEST_PER_THREAD))
    count = threads * math.ceil(len(lengths) / (threads * REWRITES_PER_BLOCK))
    words = (lengths + 1).cumsum(0)
    cuts = torch.searchsorted(words, torch.arange(count + 1) * words[-1] // count, right=True)
    return [slice(start, end) for start, end in pairwise(cuts.unique().tolist())]
