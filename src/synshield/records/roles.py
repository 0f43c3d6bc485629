"""What each config key decides. The store, the records and the report all ask here."""

import json
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

Value = str | int | float | bool
Settings = dict[str, Value]  # by dotted key; a null setting is left out


class Role(Enum):
    TRAINING = auto()  # how a model is trained
    SEED = auto()  # of training and of the random searches
    VICTIM = auto()  # names a finished model, in place of the training keys
    INPUT = auto()  # the data and the rules, which count by their content
    SAMPLE = auto()  # which texts are measured
    METHOD = auto()  # what is done to them
    CONDITION = auto()  # anything else that may change a figure, such as a limit
    OPERATION = auto()  # changes no figure


KEYS = {
    Role.TRAINING: ("model", "defense", "optimizer", "trainer", "embeddings"),
    Role.SEED: ("seed",),
    Role.VICTIM: ("checkpoint", "victim"),
    Role.INPUT: ("dataset", "threat", "synonyms"),
    Role.SAMPLE: ("split", "samples", "sample_seed", "transfer", "dataset.test"),
    Role.METHOD: ("attack", "certify", "random_words"),
    Role.CONDITION: ("max_queries", "max_seconds"),
    Role.OPERATION: (
        *("store", "logger", "fail_under", "reuse", "shards", "recipe"),
        *("trainer.enable_progress_bar", "trainer.enable_model_summary"),
        *("trainer.log_every_n_steps", "trainer.profiler"),
    ),
}
_ROLES = {key: role for role, keys in KEYS.items() for key in keys}


def role_of(key: str) -> Role:
    """Return a dotted key's role, which is its section's unless it has its own.

    A key that is listed nowhere is a condition, so a new one can set results apart, but never
    lets one stand for another.
    """
    while key and key not in _ROLES:
        key = key.rpartition(".")[0]
    return _ROLES.get(key, Role.CONDITION)


def with_role(settings: Mapping[str, Any], *roles: Role) -> dict[str, Any]:
    """Return the entries with one of these roles: dotted keys, or whole sections."""
    return {key: value for key, value in settings.items() if role_of(key) in roles}


def without_role(settings: Mapping[str, Any], *roles: Role) -> dict[str, Any]:
    return with_role(settings, *set(Role).difference(roles))


def flattened(node: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for key, value in node.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            flat[f"{prefix}{key}"] = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def deciding(settings: Mapping[str, Any]) -> Settings:
    """Return the settings that can change a figure, by dotted key."""
    return without_role(flattened(settings), Role.OPERATION)
