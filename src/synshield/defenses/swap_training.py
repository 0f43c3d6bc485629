"""What the defenses that train on a threat model's swaps have in common."""

from collections.abc import Mapping
from dataclasses import replace

from synshield.defenses.defense import Defense, checked_share, checked_weight
from synshield.defenses.text_noise import with_words_dropped
from synshield.errors import UserError
from synshield.models.classifier import Classifier, TrainingWords
from synshield.text.batch import TextBatch
from synshield.threat.space import SwapSpace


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
        smoothing: int = 0,
        count_power: float = TrainingWords.count_power,
        rare_count: float = 0,
        word_dropout: float = 0.0,
    ) -> None:
        self.smoothing = int(checked_weight("smoothing", smoothing))
        self.count_power = checked_weight("count_power", count_power)
        self.rare_count = checked_weight("rare_count", rare_count)
        self.word_dropout = checked_share("word_dropout", word_dropout)
        if word_dropout == 1:
            raise UserError("defense.word_dropout=1 would delete every word. Try 0.1.")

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
