"""What the functions share: settings to and from objects, and whether to show progress."""

import sys
from collections.abc import Mapping, Sequence, Set
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from synshield.errors import UserError
from synshield.presets import annotations, parameters
from synshield.threat.filter_types import FILTER_TYPES
from synshield.threat.pretrained import FilterModel
from synshield.validation import checked_value

_FILTER_NAMES = {path: name for name, path in FILTER_TYPES.items()}


def checked_keys(name: str, changes: Mapping[str, Any] | None, taker: Any) -> dict[str, Any]:
    """Return the argument `name` as a dict, if the class `taker` takes its keys and values."""
    if changes is None:
        return {}
    if not isinstance(changes, Mapping):
        raise UserError(f"{name} is {changes!r:.80}. Pass a dict of key to value.")
    known = parameters(taker) - {"synonyms", "classes"}
    if unknown := sorted(changes.keys() - known):
        raise UserError(f"{name} has no {unknown[0]!r}. It takes {sorted(known)}.")
    section, taken = name.removesuffix("_settings"), annotations(taker)
    if section == "trainer":  # training checks these, as it takes more than Lightning does
        return dict(changes)
    return {k: checked_value(f"{section}.{k}", value, taken[k]) for k, value in changes.items()}


def as_node(value: Any, depth: int = 8) -> Any:
    """Describe a value in plain ones, as a config would: an object by its class and settings."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | Path):
        return str(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, FilterModel):
        return value.name
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    if not depth:  # objects may hold each other
        return None
    if isinstance(value, Mapping):
        return {str(key): as_node(item, depth - 1) for key, item in value.items()}
    if isinstance(value, Sequence | Set):
        items = sorted(value, key=str) if isinstance(value, Set) else value
        return [as_node(item, depth - 1) for item in items]
    keys = sorted(key for key in parameters(type(value)) if hasattr(value, key))
    path = f"{type(value).__module__}:{type(value).__qualname__}"
    kind = {"type": _FILTER_NAMES[path]} if path in _FILTER_NAMES else {"_target_": type(value)}
    return as_node(kind | {key: getattr(value, key) for key in keys}, depth)


def shows_progress(progress: bool | None) -> bool:
    """None means in a terminal or a notebook, and not in a log or a test."""
    if progress is not None:
        return progress
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
