"""`synshield.augment`."""

import random
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from synshield.api.labels import paired
from synshield.api.threats import rules_from
from synshield.models.classifier import Classifier
from synshield.models.precision import full_precision
from synshield.text.batch import Corpus, length_buckets
from synshield.threat.model import SynonymSource, ThreatModel
from synshield.threat.space import SwapSpace
from synshield.validation import Count, Seed, checked_value

DRAWS_PER_COPY = 10  # a text with few legal rewrites gives the same ones again


def augment(
    texts: Iterable[str],
    labels: Iterable[Any] | None = None,
    *,
    threat: str | ThreatModel | None = None,
    threat_settings: Mapping[str, Any] | None = None,
    synonyms: SynonymSource | None = None,
    copies: int = 1,
    seed: int = 0,
) -> tuple[list[str], list[Any] | None]:
    """Return the texts followed by random legal rewrites of them, and the labels of all.

    Args:
        threat, threat_settings, synonyms: as for `evaluate`. The default threat is `strict`.
        copies: the most rewrites of each text. They all differ, so some texts have fewer.
    """
    copies, seed = checked_value("copies", copies, Count), checked_value("seed", seed, Seed)
    rows, values = paired(texts, labels)
    rules = rules_from(threat, threat_settings, synonyms).built()
    corpus = Corpus.read(rows)
    rewrites: dict[int, list[str]] = {}
    with full_precision():
        for bucket in length_buckets(corpus.lengths, Classifier.tokens_per_search):
            space = rules.space(corpus.batch(bucket))
            rewrites |= dict(zip(bucket.tolist(), _drawn(space, copies, seed), strict=True))
    sources = [row for row in range(len(rows)) for _ in rewrites[row]]
    added = [text for row in range(len(rows)) for text in rewrites[row]]
    return rows + added, values and values + [values[row] for row in sources]


def _drawn(space: SwapSpace, copies: int, seed: int) -> list[list[str]]:
    """Return each text's rewrites, which depend on that text and the seed alone."""
    options: list[dict[int, list[int]]] = [{} for _ in range(len(space))]
    for row, position, option in space.allowed.nonzero().tolist():
        options[row].setdefault(position, []).append(option)
    found = []
    for row, (legal, budget) in enumerate(zip(options, space.budget.tolist(), strict=True)):
        draw = random.Random(f"{seed} {space.batch.texts[row]!a}")
        distinct: dict[tuple[int, ...], None] = {}
        for _ in range(DRAWS_PER_COPY * copies if legal else 0):
            choices = [0] * space.options.shape[1]
            for position in draw.sample(list(legal), draw.randint(1, min(budget, len(legal)))):
                choices[position] = draw.choice(legal[position])
            distinct[tuple(choices)] = None
            if len(distinct) == copies:
                break
        same_row = torch.full([len(distinct)], row)
        found.append(list(space.texts(same_row, torch.tensor(list(distinct)))) if legal else [])
    return found
