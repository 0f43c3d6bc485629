"""Whether a candidate means, in this very sentence, what the word means."""

from itertools import compress

import torch
from torch import Tensor

from synshield.text.tokens import Swap, normal_form
from synshield.threat.dictionary import shared_parts_of_speech
from synshield.threat.measures import fluency_change, likeness
from synshield.threat.packed_candidates import read_swaps
from synshield.threat.pretrained import FilterModel, PretrainedFilter
from synshield.validation import Share, checked

# A logistic regression on model-labelled swaps in validation texts, for the two default models.
WEIGHTS = {
    "bias": -24.0,
    "encoder in context": 6.0,
    "encoder's first layer": -4.3,  # words that merely look alike, or share a topic, start close
    "noun": -0.85,  # a noun's neighbours are often its siblings: hurricane, typhoon
    "language model": 26.0,
    "fluency lost": 0.2,
}
# Likeness above this earns nothing, so the encoder alone can rule many swaps out.
MOST_LIKENESS = 0.965
COMMON_PIECES = 4096


@checked()
class FitsContext(PretrainedFilter):
    """Keeps swaps that leave two models' reading of the word, and the text's fluency, as they were.

    Args:
        language_model: distilgpt2, or a folder that holds it.
        encoder: all-MiniLM-L6-v2, or a folder that holds it.
        min_fit: from 0 to 1. Lower keeps more swaps, and more of them change the meaning.
    """

    def __init__(self, language_model: str, encoder: str, min_fit: Share = 0.85) -> None:
        self.language_model = FilterModel(language_model, causal=True)
        self.encoder = FilterModel(encoder, causal=False)
        self.min_fit = float(min_fit)
        self.models = {"language_model": self.language_model, "encoder": self.encoder}
        self.rules = {
            "min_fit": self.min_fit,
            "weights": WEIGHTS,
            "most_likeness": MOST_LIKENESS,
            "common_pieces": COMMON_PIECES,
        }

    def judge(self, text: str, swaps: list[Swap], device: torch.device) -> Tensor:
        odds = self.encoder_odds(text, swaps, device)
        hopeful = (odds + WEIGHTS["language model"] * MOST_LIKENESS).sigmoid() >= self.min_fit
        if hopeful.any():
            left = list(compress(swaps, hopeful.tolist()))
            odds[hopeful] += self.language_model_odds(text, left, device)
        return hopeful & (odds.sigmoid() >= self.min_fit)

    def encoder_odds(self, text: str, swaps: list[Swap], device: torch.device) -> Tensor:
        """Return each swap's log-odds, less the language model's part."""
        odds = torch.cat(
            [
                WEIGHTS["encoder in context"] * likeness(reading, -1)
                + WEIGHTS["encoder's first layer"] * likeness(reading, 1)
                for reading in read_swaps(self.encoder, text, swaps, device)
            ]
        )
        nouns = [
            "NN" in shared_parts_of_speech(normal_form(swap.old), normal_form(swap.new))
            for swap in swaps
        ]
        return odds + WEIGHTS["noun"] * odds.new_tensor(nouns) + WEIGHTS["bias"]

    def language_model_odds(self, text: str, swaps: list[Swap], device: torch.device) -> Tensor:
        head = self.language_model.load(device)[1].get_output_embeddings()
        return torch.cat(
            [
                WEIGHTS["language model"]
                * likeness(reading, -2, last_piece=True).clamp(max=MOST_LIKENESS)
                + WEIGHTS["fluency lost"]
                * fluency_change(reading, head, COMMON_PIECES).clamp(max=0)
                for reading in read_swaps(self.language_model, text, swaps, device)
            ]
        )
