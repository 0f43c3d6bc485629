"""The threat model: the only place that says which swaps are legal, and how many."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from synshield.errors import SoundnessError, UserError
from synshield.files import digest
from synshield.text.batch import TextBatch
from synshield.text.tokens import Swap, normal_form, written_words
from synshield.threat.filter_types import build_filter
from synshield.threat.filters import CandidateFilter
from synshield.threat.space import SwapSpace
from synshield.validation import Count, Wanted, Weight, checked
from synshield.vectors.synonyms import load_synonyms

SynonymSource = Path | str | Mapping[str, Sequence[str]]

PAPERS_STOP_WORDS = (
    "the a an to of and with as at by is was are were be he she they their this that"
)

Budget = Annotated[float, Field(gt=0, le=1), Wanted("a number above 0 and at most 1, such as 0.25")]


@checked("threat")
class ThreatModel:
    """Each word may become one of its nearest synonyms, up to a share of a text's words.

    Args:
        synonyms: a file of vectors, a JSON table, or the table itself.
        candidates: how many of the nearest synonyms count; None takes all that a table holds.
        max_fraction: the share of a text's words that may change, rounded up.
        delta: the largest squared Euclidean distance; None is 0.5, or a table as it is.
        stop_words: words that are never swapped; None takes the list of the SEM and FGPM papers.
        protected: the user's own words or phrases, whose words are neither removed nor brought in.
        filters: further rules by name, each an object or its `type` and settings. A None entry
            is switched off.
    """

    def __init__(
        self,
        synonyms: SynonymSource,
        *,
        name: str = "custom",
        candidates: Count | None = 4,
        max_fraction: Budget = 0.25,
        delta: Weight | None = None,
        stop_words: Iterable[str] | None = None,
        protected: Iterable[str] | str | None = None,
        filters: Mapping[str, CandidateFilter | Mapping[str, Any] | None] | None = None,
    ) -> None:
        self.name = name
        self.source = synonyms
        self.table = load_synonyms(synonyms, k=candidates, delta=delta)
        self.max_fraction = max_fraction
        if stop_words is None:
            stop_words = PAPERS_STOP_WORDS.split()
        self.stop_words = frozenset(normal_form(str(word)) for word in stop_words)
        self.protected = _protected_words(protected)
        self.filters: dict[str, CandidateFilter] = {
            key: build_filter(key, rule) if isinstance(rule, Mapping) else rule
            for key, rule in (filters or {}).items()
            if rule is not None
        }
        # The table may supply fewer candidates, and fills in the default δ.
        self.asked: dict[str, Any] = {"candidates": candidates, "delta": delta}

    def widened(self, candidates: int | None, key: str = "defense.k") -> ThreatModel:
        """Return the same rules with another number of candidates, for training against."""
        if candidates is None:
            return self
        wider = copy.copy(self)
        wider.asked = self.asked | {"candidates": candidates}
        delta, keys = self.asked["delta"], (key, "threat.delta")
        wider.table = load_synonyms(self.source, k=candidates, delta=delta, keys=keys)
        return wider

    def candidates(self, word: str) -> Sequence[str]:
        """Return what a word in normal form may become, before its context is considered."""
        if word in self.stop_words or word in self.protected:
            return ()
        found = self.table.neighbours.get(word, ())
        if self.protected:
            found = [candidate for candidate in found if candidate not in self.protected]
        for rule in self.filters.values():
            found = [candidate for candidate in found if rule.keeps_pair(word, candidate)]
        return found

    def budget(self, words: int) -> int:
        # Rounding first keeps 0.1 × 30 = 3.0000000000000004 from becoming 4.
        return math.ceil(round(words * self.max_fraction, 9))

    def space(self, batch: TextBatch, *, in_context: bool = True) -> SwapSpace:
        """Settle every position's candidates.

        Training passes `in_context=False`, which skips the filters that run a language model and
        so trains against a superset of the legal swaps.
        """
        lexicon = batch.lexicon

        def numbered(words: list[str]) -> np.ndarray:
            table = np.zeros((len(words), self.table.k + 1), dtype=np.int64)
            for row, word in enumerate(words):
                if found := self.candidates(word):
                    table[row, 1 : len(found) + 1] = [lexicon.add(other) for other in found]
            return table

        options = lexicon.look_up(batch.words, self, numbered)
        options[..., 0] = batch.words
        budget = [self.budget(length) for length in batch.lengths.tolist()]
        space = SwapSpace(batch, options, torch.tensor(budget, device=options.device))
        for rule in self.filters.values() if in_context else ():
            space = space.keep(rule.keeps_in_context(space))
        return space

    def verify(self, text: str, spans: Sequence[tuple[int, int]], swaps: Sequence[Swap]) -> None:
        """Check a claimed rewrite from its strings alone. `spans` are the words a model reads."""
        places = {(swap.start, swap.end) for swap in swaps}
        if not (
            0 < len(places) == len(swaps) <= self.budget(len(spans))
            and places <= set(spans)
            and all(
                text[start:end] == old and normal_form(new) in self.candidates(normal_form(old))
                for start, end, old, new in swaps
            )
        ):
            raise SoundnessError(f"An attack claimed swaps that are not legal: {swaps} in {text!r}")

    def findings(self) -> list[str]:
        """Return what makes these rules narrower than the user may think."""
        if not (count := self.table.left_out):
            return []
        return [f"Entries of the synonyms that are not single words were not tried: {count:,}."]

    def describe(self) -> dict[str, object]:
        """Return what a result must record, with a fingerprint that equal rules share."""
        rules = {
            "candidates": self.table.k,
            "max_fraction": float(self.max_fraction),
            "delta": self.table.delta,
            "synonyms": self.table.fingerprint,
            "stop_words": sorted(self.stop_words),
            "filters": {key: rule.settings() for key, rule in self.filters.items()},
        }
        if self.protected:
            rules["protected"] = sorted(self.protected)
        left_out = self.table.left_out
        return {"name": self.name, **rules, "left_out": left_out, "fingerprint": digest(rules)}


def _protected_words(entries: Iterable[str] | str | None) -> frozenset[str]:
    if entries is None:
        return frozenset()
    listed = [entries] if isinstance(entries, str) or not isinstance(entries, Iterable) else entries
    words: set[str] = set()
    for entry in listed:
        if type(entry) is bool or not isinstance(entry, str | int | float):
            raise UserError(
                f"threat.protected holds {entry!r}, which is not a word. Give a list such as "
                "[acme,widget], with quotes round words that YAML reads otherwise, such as 'no'."
            )
        words.update(map(normal_form, written_words(str(entry))))
    return frozenset(words)
