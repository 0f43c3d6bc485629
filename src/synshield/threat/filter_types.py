"""The built-in filters by names that configs and saved files can rely on, wherever they move."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from synshield.errors import UserError

FILTER_TYPES = {
    "fixed_words": "synshield.threat.fixed_words:FixedWords",
    "same_word_form": "synshield.threat.dictionary:SameWordForm",
    "same_part_of_speech": "synshield.threat.dictionary:SamePartOfSpeech",
    "orthography": "synshield.threat.orthography:Orthography",
    "fits_context": "synshield.threat.context:FitsContext",
    "most_fluent": "synshield.threat.fluency:MostFluent",
    "sentence_similarity": "synshield.threat.fluency:SentenceSimilarity",
}
# What format 1 files hold, so it never changes.
_FORMAT_1_TARGETS = {
    "synshield.threat.fixed_words.FixedWords": "fixed_words",
    "synshield.threat.dictionary.SameWordForm": "same_word_form",
    "synshield.threat.dictionary.SamePartOfSpeech": "same_part_of_speech",
    "synshield.threat.surroundings.Surroundings": "orthography",
    "synshield.threat.context.FitsContext": "fits_context",
    "synshield.threat.fluency.MostFluent": "most_fluent",
    "synshield.threat.fluency.SentenceSimilarity": "sentence_similarity",
}


def build_filter(key: str, node: Mapping[str, Any]) -> Any:
    """Return the filter that `threat.filters.<key>` describes by its `type` and settings."""
    settings = dict(node)
    name = str(settings.pop("type", None))
    if name not in FILTER_TYPES:
        raise UserError(
            f"threat.filters.{key} names no filter. Give it a type ({', '.join(FILTER_TYPES)}), "
            "or the _target_ of your own class."
        )
    try:
        return pkgutil.resolve_name(FILTER_TYPES[name])(**settings)
    except (TypeError, UserError) as error:
        raise UserError(f"threat.filters.{key} refuses its settings: {error}") from error


def migrate_threat(node: Mapping[str, Any]) -> dict[str, Any]:
    """Return a threat node with its format 1 filters named by `type`. All else stays as it is."""

    def migrated(rule: Any) -> Any:
        name = isinstance(rule, Mapping) and _FORMAT_1_TARGETS.get(str(rule.get("_target_")))
        if not name:
            return rule
        return {key: value for key, value in rule.items() if key != "_target_"} | {"type": name}

    if not isinstance(filters := node.get("filters"), Mapping):
        return dict(node)
    return {**node, "filters": {key: migrated(rule) for key, rule in filters.items()}}
