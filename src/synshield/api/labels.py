"""A Python caller's texts and labels, as examples."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from synshield.data.classes import class_key, class_name, in_class_order, match_classes
from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.text.inputs import checked_texts, listed


def paired(texts: Any, labels: Any) -> tuple[list[str], list[Any] | None]:
    """Return both as lists, once it is clear that they pair up by position."""
    rows = checked_texts(texts)
    if not rows:
        raise UserError("There are no texts. Give at least one.")
    if labels is None:
        return rows, None
    values = listed(labels, "labels")
    if len(values) != len(rows):
        raise UserError(f"There are {len(rows)} texts and {len(values)} labels. Give one each.")
    indexes = [getattr(column, "index", None) for column in (texts, labels)]
    if all(hasattr(index, "equals") for index in indexes) and not texts.index.equals(labels.index):
        raise UserError(
            "texts and labels have different indexes. Pass labels.loc[texts.index] to pair them "
            "by index, or labels.to_numpy() to pair them by position."
        )
    return rows, values


def examples_from(texts: Any, labels: Any, classes: Sequence[str] | None) -> Examples:
    """Number the labels by `classes`, or else by the classes that they name."""
    rows, values = paired(texts, labels)
    places = list(range(len(rows)))
    if values is None:
        return Examples(rows, None, places, [])
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    # A `datasets` column of ClassLabel holds numbers, and knows their names.
    names = getattr(getattr(labels, "features", None), "names", None)
    if all(isinstance(value, list | tuple) and len(value) > 1 for value in values):
        classes = classes or [str(place) for place in range(len(values[0]))]
        numbers = [_one_hot(row, value, len(classes)) for row, value in enumerate(values)]
        return Examples(rows, numbers, places, list(classes))
    values = [_single(row, value, classes or ()) for row, value in enumerate(values)]
    if names and {*map(class_key, names)} <= {*map(class_key, classes or names)}:
        values, classes = [names[place] for place in _positions(values, names)], classes or names
    classes = list(classes or _classes_named(values))
    return Examples(rows, _numbered(values, classes), places, classes)


def _one_hot(row: int, value: Sequence[Any], width: int) -> int:
    if len(value) != width or (value.count(1), value.count(0)) != (1, width - 1):
        raise UserError(
            f"labels[{row}] is {value!r:.80}, which is not one-hot over {width} classes. Give each "
            "text one class: its name, or its position, as labels.argmax(1) does."
        )
    return value.index(1)


def _single(row: int, value: Any, classes: Sequence[str]) -> str | int:
    if isinstance(value, list | tuple) and len(value) == 1:
        return _single(row, value[0], classes)
    if isinstance(value, str) and value.strip():
        return value
    if isinstance(value, Real):
        if float(value).is_integer():
            return value if isinstance(value, int) else int(float(value))
        if str(value) in classes:
            return str(value)
    elif not isinstance(value, str | bytes | list | tuple | dict | set) and not _missing(value):
        return str(value)
    cure = "Drop that row or fill it" if _missing(value) else "Give a class name or a whole number"
    raise UserError(f"labels[{row}] is {value!r:.80}, which is not a class. {cure}.")


def _missing(value: Any) -> bool:
    return value == "" if isinstance(value, str) else str(value) in ("None", "nan", "<NA>", "NaT")


def _classes_named(values: list[str | int]) -> list[str]:
    spellings = {class_key(value): class_name(value) for value in reversed(values)}
    return in_class_order(spellings.values())


def _numbered(values: list[str | int], classes: list[str]) -> list[int]:
    if not any(class_key(name) in ("true", "false") for name in classes):
        values = [int(value) if isinstance(value, bool) else value for value in values]
    # Where the classes are themselves numbers, a number is a name and not a position.
    named_by_number = any(name.lstrip("-").isdigit() for name in classes)
    if not named_by_number and all(type(value) is int for value in values):
        return _positions(values, classes)
    distinct = list(dict.fromkeys(map(str, values)))
    try:
        outputs = dict(zip(distinct, match_classes(classes, distinct), strict=True))
    except UserError as error:
        raise UserError(
            f"The labels {distinct[:20]} do not match the model's classes, {classes[:20]}. Give "
            "those names or their positions, or name the model's outputs with classes=[...]."
        ) from error
    return [outputs[str(value)] for value in values]


def _positions(values: list[Any], classes: Sequence[str]) -> list[int]:
    if outside := [value for value in values if value not in range(len(classes))]:
        raise UserError(
            f"The label {outside[0]} is not a position among the {len(classes)} classes. "
            f"Count from 0, or give names from {list(classes)}."
        )
    return values
