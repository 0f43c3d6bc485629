"""A Python caller's column of values, in whatever container holds it."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from synshield.errors import UserError


def listed(values: Any, name: str) -> list[Any]:
    """Return the rows of an ordered column, and refuse what would iterate over something else."""
    kind = type(values).__name__
    if isinstance(values, str):
        raise UserError(f"{name} is one string. Pass a list, such as [{name[:-1]}].")
    if isinstance(values, bytes | bytearray):
        raise UserError(f"{name} is {kind}. Decode it, and pass a list of strings.")
    if isinstance(values, Mapping):
        raise UserError(f"{name} is a {kind}. Pass one of its entries, or list({name}.values()).")
    if isinstance(values, Set):
        raise UserError(f"{name} is a {kind}, which has no order of rows. Pass a list.")
    for attribute in ("column_names", "columns"):
        if hasattr(type(values), attribute):
            raise UserError(
                f"{name} is a whole {kind}. Pass one column of it, as data[column], "
                f"from {list(getattr(values, attribute))[:20]}."
            )
    if not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise UserError(f"{name} is a single {kind}. Pass a list, an array or a column.")
    for method in ("tolist", "to_pylist"):  # these give Python's own strings and numbers
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values)


def checked_texts(texts: Iterable[str]) -> list[str]:
    rows = listed(texts, "texts")
    for index, text in enumerate(rows):
        if not isinstance(text, str):
            cure = "Decode it" if isinstance(text, bytes) else "Remove or fill it"
            if isinstance(text, list | tuple | dict):
                cure = "Pass a flat column, with one string for each row"
            raise UserError(f"texts[{index}] is {text!r:.80}, not a string. {cure}.")
    return rows
