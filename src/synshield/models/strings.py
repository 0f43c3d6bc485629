"""What the models that read whole strings share: they are asked about rebuilt texts."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise

import torch
from torch import Tensor

from synshield.models.classifier import Classifier
from synshield.models.scorer import Scorer
from synshield.text.batch import TextBatch
from synshield.threat.space import Edits, SwapSpace

# A scorer forgets its answers once it holds about this many characters of text.
REMEMBERED_CHARACTERS = 50_000_000
CHARACTERS_PER_ROUND = 5_000_000  # of rewrites spelled out at one time


class StringClassifier(Classifier):
    """A model that splits texts up by itself. Subclasses define `classify`."""

    @abstractmethod
    def classify(self, texts: Sequence[str]) -> Tensor:
        """Return (N, C) logits on the model's device."""
        raise NotImplementedError

    def forward(self, batch: TextBatch) -> Tensor:
        return self.classify(batch.texts)

    def forward_choices(self, space: SwapSpace, rows: Tensor, choices: Tensor) -> Tensor:
        return self.classify(space.texts(rows, choices, self.unknown_token))

    def scorer(self, space: SwapSpace) -> "StringScorer":
        return CachingScorer(self, space)


class Rewriter:
    """Gives the texts that `SwapSpace.texts` does, having spelled each option only once."""

    def __init__(self, space: SwapSpace, masked: str) -> None:
        self.space, self.masked, self._allowed = space, masked, space.allowed
        self._texts: dict[int, tuple[list[str], list[list[str]]]] = {}

    def split(self, row: int) -> tuple[list[str], list[list[str]]]:
        """Return a text as gap, word, gap, …, gap, and each word's spelling under every choice."""
        if row not in self._texts:
            batch, allowed = self.space.batch, self._allowed[row]
            text, cuts = batch.texts[row], [0, *chain.from_iterable(batch.spans(row)), None]
            parts = [text[start:end] for start, end in pairwise(cuts)]
            # DELETED and MASKED count back from the end.
            spellings = [[old] * allowed.shape[1] + ["", self.masked] for old in parts[1::2]]
            position, option = allowed.nonzero(as_tuple=True)
            swaps = self.space.spelled(Edits(torch.full_like(option, row), position, option))
            for at, choice, swap in zip(position.tolist(), option.tolist(), swaps, strict=True):
                spellings[at][choice] = swap.new
            self._texts[row] = parts, spellings
        return self._texts[row]

    def texts(self, rows: Tensor, choices: Tensor) -> list[str]:
        return ["".join(parts) for parts in self._rewritten(rows, choices)]

    def edited(self, rows: Tensor, choices: Tensor, edits: Edits) -> list[str]:
        """Return the text after each edit, at a cost that does not grow with its base's swaps."""
        used, member = edits.base.unique(return_inverse=True)
        rows = rows[used]
        bases = [
            ("".join(parts), list(accumulate(map(len, parts))), self.split(row)[1])
            for row, parts in zip(rows.tolist(), self._rewritten(rows, choices[used]), strict=True)
        ]
        texts = []
        for base, at, option in torch.stack([member, edits.position, edits.option], 1).tolist():
            text, ends, spellings = bases[base]
            texts.append(f"{text[: ends[2 * at]]}{spellings[at][option]}{text[ends[2 * at + 1] :]}")
        return texts

    def _rewritten(self, rows: Tensor, choices: Tensor) -> list[list[str]]:
        splits = [self.split(row) for row in rows.tolist()]
        rewrites = [parts.copy() for parts, _ in splits]
        cells = choices.nonzero()
        for member, at, option in torch.column_stack([cells, choices[choices != 0]]).tolist():
            rewrites[member][2 * at + 1] = splits[member][1][at][option]
        return rewrites


class StringScorer(Scorer):
    """Puts proofs and close calls to the model as rebuilt strings."""

    model: StringClassifier

    def __init__(self, model: StringClassifier, space: SwapSpace) -> None:
        super().__init__(model, space)
        self.rewriter = Rewriter(space, model.unknown_token)
        self._longest = max([1, *map(len, space.batch.texts)])

    @torch.no_grad()
    def plain_logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        return self._in_rounds(
            len(rows),
            lambda part: self.model.classify(self.rewriter.texts(rows[part], choices[part])),
        )

    def _in_rounds(self, count: int, score: Callable[[slice], Tensor]) -> Tensor:
        size = max(1, CHARACTERS_PER_ROUND // self._longest)
        logits = torch.empty(count, len(self.model.classes), device=self.model.device)
        for start in range(0, count, size):
            logits[start : start + size] = score(slice(start, start + size))
        return logits


class CachingScorer(StringScorer):
    """Asks about each distinct text once, however often a search comes back to it."""

    def __init__(self, model: StringClassifier, space: SwapSpace) -> None:
        super().__init__(model, space)
        self._answers: dict[str, list[float]] = {}

    def logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        return self._in_rounds(
            len(rows), lambda part: self._recall(self.rewriter.texts(rows[part], choices[part]))
        )

    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        return self._in_rounds(
            len(edits.base),
            lambda part: self._recall(self.rewriter.edited(rows, choices, edits.select(part))),
        )

    @torch.no_grad()
    def _recall(self, texts: list[str]) -> Tensor:
        answers = self._answers
        if len(answers) * self._longest > REMEMBERED_CHARACTERS:
            answers.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in answers]:
            answers.update(zip(new, self.model.classify(new).tolist(), strict=True))
        return torch.tensor([answers[text] for text in texts])
