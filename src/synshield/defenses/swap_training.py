"""What the defenses that train on a threat model's swaps have in common."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from synshield.defenses.defense import Defense
from synshield.defenses.text_noise import with_words_dropped
from synshield.models.classifier import Classifier, TrainingWords
from synshield.text.batch import TextBatch
from synshield.threat.space import SwapSpace
from synshield.validation import Wanted, Weight, Whole, checked

WordDropout = Annotated[float, Field(ge=0, lt=1), Wanted("a number from 0 to below 1, such as 0.1")]


@checked("defense")
class SwapTraining(Defense):
    """Trains on each batch's swap space. The settings act on the word models only.

    Args:
        smoothing: rounds of averaging each starting word vector with those of its synonyms.
        count_power: in that average, a word weighs its count to this power.
        rare_count: before that, a word seen n times has its vector scaled by n / (n + rare_count).
        word_dropout: the share of words deleted from each training batch.
    """

    uses_synonyms = uses_threat = True

    def __init__(
        self,
        *,
        smoothing: Whole = 0,
        count_power: Weight = TrainingWords.count_power,
        rare_count: Weight = 0,
        word_dropout: WordDropout = 0.0,
    ) -> None:
        self.smoothing = smoothing
        self.count_power = count_power
        self.rare_count = rare_count
        self.word_dropout = word_dropout

    def words(self, counts: Mapping[str, int]) -> TrainingWords:
        return replace(
            super().words(counts),
            smoothing=self.smoothing,
            count_power=self.count_power,
            rare_count=self.rare_count,
        )

    def space(self, model: Classifier, batch: TextBatch) -> SwapSpace:
        if model.training and model.uses_word_vectors and self.word_dropout:
            batch = with_words_dropped(batch, self.word_dropout)
        return self.threat.space(batch, in_context=False)
