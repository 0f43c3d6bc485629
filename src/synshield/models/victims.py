"""From a model as its owner holds it to a `Classifier`."""

from pathlib import Path
from typing import Any

from synshield.errors import UserError
from synshield.models.checkpoint import load_checkpoint
from synshield.models.classifier import Classifier
from synshield.models.function import FunctionClassifier
from synshield.models.hf import HuggingFaceClassifier


def as_classifier(victim: Any, classes: Any = None) -> Classifier:
    """Return a classifier that predicts as `victim` does."""
    if isinstance(victim, str | Path):
        if not Path(victim).expanduser().is_file():
            return HuggingFaceClassifier(victim, classes)
        victim = load_checkpoint(victim)
    if not isinstance(victim, Classifier):
        return FunctionClassifier(victim, classes)
    if classes is not None:
        raise UserError(f"Leave classes out. This model names its own: {victim.classes}.")
    return victim
