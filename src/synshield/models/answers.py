"""Reading what a user's function returns as class probabilities."""

import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from torch import Tensor

from synshield.data.classes import class_key
from synshield.errors import UserError
from synshield.models.outputs import VICTIM_CLASSES

SUM_TOLERANCE = 0.05  # services round their probabilities
RANGE_TOLERANCE = 1e-3  # fastText adds 0.00001 to each, and float16 has steps of 0.001 at 1


def read_answer(answer: Any, texts: Sequence[str], source: str) -> tuple[list[str], np.ndarray]:
    """Return the names of an answer's columns, if it has any, and its (texts, columns) numbers.

    Args:
        source: what to call the function in an error.
    """
    names, rows = _without_names(answer, source)
    if isinstance(rows, Tensor):
        rows = (rows.double() if rows.is_floating_point() else rows).numpy(force=True)
    try:
        values = np.asarray(rows)
    except ValueError:  # rows of different lengths
        values = np.asarray(None)
    if values.dtype.kind not in "fiub":
        raise UserError(
            f"{source} returned {reprlib.repr(answer)}, which is not an array of numbers. "
            "Return a row of class probabilities for each text, as predict_proba does."
        )
    if values.ndim not in (1, 2) or len(values) != len(texts) or not values.size:
        raise UserError(
            f"{source} returned shape {values.shape} for a list of {len(texts)} texts. "
            f"Return ({len(texts)}, classes) probabilities, or one per text for two classes."
        )
    if values.ndim == 1 and values.dtype.kind != "f" and not isinstance(answer, list | tuple):
        raise UserError(
            f"{source} returned labels, {reprlib.repr(values.tolist())}. "
            "Return probabilities: predict_proba, not predict."
        )
    values = values.reshape(len(texts), -1).astype(np.float64)

    def require(sound: np.ndarray | np.bool_, fault: str, cure: str) -> None:
        if not sound.all():
            row = int(sound.argmin())
            shown = f"{reprlib.repr(values[row].tolist())} for the text {texts[row][:60]!r}"
            raise UserError(f"{source} returned {fault}: {shown}.\n{cure}")

    require(np.isfinite(values).all(1), "NaN or infinity", "Return probabilities for every text.")
    require(
        (abs(values - 0.5) <= 0.5 + RANGE_TOLERANCE).all(1),
        "numbers outside 0 to 1",
        "Return probabilities, not labels or logits: apply softmax, or sigmoid to a single score.",
    )
    if values.shape[1] > 1:
        require(
            abs(values.sum(1) - 1) <= SUM_TOLERANCE,
            "probabilities that do not add up to 1",
            "Multi-label models are not supported. To test one label, return its column alone.",
        )
    return names, values.clip(0, 1)


def in_output_order(
    names: Sequence[str], values: np.ndarray, outputs: Sequence[str], source: str
) -> np.ndarray:
    """Return a column for each of `outputs`: by name if the answer has names, or else in order."""
    keys, wanted = [class_key(name) for name in names], [class_key(name) for name in outputs]
    if values.shape[1] == 1:  # the probability of the class that it names, or else of the second
        values = np.hstack([1 - values, values])
        keys = [*(key for key in wanted if key not in keys), *keys] if keys else []
    # Numbers that name no class are positions.
    if not keys or (list(names) == list(map(str, range(len(keys)))) and not {*keys} & {*wanted}):
        if values.shape[1] != len(outputs):
            raise UserError(
                f"{source} gives probabilities for {values.shape[1]} classes, and there are "
                f"{len(outputs)} names, {list(outputs)}. Set {VICTIM_CLASSES} to one name for "
                "each, in order."
            )
        return values
    if sorted(keys) != sorted(wanted) or len(keys) != values.shape[1]:
        raise UserError(
            f"{source} returned scores named {list(names)}, and its classes are {list(outputs)}. "
            f"Named scores are read by name, so return one for each class, or let {VICTIM_CLASSES} "
            f"map every name to the data's label: {{{names[0]!r}: ..., ...}}."
        )
    return values[:, [keys.index(key) for key in wanted]]


def _without_names(answer: Any, source: str) -> tuple[list[str], Any]:
    """Split a table, or rows that name their scores, into names and rows of plain numbers."""
    if hasattr(answer, "columns"):  # a DataFrame
        names = list(answer.columns)
        # pandas numbers the columns that were given no names, and the data's labels may be numbers.
        numbered = type(answer.columns).__name__ == "RangeIndex" or len(names) == 1
        if numbered and names == list(range(len(names))):
            names = []
        return [str(name) for name in names], np.asarray(answer).tolist()
    if isinstance(answer, Mapping):  # of columns, or else not an answer
        with suppress(ValueError, TypeError):
            return [str(name) for name in answer], list(zip(*answer.values(), strict=True))
    if not isinstance(answer, list | tuple) or not answer or not _named_scores(answer[0]):
        return [], answer
    rows = [_named_scores(row) for row in answer]
    if rows[0].keys() == {"label", "score"} or any(row.keys() != rows[0].keys() for row in rows):
        raise UserError(
            f"{source} returned {reprlib.repr(answer)}, which lacks some classes' scores. Return "
            "every class's probability for each text: for a pipeline, pipe(texts, top_k=None)."
        )
    names = sorted(rows[0])  # a pipeline lists each text's best first
    return names, [[row[name] for name in names] for row in rows]


def _named_scores(row: Any) -> dict[str, Any]:
    """Read a dict or Series of scores, or a pipeline's list of labels and scores."""
    if hasattr(row, "keys"):
        return {str(name): score for name, score in row.items()}
    if isinstance(row, list | tuple) and all(
        isinstance(entry, Mapping) and {"label", "score"} <= entry.keys() for entry in row
    ):
        return {str(entry["label"]): entry["score"] for entry in row}
    return {}
