"""Check settings against the type annotations of the code that takes them."""

from collections.abc import Iterable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from synshield.errors import UserError

# For each annotation: the types that a config may give, and their name in a message.
KINDS: dict[Any, tuple[tuple[type, ...], str]] = {
    NoneType: ((NoneType,), "null"),
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    str: ((str, int, float, bool), "a name"),  # Hydra reads the name 2024 as a number
    **dict.fromkeys((list, tuple, Sequence, Iterable), ((list,), "a list such as [a,b]")),
    **dict.fromkeys((dict, Mapping), ((dict,), "a section of keys")),
}


def check_value(key: str, value: object, annotation: Any) -> None:
    """Refuse a value that plainly does not fit. Annotations that no config can spell pass."""
    is_union = get_origin(annotation) in (Union, UnionType)
    options = get_args(annotation) if is_union else (annotation,)
    wanted: list[str] = []
    for option in options:
        origin = get_origin(option) or option
        if origin is Literal:
            if value in get_args(option):
                return
            wanted += map(str, get_args(option))
        elif origin not in KINDS:
            return
        elif type(value) in KINDS[origin][0]:
            if isinstance(value, list) and origin is not tuple and get_args(option):
                for index, item in enumerate(value):
                    check_value(f"{key}[{index}]", item, get_args(option)[0])
            return
        else:
            wanted.append(KINDS[origin][1])
    raise UserError(f"{key}={'null' if value is None else value} must be {' or '.join(wanted)}.")
