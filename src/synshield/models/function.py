"""Any Python function from texts to class probabilities, as a victim."""

import logging
import pkgutil
import reprlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from synshield.errors import UserError, checked_count
from synshield.models.outputs import output_names
from synshield.models.strings import StringClassifier

log = logging.getLogger(__name__)

SUM_TOLERANCE = 0.05  # services round their probabilities
SMALLEST_PROBABILITY = 1e-300  # stands in for 0, whose logarithm no search could compare
TEXTS_TO_JUDGE_OUTPUT = 20
EXAMPLE_TEXTS = ["This is a text.", "Here is another one.", "And a third."]


class FunctionClassifier(StringClassifier):
    """A function from a list of texts to a (texts, classes) array of probabilities.

    One number per text is taken as the probability of the second of two classes.

    Args:
        target: the function, an object with `predict_proba`, or `module:name` of either.
        classes: the data's label for each output, in order. None takes the target's `classes_`.
            Without those, the outputs get names that match no data, so no order is ever guessed.
        batch_size: the most texts in one call.
        max_words: how many leading words of a text the function reads; None is all.
    """

    tokens_per_search = 4_096

    def __init__(
        self,
        target: str | Callable[[list[str]], Any] | Any,
        classes: Sequence[str] | None = None,
        *,
        batch_size: int = 256,
        max_words: int | None = None,
    ) -> None:
        checked_count("victim.batch_size", batch_size)
        if max_words is not None:
            checked_count("victim.max_words", max_words)
        found = _imported(target) if isinstance(target, str) or target is None else target
        function = getattr(found, "predict_proba", found)
        name = f"victim.target={target}" if isinstance(target, str) else "The function"
        if not callable(function) or isinstance(found, type):
            raise UserError(
                f"{name} is {reprlib.repr(found)}, which gives no probabilities. Give a function "
                "of a list of texts, or a fitted model with predict_proba."
            )
        own = getattr(getattr(function, "__self__", found), "classes_", None)
        if classes is None and own is None:
            outputs = _probabilities(function(list(EXAMPLE_TEXTS)), EXAMPLE_TEXTS, name).shape[1]
            own = [f"output_{number}" for number in range(outputs)]
        super().__init__(output_names(classes, own))
        self.name, self.batch_size, self.max_words = name, batch_size, max_words
        # Wrapped, or a torch module would become ours, and follow our device and training mode.
        self._function = partial(function)
        self._hard_answers: int | None = 0  # None once it is settled whether all are 0 or 1
        self.eval()

    def word_limits(self, texts: Sequence[str]) -> int:
        return self.max_words or max(map(len, texts), default=0)

    def classify(self, texts: Sequence[str]) -> Tensor:
        logits = np.empty((len(texts), len(self.classes)), dtype=np.float32)
        for start in range(0, len(texts), self.batch_size):
            part = texts[start : start + self.batch_size]
            found = _probabilities(self._function(list(part)), part, self.name)
            if found.shape[1] != len(self.classes):
                raise UserError(
                    f"{self.name} gives probabilities for {found.shape[1]} classes, and there are "
                    f"{len(self.classes)} names, {self.classes}. "
                    "Set victim.classes to one name for each, in order."
                )
            self._watch_for_hard_answers(found)
            # Relative to the best class, so that float32 cannot round a narrow lead to a tie.
            shares = found / found.max(1, keepdims=True)
            logits[start : start + len(part)] = np.log(shares.clip(min=SMALLEST_PROBABILITY))
        return torch.from_numpy(logits).to(self.device)

    def _watch_for_hard_answers(self, probabilities: np.ndarray) -> None:
        if self._hard_answers is None:
            return
        self._hard_answers += len(probabilities)
        if not np.isin(probabilities, (0, 1)).all():
            self._hard_answers = None
        elif self._hard_answers >= TEXTS_TO_JUDGE_OUTPUT:
            self._hard_answers = None
            log.warning(
                "%s gives only 0 and 1, so a search cannot tell which swaps help, and accuracy "
                "under attack may be too high. Return graded probabilities if you can.",
                self.name,
            )


def _imported(target: str | None) -> Any:
    module, _, name = (target or "").partition(":")
    if not all(part.isidentifier() for part in f"{module}.{name}".split(".")) or (
        module.endswith(".py")
    ):
        raise UserError(
            f"victim.target={target or 'null'} is not module:name. For `predict` in the working "
            "folder's my_model.py, give victim.target=my_model:predict."
        )
    # An installed command, unlike `python -m`, does not look in the working folder by itself.
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(f"{module}:")
    except ModuleNotFoundError as error:
        raise UserError(
            f"victim.target={target} cannot be imported: {error}. "
            "Run from the folder that holds that module, or install it."
        ) from error
    try:
        return pkgutil.resolve_name(f"{module}:{name}")
    except AttributeError as error:
        raise UserError(
            f"victim.target={target}: {found!r} has no {name}. Check the name."
        ) from error


def _probabilities(answer: Any, texts: Sequence[str], name: str) -> np.ndarray:
    """Return a function's answer as (texts, classes) probabilities, or say what is wrong."""
    if isinstance(answer, Tensor):
        answer = (answer.double() if answer.is_floating_point() else answer).numpy(force=True)
    try:
        values = np.asarray(answer)
    except ValueError:  # rows of different lengths
        values = np.asarray(None)
    if values.dtype.kind not in "fiub":
        raise UserError(
            f"{name} returned {reprlib.repr(answer)}, which is not an array of numbers. "
            "Return a row of class probabilities for each text, as predict_proba does."
        )
    if values.ndim not in (1, 2) or len(values) != len(texts) or not values.size:
        raise UserError(
            f"{name} returned shape {values.shape} for a list of {len(texts)} texts. "
            f"Return ({len(texts)}, classes) probabilities, or one per text for two classes."
        )
    if values.ndim == 1 and values.dtype.kind != "f" and not isinstance(answer, list | tuple):
        raise UserError(
            f"{name} returned labels, {reprlib.repr(values.tolist())}. "
            "Return probabilities: predict_proba, not predict."
        )
    values = values.reshape(len(texts), -1).astype(np.float64)

    def require(sound: np.ndarray | np.bool_, fault: str, cure: str) -> None:
        if not sound.all():
            row = int(sound.argmin())
            shown = f"{reprlib.repr(values[row].tolist())} for the text {texts[row][:60]!r}"
            raise UserError(f"{name} returned {fault}: {shown}.\n{cure}")

    require(np.isfinite(values).all(1), "NaN or infinity", "Return probabilities for every text.")
    require(
        ((values >= -1e-6) & (values <= 1 + 1e-6)).all(1),
        "numbers outside 0 to 1",
        "Return probabilities, not labels or logits: apply softmax, or sigmoid to a single score.",
    )
    if values.shape[1] == 1:
        return np.hstack([1 - values, values])
    require(
        abs(values.sum(1) - 1) <= SUM_TOLERANCE,
        "probabilities that do not add up to 1",
        "Multi-label models are not supported. To test one label, return its column alone.",
    )
    return values
