"""Class probabilities from an object with scikit-learn's interface."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from synshield.data.classes import class_key
from synshield.errors import UserError
from synshield.models.answers import in_output_order, read_answer
from synshield.pretrained import brief

SCORING_METHODS = ("predict_proba", "decision_function")


def is_estimator(found: Any) -> bool:
    """Say whether an object is one of scikit-learn's, or names and predicts classes as they do."""
    scores = any(hasattr(found, method) for method in SCORING_METHODS)
    return not isinstance(found, type) and (
        (hasattr(found, "__sklearn_tags__") and (scores or not callable(found)))
        or (scores and hasattr(found, "classes_"))
    )


class EstimatorScores:
    """A function from texts to probabilities, whose largest is the class that `predict` gives.

    Args:
        source: what to call the estimator in an error.
        probes: texts to try it on, to explain at once why it cannot work.
    """

    def __init__(self, estimator: Any, source: str, probes: Sequence[str]) -> None:
        self.source = source
        is_sklearn = hasattr(estimator, "__sklearn_tags__")
        if not hasattr(estimator, "classes_"):
            raise UserError(
                f"{source} has no classes_, so it is not a fitted classifier. Fit one first: "
                "make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)."
            )
        if not any(hasattr(estimator, method) for method in SCORING_METHODS):
            raise UserError(
                f"{source} has neither predict_proba nor decision_function, and a search needs "
                "scores. Use a classifier that has one, or a function that returns probabilities."
            )
        self.classes = [str(name) for name in estimator.classes_]
        self._outputs = {class_key(name): output for output, name in enumerate(self.classes)}
        self._steps, self._head = _split(estimator) if is_sklearn else ([], estimator)
        self._predicts = hasattr(estimator, "predict")
        if not is_sklearn:
            try:  # another library's `predict` may mean something else
                self._predicted(list(probes), len(probes))
            except Exception:
                self._predicts = False
        else:
            try:
                self(list(probes))
            except UserError:
                raise
            except Exception as error:  # each step fails in its own way
                raise UserError(
                    f"{source} cannot read a list of texts: {brief(error)}\nPut its vectoriser in "
                    "front, as make_pipeline(vectorizer, classifier), or give a function that "
                    "prepares the texts and returns probabilities."
                ) from error

    def __call__(self, texts: list[str]) -> np.ndarray:
        head = self._head
        inputs: Any = texts
        for step in self._steps:
            inputs = step.transform(inputs)
        predicted = self._predicted(inputs, len(texts)) if self._predicts else None
        if hasattr(head, "predict_proba"):
            answer = head.predict_proba(inputs)
        else:
            scores = np.asarray(head.decision_function(inputs), float).reshape(len(texts), -1)
            if scores.shape[1] == 1:  # the second class's lead over the first
                scores = np.hstack([np.zeros_like(scores), scores])
            answer = torch.tensor(scores).softmax(1)
        found = in_output_order(*read_answer(answer, texts, self.source), self.classes, self.source)
        return found if predicted is None else _led_by(found, predicted)

    def _predicted(self, inputs: Any, count: int) -> np.ndarray:
        labels = np.asarray(self._head.predict(inputs))
        if labels.size == count:
            names, which = np.unique(labels.ravel().astype(str), return_inverse=True)
            outputs = [self._outputs.get(class_key(name)) for name in names]
            if None not in outputs:
                return np.array(outputs)[which]
        raise UserError(
            f"{self.source} predicts {labels[:1].tolist()} for a text, not one of its classes_. "
            "Give a function that returns the probabilities of one set of classes, or of one "
            "label of a multi-label model."
        )


def _split(estimator: Any) -> tuple[list[Any], Any]:
    """Return a pipeline's first steps and its last, so that texts are vectorised only once."""
    from sklearn.pipeline import Pipeline

    if type(estimator).__module__.startswith("sklearn.model_selection."):
        estimator = getattr(estimator, "best_estimator_", estimator)
    steps = [estimator]
    if type(estimator) is Pipeline:
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    head = steps.pop()
    if getattr(head, "decision_function_shape", None) == "ovo":  # a column per pair of classes
        head = copy.copy(head).set_params(decision_function_shape="ovr")
    return steps, head


def _led_by(probabilities: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Lift each predicted class just above the best, where a threshold or a vote chose another.

    The lead grows with the class's own probability, so that a search still has a slope to follow.
    """
    rows = np.flatnonzero(probabilities.argmax(1) != predicted)
    best, own = probabilities[rows].max(1), probabilities[rows, predicted[rows]]
    probabilities[rows, predicted[rows]] = 1.002 * best + 0.01 * own
    probabilities[rows] /= probabilities[rows].sum(1, keepdims=True)
    return probabilities
