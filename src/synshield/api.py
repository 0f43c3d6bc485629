"""`synshield.load` and `synshield.evaluate`: the commands' own path, called from Python."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from synshield.attacks.attack import Attack
from synshield.data.demo import demo_synonyms
from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.results import Results
from synshield.models.checkpoint import load_checkpoint
from synshield.models.classifier import Classifier
from synshield.models.function import FunctionClassifier
from synshield.presets import build, inherited, parameters, preset, target_class
from synshield.text.inputs import checked_texts
from synshield.threat.model import SynonymSource
from synshield.vectors.download import fetch_counter_fitted


def load(path: Path | str) -> Classifier:
    """Return the model in a checkpoint. It needs no other file, and includes SEM's encoder."""
    return load_checkpoint(path)


def evaluate(
    model: Classifier | Callable[[list[str]], Any],
    texts: Sequence[str],
    labels: Iterable[str | int] | None = None,
    *,
    attack: str | Attack = "auto",
    synonyms: SynonymSource | None = None,
    threat: str | None = None,
    threat_settings: Mapping[str, Any] | None = None,
    classes: Sequence[str] | None = None,
    seed: int = 0,
    max_queries: int | None = None,
    max_seconds: float | None = None,
) -> Results:
    """Attack a model on some texts, and return the checked results.

    Args:
        model: a loaded model, a function from texts to probabilities, or an object with
            `predict_proba`.
        labels: class names, or positions among the model's outputs. None attacks each text
            against the model's own prediction.
        synonyms: a file of vectors, a JSON table, or a mapping of word to words. None takes a
            checkpoint's own, and otherwise downloads the counter-fitted vectors.
        threat: a built-in threat model. None takes a checkpoint's own, and otherwise `strict`.
        threat_settings: changes to it, such as `{"max_fraction": 0.1}`.
        classes: the name of each of a function's outputs, in order.
    """
    search: Attack = build(preset("attack", attack)) if isinstance(attack, str) else attack
    search.check(type(model) if isinstance(model, Classifier) else FunctionClassifier)
    listed = checked_texts(texts)
    if not isinstance(model, Classifier):
        model = FunctionClassifier(model, classes)
    elif classes is not None:
        raise UserError(f"classes is for functions. This model names its own: {model.classes}.")
    examples = _examples(listed, labels, model.classes)
    own = None if threat else model.origin.get("settings", {}).get("threat")
    node = inherited("threat", own) if own else preset("threat", threat or "strict")
    known = parameters(target_class(node))
    if unknown := sorted(set(threat_settings or {}) - known):
        raise UserError(f"threat_settings has no {unknown[0]!r}. It takes {sorted(node)[1:]}.")
    rules = build(node | dict(threat_settings or {}), synonyms=_synonyms(synonyms, model))
    return Evaluator(model, search, rules, seed, max_queries, max_seconds).run(examples)


def _synonyms(given: SynonymSource | None, model: Classifier) -> SynonymSource:
    if given is not None:
        return given
    if path := model.origin.get("settings", {}).get("synonyms", {}).get("path"):
        return Path(path)
    is_demo = model.origin.get("choices", {}).get("dataset") == "demo"
    return demo_synonyms() if is_demo else fetch_counter_fitted()


def _examples(texts: list[str], labels: Iterable[Any] | None, classes: list[str]) -> Examples:
    rows = list(range(len(texts)))
    if labels is None:
        return Examples(texts, None, rows, [])
    values = [label.item() if hasattr(label, "item") else label for label in labels]
    if len(values) != len(texts):
        raise UserError(f"There are {len(texts)} texts and {len(values)} labels. Give one each.")
    # Where the classes are themselves numbers, a number is a name and not a position.
    named_by_number = any(name.lstrip("-").isdigit() or name == "True" for name in classes)
    if not named_by_number and all(isinstance(value, Integral) for value in values):
        if outside := [value for value in values if not 0 <= value < len(classes)]:
            raise UserError(
                f"The label {outside[0]} is not a position among the model's {len(classes)} "
                f"outputs. Count from 0, or give names from {classes}."
            )
        return Examples(texts, [int(value) for value in values], rows, classes)
    names = {name: place for place, name in enumerate(dict.fromkeys(map(str, values)))}
    return Examples(texts, [names[str(value)] for value in values], rows, list(names))
