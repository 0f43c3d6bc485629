"""Reasons why a text that held may get no certificate, and counts as doubtful at a gate."""

from collections import Counter
from collections.abc import Sequence

import regex

from synshield.records.verdicts import Verdict
from synshield.text.tokens import normal_form, written_words
from synshield.threat.model import ThreatModel

RANDOM = "random output"
NO_SPACES = "script without spaces"
WORD_NOT_FOUND = "listed word not found"
NOT_SEARCHED = "not searched"
SHORTCUTS_FAILED = "shortcuts failed"  # on texts that were then judged without them

WARNINGS = {
    RANDOM: (
        "The model's output is random: the same texts got different probabilities when asked "
        "again. Searches are misled and nothing can be certified, so accuracy under attack is too "
        "high. Switch off dropout or sampling, and keep a text's answer independent of its batch."
    ),
    SHORTCUTS_FAILED: (
        "The model's fast scorer or bounds disagree with its forward pass, so they were set aside "
        "with every certificate that rested on them. Correct its scorer or margin_bounds."
    ),
    NO_SPACES: (
        "{:,} texts that held are in a script without spaces, such as Chinese, Japanese or Thai. "
        "Their words cannot be found, so they were hardly tested and get no certificate. Put "
        "spaces between the words to search them."
    ),
    WORD_NOT_FOUND: (
        "{:,} texts that held have a word with synonyms that was not found, after an elision "
        "(l'hôtel) or under a Turkish capital (İyi), so they get no certificate."
    ),
    NOT_SEARCHED: "The attack asked nothing about {:,} texts that have a legal swap. Use auto.",
}

# Letters between which a line may break, or for which that takes a dictionary; and Tibetan.
_UNSPACED = regex.compile(
    r"[\p{L}&&[\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{Tibetan}\p{Javanese}\p{Balinese}]--\p{Latin}]",
    regex.V1,
)
_LONGEST_WORD = 30  # that is looked for within a run of such letters
# French, Italian and Catalan drop a word's last vowel before another.
_ELIDED = regex.compile(r"(?:[cdjlmnst]|\w*qu|\w+ll|un|quest)'([aeiouyhà-ÿœ].*)")
_TURKISH_CAPITALS = str.maketrans("İI", "iı")
_WORTH_A_LOOK = regex.compile("['’İI]")


def missed_words(text: str, threat: ThreatModel) -> str | None:
    """Return the caveat of a text in which the tokeniser may have missed words with synonyms."""
    if not text.isascii() and _UNSPACED.search(text) and _words_run_together(text, threat):
        return NO_SPACES
    for written in filter(_WORTH_A_LOOK.search, written_words(text)):
        word = normal_form(written)
        elided = _ELIDED.fullmatch(word)
        other = elided[1] if elided else normal_form(written.translate(_TURKISH_CAPITALS))
        if other != word and threat.candidates(other):
            return WORD_NOT_FOUND
    return None


def _words_run_together(text: str, threat: ThreatModel) -> bool:
    """A foreign name in an English text hides no word, nor does a text that was split by hand."""
    words = [normal_form(word) for word in written_words(text)]
    runs = [word for word in words if _UNSPACED.search(word)]
    unlisted = [run for run in runs if not threat.table.neighbours.get(run)]
    if unlisted == runs and 2 * sum(map(len, runs)) > sum(map(len, words)):
        return True
    return any(
        threat.candidates(run[start : start + length])
        for run in unlisted
        for start in range(len(run))
        for length in range(1, min(_LONGEST_WORD, len(run) - start) + 1)
    )


def withdraw_certificates(verdicts: Sequence[Verdict]) -> None:
    """Apply what was found out about the model on some texts to all of them, in place."""
    found = {caveat for verdict in verdicts for caveat in verdict.caveats}
    for verdict in verdicts if found else ():
        if RANDOM in found and verdict.outcome in ("certified", "survived"):
            withhold(verdict, RANDOM)
        elif SHORTCUTS_FAILED in found - set(verdict.caveats) and verdict.outcome == "certified":
            withhold(verdict, SHORTCUTS_FAILED)


def withhold(verdict: Verdict, caveat: str) -> None:
    if verdict.outcome == "certified":
        verdict.outcome, verdict.decided_by = "survived", None
    if caveat not in verdict.caveats:
        verdict.caveats.append(caveat)


def caveat_warnings(verdicts: Sequence[Verdict]) -> list[str]:
    counts = Counter(caveat for verdict in verdicts for caveat in verdict.caveats)
    return [text.format(counts[caveat]) for caveat, text in WARNINGS.items() if counts[caveat]]
