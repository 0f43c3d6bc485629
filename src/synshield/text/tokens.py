"""The one tokeniser, and edits that change nothing but the swapped words."""

import unicodedata
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import regex

# Apostrophes and underscores join (can't, snake_case); hyphens and all else separate.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*+(?:['’_][\p{L}\p{N}][\p{L}\p{N}\p{M}]*+)*+")
# Names this way of reading words in cache keys. Change it when `normal_form` changes.
TOKENISER = f"{_WORD.pattern} lower NFC"


class Swap(NamedTuple):
    """Replace `text[start:end]`, which reads `old`, by `new`."""

    start: int
    end: int
    old: str
    new: str


def written_words(text: str) -> list[str]:
    """Return the words of a text as they are written."""
    return _WORD.findall(text)


def word_spans(text: str, limit: int | None = None) -> list[tuple[int, int]]:
    """Return the character offsets of the first `limit` words."""
    return [match.span() for match in islice(_WORD.finditer(text), limit)]


def normal_form(word: str) -> str:
    """Return the spelling under which vocabularies and synonym tables list a word."""
    return unicodedata.normalize("NFC", word.lower()).replace("’", "'")


def encodable(text: str) -> str:
    """Write half an emoji, which JSON can hold and UTF-8 cannot, as a question mark."""
    return text.encode(errors="replace").decode()


def is_single_word(entry: str) -> bool:
    """Say whether a synonym can stand in for one word. Tables write phrases as `top_notch`."""
    return "_" not in entry and _WORD.fullmatch(entry) is not None


def match_case(word: str, like: str) -> str:
    """Write `word`, given in normal form, in the letter case of `like`."""
    if not like[0].isupper():
        return word
    cased = word.upper() if len(like) > 1 and like.isupper() else word[0].upper() + word[1:]
    # Upper case can change the spelling (ß becomes SS), and a model would read another word.
    return cased if normal_form(cased) == word else word


def apply_swaps(text: str, swaps: Iterable[Swap]) -> str:
    """Rebuild a text from swaps given in reading order."""
    parts: list[str] = []
    cursor = 0
    for swap in swaps:
        parts += (text[cursor : swap.start], swap.new)
        cursor = swap.end
    return "".join(parts) + text[cursor:]
