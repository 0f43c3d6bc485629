"""What an English dictionary can say about a swap, whatever the context."""

from functools import cache
from importlib import metadata
from typing import Annotated

from pydantic import Field

from synshield.threat.filters import CandidateFilter
from synshield.validation import Wanted, checked

STEM = 5  # letters
_version = cache(metadata.version)  # each look-up reads and parses a file


class SamePartOfSpeech(CandidateFilter):
    """Drops a swap when the dictionary knows both words and they share no part of speech."""

    def keeps_pair(self, word: str, candidate: str) -> bool:
        known = _readings(word) and _readings(candidate)
        return not known or bool(shared_parts_of_speech(word, candidate))

    def settings(self) -> dict[str, object]:
        return {"lemminflect": _version("lemminflect")}


Zipf = Annotated[float, Field(ge=0, le=8), Wanted("a number from 0 to 8")]


@checked()
class SameWordForm(CandidateFilter):
    """Keeps dictionary words that can be the same part of speech, in the same inflection.

    Typos, foreign words and most names are not in the dictionary. Words of one stem
    (film and films, minister and ministry) are dropped too.

    Args:
        min_zipf: how common a candidate must be. 3 is once in a million words, and 4 ten times.
    """

    def __init__(self, min_zipf: Zipf = 3.0) -> None:
        self.min_zipf = float(min_zipf)

    def keeps_pair(self, word: str, candidate: str) -> bool:
        from wordfreq import zipf_frequency

        old, new = _readings(word), _readings(candidate)
        return (
            not {tag for _, tag in old}.isdisjoint(tag for _, tag in new)
            and not any(_akin(a, b) for a, _ in old for b, _ in new)
            and zipf_frequency(candidate, "en") >= self.min_zipf
        )

    def settings(self) -> dict[str, object]:
        libraries = {name: _version(name) for name in ("lemminflect", "wordfreq")}
        return {"min_zipf": self.min_zipf, "stem": STEM, **libraries}


def shared_parts_of_speech(word: str, candidate: str) -> set[str]:
    """Return those of NN, VB, JJ and RB that both words can be."""
    return {tag[:2] for _, tag in _readings(word)} & {tag[:2] for _, tag in _readings(candidate)}


def _akin(lemma: str, other: str) -> bool:
    return lemma.startswith(other[:STEM]) or other.startswith(lemma[:STEM])


@cache
def _readings(word: str) -> frozenset[tuple[str, str]]:
    """Return each lemma and Penn Treebank tag that a word can have."""
    from lemminflect import getAllInflections, getAllLemmas

    return frozenset(
        (lemma, tag)
        for part, lemmas in getAllLemmas(word).items()
        for lemma in lemmas
        for tag, forms in getAllInflections(lemma, part).items()
        # Nouns that can be uncountable are listed as their own plural.
        if word in forms and not (tag == "NNS" and word == lemma and len(forms) > 1)
    )
