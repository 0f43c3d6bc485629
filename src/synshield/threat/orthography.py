"""What the characters round a word say about swapping it. No model is needed."""

import regex
import torch

from synshield.text.tokens import Swap
from synshield.threat.filters import TextFilter

_REACH = 24  # characters looked at on each side
_SENTENCE_START = regex.compile(r"""(?:^|[.!?]["'”’)]*\s|\n|>)\s*$""")
_NEXT_IS_CAPITAL = regex.compile(r"\s+(?!I\b)\p{Lu}")
_JOINED_BEFORE = regex.compile(r"(?:\w[-.=]|[/@#&<])$")
_JOINED_AFTER = regex.compile(r"-\w|\.\p{Ll}|[/@=]")
_ARTICLE = regex.compile(r"""\b(an?)\s+["'“‘(]?$""", regex.IGNORECASE)
_VOWEL_SOUND = regex.compile(
    r"(?!eu|uni(?![mn]|de)|unan|u[bkrst][aeiou]|one)[aeiou]|hon[eo]|hour|heir"
)


class Orthography(TextFilter):
    """Leaves names, compounds, addresses and markup alone, and keeps `a` and `an` right.

    A capital marks a name, except on the first word of a sentence whose second word has none,
    and in a text written wholly in capitals.
    """

    def keeps_in_text(self, text: str, swaps: list[Swap], device: torch.device) -> list[bool]:
        shouted = text.isupper()
        return [_fits(text, swap, shouted) for swap in swaps]

    def settings(self) -> dict[str, object]:
        return {"revision": 1}  # count up when these rules change


def _fits(text: str, swap: Swap, shouted: bool) -> bool:
    start, end, word, candidate = swap
    before, after = text[max(0, start - _REACH) : start], text[end : end + _REACH]
    if not (shouted or word.islower()) and not (
        word.istitle() and _SENTENCE_START.search(before) and not _NEXT_IS_CAPITAL.match(after)
    ):
        return False
    if _JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after):
        return False
    article = _ARTICLE.search(before)
    return not article or (len(article[1]) == 2) == bool(_VOWEL_SOUND.match(candidate.lower()))
