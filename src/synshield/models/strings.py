"""What the models that read whole strings share: they are asked about rebuilt texts."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from synshield.models.classifier import Classifier
from synshield.models.scorer import Scorer
from synshield.text.batch import TextBatch
from synshield.text.lexicon import NO_WORD
from synshield.text.tokens import match_case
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
        return StringScorer(self, space)


class Rewriter:
    """Gives the texts that `SwapSpace.texts` does, having spelled each option only once."""

    def __init__(self, space: SwapSpace, masked: str) -> None:
        self.space, self.masked = space, masked
        self._texts: dict[int, tuple[list[str], list[list[str]]]] = {}

    def split(self, row: int) -> tuple[list[str], list[list[str]]]:
        """Return a text as gap, word, gap, …, gap, and each word's spelling under every choice."""
        if row not in self._texts:
            batch = self.space.batch
            text, words = batch.texts[row], batch.lexicon.words
            parts, spellings, cursor = [], [], 0
            options = self.space.options[row, :, 1:].tolist()
            for (start, end), others in zip(batch.spans(row), options, strict=False):
                old = text[start:end]
                parts += [text[cursor:start], old]
                new = [old if word == NO_WORD else match_case(words[word], old) for word in others]
                spellings.append([old, *new, "", self.masked])  # DELETED and MASKED count back
                cursor = end
            self._texts[row] = [*parts, text[cursor:]], spellings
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
    """Asks about each distinct text once, however often a search comes back to it."""

    model: StringClassifier

    def __init__(self, model: StringClassifier, space: SwapSpace) -> None:
        super().__init__(model, space)
        self.rewriter = Rewriter(space, model.unknown_token)
        self._longest = max([1, *map(len, space.batch.texts)])
        self._answers: dict[str, list[float]] = {}

    def screen(self, texts: Sequence[str]) -> Tensor:
        """Return logits within `tolerance` of the plain ones."""
        return self.model.classify(texts)

    @torch.no_grad()
    def plain_logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        return self._in_rounds(
            len(rows),
            lambda part: self.model.classify(self.rewriter.texts(rows[part], choices[part])),
        )

    def logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        return self._in_rounds(
            len(rows), lambda part: self._recall(self.rewriter.texts(rows[part], choices[part]))
        )

    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        return self._in_rounds(
            len(edits.base),
            lambda part: self._recall(self.rewriter.edited(rows, choices, edits.select(part))),
        )

    def _in_rounds(self, count: int, score: Callable[[slice], Tensor]) -> Tensor:
        size = max(1, CHARACTERS_PER_ROUND // self._longest)
        logits = torch.empty(count, len(self.model.classes), device=self.model.device)
        for start in range(0, count, size):
            logits[start : start + size] = score(slice(start, start + size))
        return logits

    @torch.no_grad()
    def _recall(self, texts: list[str]) -> Tensor:
        answers = self._answers
        if len(answers) * self._longest > REMEMBERED_CHARACTERS:
            answers.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in answers]:
            answers.update(zip(new, self.screen(new).tolist(), strict=True))
        return torch.tensor([answers[text] for text in texts])
