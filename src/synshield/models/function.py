"""Any Python function from texts to class probabilities, as a victim."""

import pkgutil
import reprlib
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from synshield.errors import UserError
from synshield.models.answers import in_output_order, read_answer
from synshield.models.estimators import SCORING_METHODS, EstimatorScores, is_estimator
from synshield.models.outputs import ClassNames, both_sides, order_warnings, output_names
from synshield.models.precision import callers_dtype
from synshield.models.strings import StringClassifier
from synshield.validation import Count, checked

SMALLEST_PROBABILITY = 1e-300  # stands in for 0, whose logarithm no search could compare
EXAMPLE_TEXTS = ["This is a text.", "Here is another one.", "And a third."]


@checked("victim")
class FunctionClassifier(StringClassifier):
    """A function from a list of texts to a row of class probabilities for each.

    Scores that come with names, as in a DataFrame, dicts or a pipeline's lists, are read by name.
    One unnamed number per text is the probability of the second of two classes.

    Args:
        target: the function, an object with `predict_proba`, a scikit-learn classifier, or
            `module:name` of one of these.
        classes: the data's label for each output, in order or by the function's name for it.
            None takes the target's `classes_`, or the names in its answers. Without those, the
            outputs get names that match no data, so no order is ever guessed.
        batch_size: the most texts in one call.
        max_words: how many leading words of a text the function reads; None is all.
    """

    tokens_per_search = 4_096

    def __init__(
        self,
        target: str | Callable[[list[str]], Any] | Any,
        classes: ClassNames | None = None,
        *,
        batch_size: Count = 256,
        max_words: Count | None = None,
    ) -> None:
        function, name, own = _function_of(target)
        if not own and (classes is None or isinstance(classes, Mapping)):
            named, values = read_answer(function(list(EXAMPLE_TEXTS)), EXAMPLE_TEXTS, name)
            own = both_sides(named) or [f"output_{n}" for n in range(max(2, values.shape[1]))]
        super().__init__(output_names(classes, own))
        self.name, self.batch_size, self.max_words = name, batch_size, max_words
        # Wrapped, or a torch module would become ours, and follow our device and training mode.
        self._function = partial(function)
        self._own_classes = own or self.classes
        self._answered, self._only_hard = False, True
        self.eval()

    def word_limits(self, texts: Sequence[str]) -> int:
        return self.max_words or max(map(len, texts), default=0)

    def classify(self, texts: Sequence[str]) -> Tensor:
        logits = np.empty((len(texts), len(self.classes)), dtype=np.float32)
        for start in range(0, len(texts), self.batch_size):
            part = texts[start : start + self.batch_size]
            with callers_dtype():
                answer = self._function(list(part))
            names, values = read_answer(answer, part, self.name)
            found = in_output_order(names, values, self._own_classes, self.name)
            self._answered = True
            self._only_hard = self._only_hard and bool(np.isin(values, (0, 1)).all())
            # Relative to the best class, so that float32 cannot round a narrow lead to a tie.
            shares = found / found.max(1, keepdims=True)
            logits[start : start + len(part)] = np.log(shares.clip(min=SMALLEST_PROBABILITY))
        return torch.from_numpy(logits).to(self.device)

    def findings(self) -> list[str]:
        found = order_warnings(self.classes, self._own_classes)
        if self._answered and self._only_hard:
            found.append(
                f"{self.name} gives only 0 and 1, so a search cannot tell which swaps help, and "
                "accuracy under attack may be too high. Return graded probabilities if you can."
            )
        return found


def _function_of(target: Any) -> tuple[Callable[[list[str]], Any], str, list[str]]:
    """Return what to call, its name for messages, and its own class names if it has them."""
    found = _imported(target) if isinstance(target, str) or target is None else target
    name = f"victim.target={target}" if isinstance(target, str) else None
    if getattr(found, "__name__", None) in SCORING_METHODS and is_estimator(
        owner := getattr(found, "__self__", None)
    ):
        found = owner
    if is_estimator(found):
        name = name or f"The estimator ({type(found).__name__})"
        scores = EstimatorScores(found, name, EXAMPLE_TEXTS)
        return scores, name, scores.classes
    function = getattr(found, "predict_proba", found)
    if not callable(function) or isinstance(found, type):
        raise UserError(
            f"{name or 'The victim'} is {reprlib.repr(found)}, which gives no probabilities. Give "
            "a function of a list of texts, or a fitted model with predict_proba."
        )
    own = getattr(getattr(function, "__self__", found), "classes_", ())
    return function, name or "The function", [str(label) for label in own]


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
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    try:
        found = pkgutil.resolve_name(f"{module}:")
    except ModuleNotFoundError as error:
        raise UserError(
            f"victim.target={target} cannot be imported: {error}. "
            "Run from the folder that holds that module, or install it."
        ) from error
    finally:
        sys.path.remove(folder)
    try:
        return pkgutil.resolve_name(f"{module}:{name}")
    except AttributeError as error:
        raise UserError(
            f"victim.target={target}: {found!r} has no {name}. Check the name."
        ) from error
