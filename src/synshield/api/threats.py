"""The threat model that a call's arguments describe, and that a trained model carries."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from synshield.api.settings import as_node, checked_keys
from synshield.errors import UserError
from synshield.models.classifier import Classifier
from synshield.presets import build, inherited, merged, preset, target_class
from synshield.threat.model import SynonymSource, ThreatModel
from synshield.training.origin import carried_synonyms
from synshield.vectors.download import fetch_counter_fitted

DEFAULT = "strict"
_KINDS = {"type", "_target_"}  # the keys that say which filter a mapping is
# A checkpoint may name none of the user's own filters, but a model in memory can keep them.
_trained_against: WeakKeyDictionary[Classifier, dict[str, Any]] = WeakKeyDictionary()
# A table that a model carries need not be searched for changes on every call, as a caller's is.
_carried: WeakKeyDictionary[Classifier, "Rules"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Rules:
    """A threat model's settings. Building it may download its synonyms."""

    node: dict[str, Any]
    synonyms: SynonymSource | None
    given: ThreatModel | None = None

    def built(self) -> ThreatModel:
        if self.given:
            return self.given
        synonyms = fetch_counter_fitted() if self.synonyms is None else self.synonyms
        return build(self.node, synonyms=synonyms)

    def recorded(self) -> dict[str, Any]:
        """Return the `threat` and `synonyms` settings as plain values."""
        path = str(self.synonyms) if isinstance(self.synonyms, str | Path) else None
        return {"threat": as_node(self.node), "synonyms": {"path": path}}

    def attach(self, model: Classifier) -> None:
        _trained_against[model] = self.node
        if isinstance(self.synonyms, Mapping):
            table = self.synonyms.items()
            model.origin["synonyms"] = {str(word): list(map(str, near)) for word, near in table}


def rules_from(
    threat: str | ThreatModel | None,
    changes: Mapping[str, Any] | None,
    synonyms: SynonymSource | None,
    model: Classifier | None = None,
) -> Rules:
    """Take whatever the arguments leave out from the model's training, if it had any here."""
    if isinstance(threat, ThreatModel):
        if changes or synonyms is not None:
            raise UserError(
                "A ThreatModel brings its own synonyms and settings. Pass them to its constructor, "
                "or give threat as a name."
            )
        return Rules(_node_of(threat), threat.source, threat)
    if not isinstance(synonyms, str | Path | Mapping | None):
        raise UserError(f"synonyms is {synonyms!r:.80}. Pass a path, or a dict of word to words.")
    origin = {} if model is None else model.origin
    if threat is not None or not (own := origin.get("settings", {}).get("threat")):
        node = preset("threat", DEFAULT if threat is None else threat)
    else:
        node = _trained_against.get(model) or inherited("threat", own)  # type: ignore[arg-type]
    if changes is not None:
        node = _changed(node, checked_keys("threat_settings", changes, target_class(node)))
    rules = Rules(node, _own_synonyms(origin) if synonyms is None else synonyms)
    if model is None or synonyms is not None or "synonyms" not in origin:
        return rules
    last = _carried.get(model)
    if not (last and last.node == node and last.synonyms is rules.synonyms):
        _carried[model] = replace(rules, given=rules.built())
    return _carried[model]


def _changed(node: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    filters, changed = node.get("filters") or {}, changes.get("filters") or {}
    if not isinstance(changed, Mapping):
        raise UserError("The filters in threat_settings must be a dict of name to filter.")
    for name, change in changed.items():
        if not (change is None or (isinstance(change, Mapping) and not change.keys() & _KINDS)):
            continue  # a whole filter
        if name not in filters:
            raise UserError(
                f"threat={node.get('name')} has no filter {name!r}. It has {list(filters)}. "
                "To add one, give a CandidateFilter."
            )
        if change and filters[name] is not None:  # it may be an object, which cannot be merged
            filters = filters | {name: as_node(filters[name])}
    return merged(node | {"filters": filters} if filters else node, changes)


def _node_of(threat: ThreatModel) -> dict[str, Any]:
    return {
        "_target_": type(threat),
        "name": threat.name,
        **threat.asked,
        "max_fraction": threat.max_fraction,
        "stop_words": sorted(threat.stop_words),
        "protected": sorted(threat.protected),
        "filters": dict(threat.filters),
    }


def _own_synonyms(origin: Mapping[str, Any]) -> SynonymSource | None:
    path = origin.get("settings", {}).get("synonyms", {}).get("path")
    return Path(path) if path else carried_synonyms(origin)
