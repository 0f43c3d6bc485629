"""The Synonym Encoding Method (Wang, Jin, Yang and He, 2021)."""

import random
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import islice

from synshield.defenses.defense import Defense
from synshield.models.classifier import TrainingWords
from synshield.threat.model import ThreatModel
from synshield.validation import Count, Weight, Whole, checked
from synshield.vectors.synonyms import load_synonyms


def synonym_codes(
    order: Iterable[str], synonyms: Mapping[str, Sequence[str]], own_code: Container[str] = ()
) -> dict[str, str]:
    """Give each word the code of its cluster, visiting words in `order`.

    A word without a code takes that of its nearest synonym that has one, or else becomes a code.
    It then hands its code to each of its synonyms that has none. Words in `own_code` stay
    themselves and take no part.
    """
    codes: dict[str, str] = {}
    for word in order:
        if word in codes or word in own_code:
            continue
        near = [other for other in synonyms.get(word, ()) if other not in own_code]
        code = next((codes[other] for other in near if other in codes), word)
        for member in (word, *near):
            codes.setdefault(member, code)
    return codes


@checked("defense")
class SEM(Defense):
    """Puts an encoder in front of the model that maps each cluster of synonyms to one word.

    Args:
        k, delta: the neighbourhood that a code spreads over.
        protected: this many of the most frequent words, and one-letter words, keep their own code.
        ordered: visit only this many words by frequency and the rest at random; None is all.
    """

    name = "sem"
    uses_synonyms = True

    def __init__(
        self,
        *,
        k: Count | None = 10,
        delta: Weight | None = None,
        protected: Whole = 15,
        ordered: Whole | None = None,
    ) -> None:
        self.k = k
        self.delta = delta
        self.protected = protected
        self.ordered = ordered

    def prepare(self, threat: ThreatModel, seed: int) -> None:
        super().prepare(threat, seed)
        keys = ("defense.k", "defense.delta")
        self.table = load_synonyms(threat.source, k=self.k, delta=self.delta, keys=keys)

    def fingerprint(self) -> object:
        return self.table.fingerprint

    def words(self, counts: Mapping[str, int]) -> TrainingWords:
        neighbours = self.table.neighbours
        order = list(counts)
        if self.ordered is not None:
            rest = order[self.ordered :]
            order[self.ordered :] = random.Random(self.seed).sample(rest, len(rest))
        # An attacker also uses words that the training set lacks. They come last, at frequency 0.
        order += sorted(word for word in neighbours if word not in counts)
        own_code = {*islice(counts, self.protected), *(word for word in order if len(word) == 1)}
        codes = synonym_codes(order, neighbours, own_code)
        return TrainingWords(counts, {word: code for word, code in codes.items() if word != code})
