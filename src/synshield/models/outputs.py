"""Names for the outputs of a model trained elsewhere."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from synshield.data.classes import class_key
from synshield.errors import UserError

# The data's label for each output: in the outputs' order, or by the model's own name for each.
ClassNames = Iterable[object] | Mapping[Any, object]
VICTIM_CLASSES = "classes (victim.classes in a command)"


def head_names(config: Any) -> list[str]:
    """Return a transformer's own class names. A single (sigmoid) output stands for two."""
    return both_sides([str(config.id2label[number]) for number in sorted(config.id2label)])


def both_sides(names: list[str]) -> list[str]:
    return [f"not {names[0]}", *names] if len(names) == 1 else names


def output_names(
    given: ClassNames | None, own: Sequence[str], key: str = VICTIM_CLASSES
) -> list[str]:
    """Return a class name per output: the user's, given under `key`, or else the model's own."""
    if given is None:
        return list(own)
    if isinstance(given, Mapping):
        renamed = {class_key(name): label for name, label in given.items()}
        if renamed.keys() != set(map(class_key, own)):
            raise UserError(
                f"{key} renames {list(given)}, and the model's classes are {list(own)}. "
                "Give the data's label for each of those."
            )
        given = [renamed[class_key(name)] for name in own]
    if isinstance(given, str | Set) or not isinstance(given, Iterable):
        raise UserError(
            f"{key} is {given!r}, not a list. Give the data's label for each of the model's "
            "outputs, in order, such as ['neg','pos']."
        )
    names = [str(name) for name in given]
    if len(set(names)) < max(2, len(names)):
        raise UserError(
            f"{key} is {names}, and needs two names or more, all different. For a single "
            "(sigmoid) output, name the class of low scores and then the class of high scores."
        )
    if own and len(names) != len(own):
        raise UserError(
            f"{key} has {len(names)} names, and the model has {len(own)} classes, {list(own)}. "
            "Give one name for each, in that order."
        )
    return names


def order_warnings(
    names: Sequence[str], own: Sequence[str], key: str = VICTIM_CLASSES
) -> list[str]:
    """Warn if the user gave an output the name that the model has for another."""
    own_keys = [class_key(name) for name in own]
    pairs = zip(map(class_key, names), own_keys, strict=False)
    if not any(given != proper and given in own_keys for given, proper in pairs):
        return []
    return [
        f"{key} is {list(names)}, which reorders the model's own names, {list(own)}. Leave it out "
        "unless the model's names are wrong: classes are matched to the data by name."
    ]
