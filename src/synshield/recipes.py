"""Tuned training settings, chosen by the classes that a job names and never by file names."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from omegaconf import OmegaConf

from synshield.errors import UserError
from synshield.presets import CONFIG_DIR, is_open, merged, parameters, target_class, with_defaults

SECTIONS = ("model", "defense", "optimizer", "trainer")


def recipe_values(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return, by section, the value of each key that a job's unresolved settings leave open."""
    recipe: dict[str, Any] = {}
    for candidate in _recipes():
        if all(_fits(settings.get(group), wanted) for group, wanted in candidate["when"].items()):
            recipe = merged(recipe, deepcopy(candidate))
    values = {}
    for section in SECTIONS:
        if isinstance(node := settings.get(section), Mapping):
            tuned = recipe.get(section, {})
            marked = with_defaults({key: value for key, value in node.items() if is_open(value)})
            unnamed = _settable(node) - node.keys() if tuned else set()
            values[section] = marked | {k: v for k, v in tuned.items() if k in {*marked, *unnamed}}
    return values


@cache
def _recipes() -> Any:
    return OmegaConf.to_container(OmegaConf.load(CONFIG_DIR / "recipes.yaml"))


def _fits(node: Any, wanted: Mapping[str, Any]) -> bool:
    names = wanted["_target_"] if isinstance(wanted["_target_"], list) else [wanted["_target_"]]
    parents = tuple(target_class({"_target_": name}) for name in names)
    return issubclass(_class_of(node), parents) and all(
        node.get(key) == value for key, value in wanted.items() if key != "_target_"
    )


def _class_of(node: Any) -> type:
    """Return `object` for a node without a class. Whoever builds it says what is wrong."""
    try:
        target = target_class(node) if isinstance(node, Mapping) else object
    except UserError:
        return object
    return target if isinstance(target, type) else object


def _settable(node: Mapping[str, Any]) -> set[str]:
    """A constructor of the user's own may fix or pass on any key, so it gets none unasked."""
    constructor = _class_of(node).__init__  # type: ignore[misc]
    built_in = getattr(constructor, "__module__", "").startswith("synshield.")
    return parameters(_class_of(node)) if built_in else set()
