"""The filters that GA and TextFooler were published with."""

from bisect import bisect_left
from itertools import groupby
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from synshield.text.tokens import Swap, word_spans
from synshield.threat.measures import fluency_change
from synshield.threat.packed_candidates import read_swaps
from synshield.threat.pretrained import FilterModel, PretrainedFilter
from synshield.validation import Count, Wanted, checked

WINDOWS_PER_PASS = 64
MOST_PIECES = 128  # of a window; only runs of symbols come near it

Cosine = Annotated[float, Field(ge=-1, le=1), Wanted("a number from -1 to 1")]


@checked()
class MostFluent(PretrainedFilter):
    """Keeps each word's `keep` likeliest candidates under a causal language model.

    A candidate's score is the probability of its pieces and of the piece after it.
    """

    def __init__(self, model: str, keep: Count = 4) -> None:
        self.model = FilterModel(model, causal=True)
        self.keep = keep
        self.models, self.rules = {"model": self.model}, {"keep": keep}

    def judge(self, text: str, swaps: list[Swap], device: torch.device) -> Tensor:
        head = self.model.load(device)[1].get_output_embeddings()
        readings = read_swaps(self.model, text, swaps, device)
        scores = torch.cat([fluency_change(reading, head) for reading in readings])
        sizes = [len(list(rivals)) for _, rivals in groupby(swaps, lambda swap: swap.start)]
        ranks = [(-rivals).argsort(stable=True).argsort() for rivals in scores.split(sizes)]
        return torch.cat(ranks) < self.keep


@checked()
class SentenceSimilarity(PretrainedFilter):
    """Keeps swaps after which a sentence encoder's mean vector stays close.

    Args:
        window: how many words are compared, with the swap in their middle where the text allows.
    """

    def __init__(self, model: str, min_cosine: Cosine = 0.7, window: Count = 15) -> None:
        self.model = FilterModel(model, causal=False)
        self.min_cosine = float(min_cosine)
        self.window = window
        self.models = {"model": self.model}
        self.rules = {"min_cosine": self.min_cosine, "window": window}

    def judge(self, text: str, swaps: list[Swap], device: torch.device) -> Tensor:
        return self.cosines(text, swaps, device) >= self.min_cosine

    def cosines(self, text: str, swaps: list[Swap], device: torch.device) -> Tensor:
        spans = word_spans(text)
        numbers: dict[str, int] = {}
        pairs = []
        for start, end, old, new in swaps:
            centred = bisect_left(spans, (start, end)) - self.window // 2
            words = spans[max(0, min(centred, len(spans) - self.window)) :][: self.window]
            before, after = text[words[0][0] : start], text[end : words[-1][1]]
            pairs.append([numbers.setdefault(before + w + after, len(numbers)) for w in (old, new)])
        vectors = self._vectors(list(numbers), device)
        compared = vectors[torch.tensor(pairs, device=device)]
        return F.cosine_similarity(compared[:, 0], compared[:, 1])

    def _vectors(self, windows: list[str], device: torch.device) -> Tensor:
        tokenizer, network = self.model.load(device)
        vectors = []
        for first in range(0, len(windows), WINDOWS_PER_PASS):
            inputs = tokenizer(
                windows[first : first + WINDOWS_PER_PASS],
                padding=True,
                truncation=True,
                max_length=MOST_PIECES,
                return_tensors="pt",
            ).to(device)
            states = network(**inputs).last_hidden_state
            vectors.append((states * inputs["attention_mask"][..., None]).sum(1))
        return torch.cat(vectors)
