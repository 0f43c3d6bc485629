"""The words that a word-level model has a vector for."""

from collections import Counter
from collections.abc import Mapping, Sequence

from torch import Tensor

from synshield.models.classifier import TrainingWords
from synshield.text.lexicon import Lexicon

PADDING = 0
UNKNOWN = 1
FIRST_WORD = 2


class Vocabulary:
    """Maps a word to its embedding row, through SEM's encoder where there is one."""

    def __init__(self, words: Sequence[str], encoder: Mapping[str, str]) -> None:
        self.words = list(words)
        self.encoder = dict(encoder)
        own = {word: row for row, word in enumerate(self.words, FIRST_WORD)}
        coded = {word: own.get(code, UNKNOWN) for word, code in self.encoder.items()}
        self._rows = own | coded | {"": PADDING}

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    def ids(self, lexicon: Lexicon, words: Tensor) -> Tensor:
        return lexicon.look_up(words, self, lambda new: [self._rows.get(w, UNKNOWN) for w in new])


def choose_vocabulary(training: TrainingWords, size: int) -> Vocabulary:
    """Take the `size` most frequent words, and whatever a defense may swap in for them.

    A word seen once that has no pretrained vector is left out: it could learn next to nothing,
    and it teaches the model what to make of the unknown token.
    """
    counts: Counter[str] = Counter()
    for word, count in training.counts.items():
        counts[training.encoder.get(word, word)] += count
    pretrained = training.vectors.index if training.vectors else {}
    words = [word for word, count in counts.most_common() if count > 1 or word in pretrained][:size]
    if training.substitutes:
        words += [other for word in words for other in training.substitutes(word)]
    return Vocabulary(list(dict.fromkeys(words)), training.encoder)
