"""From a model as its owner holds it to a `Classifier`."""

from os import PathLike
from pathlib import Path
from typing import Any

from synshield.errors import UserError
from synshield.models.checkpoint import load_checkpoint
from synshield.models.classifier import Classifier
from synshield.models.function import FunctionClassifier
from synshield.models.hf import HuggingFaceClassifier, held_classifier
from synshield.models.outputs import ClassNames
from synshield.models.transformer.held import HeldModel


def as_classifier(victim: Any, classes: ClassNames | None = None) -> Classifier:
    """Return a classifier that predicts as `victim` does, and leave `victim` as it is.

    Args:
        victim: a classifier or its checkpoint file; the Hub name or folder of a transformer or a
            PEFT adapter; a text-classification pipeline; (model, tokenizer), with or without an
            adapter; a fitted scikit-learn pipeline; or a function from texts to probabilities.
        classes: the data's label for each output, in order or by the victim's name for it.
    """
    if isinstance(victim, str | PathLike):
        path = Path(victim).expanduser()
        if path.suffix in (".joblib", ".pkl", ".pickle"):
            raise UserError(
                f"{path} is a pickle, and loading one runs code. Load it yourself, and give the "
                "object, such as joblib.load(path)."
            )
        if not path.is_file() and path.suffix != ".ckpt":
            return HuggingFaceClassifier(
                victim if isinstance(victim, str) else path.absolute(), classes
            )
        victim = load_checkpoint(path)
    if isinstance(victim, Classifier):
        if classes is not None:
            raise UserError(
                f"classes is for outside models. This one names its own: {victim.classes}."
            )
        return victim
    if _is_a(victim, "Pipeline"):
        return held_classifier(HeldModel.from_pipeline(victim), classes)
    if isinstance(victim, tuple | list):
        if len(victim) != 2 or not _is_a(victim[1], "PreTrainedTokenizerBase"):
            raise UserError(
                "A victim in parts must be (model, tokenizer) of the transformers library, in that "
                "order. For scikit-learn, give make_pipeline(vectorizer, classifier)."
            )
        return held_classifier(HeldModel(*victim), classes)
    if _is_a(victim, "PreTrainedModel", "PeftModel", "PreTrainedTokenizerBase") and not hasattr(
        victim, "predict_proba"
    ):
        raise UserError(
            f"A {type(victim).__name__} alone cannot classify texts. "
            "Give (model, tokenizer), or a pipeline."
        )
    if victim is None:
        raise UserError("The victim is None. Give a model, its name or folder, or a function.")
    return FunctionClassifier(victim, classes)


def _is_a(value: object, *names: str) -> bool:
    """As isinstance, without the seconds that importing transformers or peft would take."""
    return any(
        kind.__name__ in names and kind.__module__.startswith(("transformers.", "peft."))
        for kind in type(value).__mro__
    )
