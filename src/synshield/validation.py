"""Settings are checked against the annotations of the code that takes them, by pydantic."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cache, wraps
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, InstanceOf, TypeAdapter, ValidationError

from synshield.errors import UserError

Taker = TypeVar("Taker", bound=Callable[..., Any])


class Wanted(str):
    """Ends an `Annotated` type that is to be enforced, with the words that follow "must be"."""


Count = Annotated[int, Field(ge=1), Wanted("a whole number of 1 or more")]
Whole = Annotated[int, Field(ge=0), Wanted("a whole number of 0 or more")]
Seed = Annotated[int, Field(ge=0, lt=2**63), Wanted("a whole number from 0 to 2**63 - 1")]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), Wanted("a number of 0 or more")]
Positive = Annotated[float, Field(gt=0), Wanted("a number above 0")]
Share = Annotated[float, Field(ge=0, le=1), Wanted("a number from 0 to 1, such as 0.8")]

# For each bare annotation: the type that a value is held to, and its name in a message.
_KINDS: dict[Any, tuple[Any, str]] = {
    NoneType: (None, "null (None)"),
    bool: (bool, "true or false"),
    int: (int, "a whole number"),
    float: (float, "a number"),
    str: (str | float | bool | InstanceOf[PathLike], "a name"),  # Hydra reads 2024 as a number
    **dict.fromkeys((dict, Mapping), (InstanceOf[Mapping], "a section of keys")),
}


def checked(section: str = "") -> Callable[[Taker], Taker]:
    """Check a function's or a constructor's arguments, and name them `section.NAME` in errors."""

    def decorate(taker: Any) -> Any:
        if isinstance(taker, type):
            taker.__init__ = decorate(taker.__init__)  # type: ignore[misc]
            return taker
        names = inspect.signature(taker).parameters
        hints = get_type_hints(taker, include_extras=True)
        rules = {name: rule for name in names if (rule := _rule(hints.get(name)))}

        def valid(name: str, value: Any) -> Any:
            if name not in rules or value is names[name].default:
                return value
            return _held_to(rules[name], f"{section}.{name}".lstrip("."), value)

        @wraps(taker)
        def checking(*positional: Any, **named: Any) -> Any:
            positional = (*map(valid, names, positional), *positional[len(names) :])
            return taker(*positional, **{key: valid(key, value) for key, value in named.items()})

        return checking

    return decorate


def checked_value(key: str, value: Any, annotation: Any) -> Any:
    """Return a value that fits, in plain types. Annotations that no config can spell pass."""
    return _held_to(rule, key, value) if (rule := _rule(annotation)) else value


def _held_to(rule: tuple[Any, str], key: str, value: Any) -> Any:
    given, value = value, _plain(value)
    try:
        _adapter(rule[0]).validate_python(value)  # it would return 1.0 for 1, another store key
    except ValidationError:
        is_word = isinstance(value, str) and value[:1].isalpha()
        shown = "null" if value is None else value if is_word else repr(value)
        raise UserError(f"{key}={shown:.80} must be {rule[1]}.") from None
    return given if isinstance(given, Set) else value  # as a list, it would seem to have an order


def _rule(annotation: Any) -> tuple[Any, str] | None:
    """Return the type to enforce and its wording, or None if anything may pass."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        wanted = arguments[-1]
        return (annotation, wanted) if isinstance(wanted, Wanted) else _rule(arguments[0])
    if origin is Literal:
        return annotation, " or ".join(map(str, arguments))
    if origin in (Union, UnionType):
        if not all(options := [_rule(option) for option in arguments]):
            return None
        types, words = zip(*filter(None, options), strict=True)
        return Union[types], ", or ".join(words)  # noqa: UP007
    if origin in (list, tuple, Sequence, Iterable):
        item = _rule(arguments[0]) if arguments and origin is not tuple else None
        each = f", each {item[1]}" if item else ""
        return list[item[0] if item else Any], f"a list such as [a,b]{each}"  # type: ignore[misc]
    return _KINDS.get(origin) if isinstance(origin, type) else None


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(strict=True))


def _plain(value: Any) -> Any:
    """Turn NumPy's values into Python's, which a checkpoint can hold, and iterables into lists."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, (str, int, float, bytes, Mapping)) or not isinstance(value, Iterable):
        return value
    return [item if type(item) is str else _plain(item) for item in value]
