"""Named configs from `conf/`, and objects from config nodes. `_target_` is the only registry."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Self, get_type_hints

from omegaconf import OmegaConf

from synshield.errors import UserError
from synshield.threat.filter_types import migrate_threat

_PACKAGED = Path(__file__).parent / "conf"
CONFIG_DIR = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "conf"
_DIRECTIVES = ("_target_", "_args_", "_partial_", "_recursive_", "_convert_")  # as in Hydra
_OPEN = re.compile(r"\$\{recipe:(.*)\}")


class RecordsArguments:
    """Remembers what its constructor was given, so that a recipe can fill in the rest."""

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        instance = super().__new__(cls)
        vars(instance)["_arguments"] = positional, named
        return instance


def given_arguments(instance: RecordsArguments) -> dict[str, Any]:
    positional, named = instance._arguments
    names = inspect.signature(instance.__init__).parameters  # type: ignore[misc]
    return dict(zip(names, positional, strict=False)) | named


def choices_of(group: str) -> list[str]:
    return sorted(path.stem for path in (CONFIG_DIR / group).glob("*.yaml"))


def preset(group: str, name: str) -> dict[str, Any]:
    """Return a copy of the built-in config `group=name`, without composing a whole job."""
    return with_defaults(as_written(group, name))


def as_written(group: str, name: str) -> dict[str, Any]:
    """Return a copy of a built-in config, with the keys that it leaves to a recipe still open."""
    if not isinstance(name, str):
        raise UserError(f"{group} is {name!r:.80}. Give a name, or an object of that kind.")
    return deepcopy(_file(group, name))


@cache
def _file(group: str, name: str) -> dict[str, Any]:
    if name not in choices_of(group):
        raise UserError(f"{group}={name} is unknown. Choose from {', '.join(choices_of(group))}.")
    return read_config(CONFIG_DIR / group / f"{name}.yaml")


def is_open(value: Any) -> bool:
    return isinstance(value, str) and bool(_OPEN.fullmatch(value))


def with_defaults(node: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each `${recipe:X}` by X."""
    marked = [f"{key}={_OPEN.split(value)[1]}" for key, value in node.items() if is_open(value)]
    defaults: Any = OmegaConf.to_container(OmegaConf.from_dotlist(marked)) if marked else {}
    return {**node, **defaults}


def read_config(path: Path) -> dict[str, Any]:
    """Return a config file's own keys, with its interpolations as written."""
    node: Any = OmegaConf.to_container(OmegaConf.load(path))
    node.pop("defaults", None)
    return node


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge as configs do: mappings key by key, at every depth, and anything else whole."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result


def build(node: Mapping[str, Any], **arguments: Any) -> Any:
    return factory(node)(**arguments)


def factory(node: Mapping[str, Any]) -> Callable[..., Any]:
    """Return the node's target with the node's settings filled in, and inner nodes built."""
    node = migrate_threat(node)  # users keep copies of threat files from format 1
    make = _built if node.get("_recursive_", True) else deepcopy
    settings = {key: make(value) for key, value in node.items() if key not in _DIRECTIVES}
    return partial(target_class(node), *make(node.get("_args_", [])), **settings)


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return [_built(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_target_" not in value:
        return {key: _built(item) for key, item in value.items()}
    make = factory(value)
    try:
        return make if value.get("_partial_") else make()
    except UserError:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(f"{value['_target_']} refuses its settings: {error}") from error


def target_class(node: Mapping[str, Any]) -> Any:
    if "_target_" not in node:
        raise UserError("A config file names no class. Add a line `_target_: module.Class` to it.")
    if callable(node["_target_"]):
        return node["_target_"]
    try:
        return _imported(str(node["_target_"]))
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"_target_: {node['_target_']} cannot be imported ({error}). "
            "Install its module, or put it in the working folder or the --config-dir folder."
        ) from error


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    # Split by hand first, or a module that fails to import is reported as a missing attribute.
    try:
        return pkgutil.resolve_name(f"{module}:{attribute}")
    except ModuleNotFoundError as error:
        if "." not in module or not f"{module}.".startswith(f"{error.name}."):
            raise
        return getattr(_imported(module), attribute)  # such as a class's method


def parameters(target: Any) -> set[str]:
    return set(annotations(target))


@lru_cache
def annotations(target: Any) -> dict[str, Any]:
    """Return the keywords that a class takes, its parents' included, with their annotations."""
    found: dict[str, Any] = {}
    owners = [c for c in getattr(target, "__mro__", ()) if "__init__" in vars(c)]
    for function in [owner.__init__ for owner in owners] or [target]:
        listed = inspect.signature(function).parameters.values()
        hints = {}
        with suppress(NameError):  # a type that is imported only for type checkers
            hints = get_type_hints(function, include_extras=True)
        named = [p.name for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        found = {name: hints.get(name) for name in named if name != "self"} | found
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in listed):
            break
    return found


def inherited(group: str, node: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's node for a config group, if it names no code but our own classes."""

    def harmless(key: object, value: Any) -> bool:
        if str(key).startswith("_"):
            return key == "_target_" and isinstance(value, str) and value in _targets(group)
        if isinstance(value, dict):
            return all(harmless(*item) for item in value.items())
        if isinstance(value, list | tuple):
            return all(harmless(*item) for item in enumerate(value))
        return not (isinstance(value, str) and "${" in value)  # OmegaConf would resolve it

    node = migrate_threat(node)
    if not harmless(group, node):
        raise UserError(
            f"The checkpoint's {group} settings name code that is not part of synshield, and a "
            f"checkpoint may run none. Give {group}= yourself."
        )
    return node


@cache
def _targets(group: str) -> set[str]:
    return {
        target
        for path in (CONFIG_DIR / group).glob("*.yaml")
        for target in re.findall(r"_target_: ([\w.]+)", path.read_text(encoding="utf-8"))
    }
