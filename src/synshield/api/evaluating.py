"""`synshield.evaluate`."""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from synshield.api.labels import examples_from
from synshield.api.settings import as_node, shows_progress
from synshield.api.threats import rules_from
from synshield.attacks.attack import Attack
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.provenance import current_weights
from synshield.evaluation.results import Results
from synshield.models.function import FunctionClassifier
from synshield.models.precision import full_precision
from synshield.models.victims import as_classifier
from synshield.presets import build, preset
from synshield.threat.model import SynonymSource, ThreatModel


def evaluate(
    model: Any,
    texts: Iterable[str],
    labels: Iterable[Any] | None = None,
    *,
    attack: str | Attack = "auto",
    synonyms: SynonymSource | None = None,
    threat: str | ThreatModel | None = None,
    threat_settings: Mapping[str, Any] | None = None,
    classes: Any = None,
    seed: int = 0,
    max_queries: int | None = None,
    max_seconds: float | None = None,
    certify: bool | Literal["first"] = True,
    progress: bool | None = None,
) -> Results:
    """Attack a model on some texts, and return the checked results.

    Args:
        model: a model trained here, a Hub name or folder, a pipeline, (model, tokenizer), a
            scikit-learn estimator, or a function from texts to probabilities.
        labels: class names, or positions among the model's outputs. None attacks each text
            against the model's own prediction.
        synonyms: a file of vectors, a JSON table, or a mapping of word to words. None takes those
            of the model's training, and otherwise downloads the counter-fitted vectors.
        threat: a name or a ThreatModel. None takes the model's own, and otherwise `strict`.
        threat_settings: changes to it, such as `{"max_fraction": 0.1}`.
        classes: the name of each of an outside model's outputs, in order.
        certify: also try for proofs; "first" attacks only the texts that are not proved.
        progress: None shows a bar in a terminal or a notebook.
    """
    search: Attack = attack if isinstance(attack, Attack) else build(preset("attack", attack))
    if inspect.isroutine(model):  # before it is ever called, which may cost money
        search.check(FunctionClassifier)
    with full_precision():
        victim = as_classifier(model, classes)
    search.check(type(victim))
    examples = examples_from(texts, labels, victim.classes)
    rules = rules_from(threat, threat_settings, synonyms, victim)
    limits: Any = {"max_queries": max_queries, "max_seconds": max_seconds, "certify": certify}
    shown = shows_progress(progress)
    results = Evaluator(victim, search, rules.built(), seed, **limits, progress=shown).run(examples)
    results.run = {
        "origin": {key: value for key, value in victim.origin.items() if key != "synonyms"},
        "weights": current_weights(victim) if victim.origin else None,
        "name": str(model) if isinstance(model, str | Path) else None,
        "settings": {"attack": as_node(search), **limits, **rules.recorded()},
    }
    return results
