"""Composed configs as plain values, and the keys that the built-in ones hold."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import yaml
from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, read_write

from synshield.presets import CONFIG_DIR
from synshield.recipes import recipe_values

# Hydra reads some values while it composes, before `tuned` can know the job's classes.
OmegaConf.register_new_resolver("recipe", lambda default: default, replace=True)


def tuned(config: DictConfig, runtime: Any = None) -> DictConfig:
    """Set the keys that a composed config leaves to the recipes. `runtime` is `hydra.runtime`."""
    from synshield.jobs.source_code import user_targets  # slow to import, and `--help` needs none

    written: Any = OmegaConf.to_container(config)
    own_code = any(user_targets(written | {"logger": None, "hydra": None}))
    if runtime and (own_code or written.get("victim")):
        # An installed command, unlike a script, looks in neither place by itself.
        given = [s.path for s in runtime.config_sources if s.provider == "command-line"]
        sys.path += [path for path in (*given, runtime.cwd) if path not in sys.path]
    with read_write(config):
        for section, values in recipe_values(written).items():
            for key, value in values.items():
                OmegaConf.update(config, f"{section}.{key}", value, force_add=True)
    return config


@contextmanager
def shown_as_used() -> Iterator[None]:
    """Make `--cfg job` show the recipes' values. Hydra has no hook after composition."""
    show = Hydra.show_cfg

    def show_tuned(hydra: Any, *positional: Any, **named: Any) -> None:
        sanitized = hydra.get_sanitized_cfg
        hydra.get_sanitized_cfg = lambda cfg, kind: sanitized(tuned(cfg, cfg.hydra.runtime), kind)
        show(hydra, *positional, **named)

    Hydra.show_cfg = show_tuned  # type: ignore[assignment]
    try:
        yield
    finally:
        Hydra.show_cfg = show  # type: ignore[method-assign]


def plain(node: DictConfig) -> dict[str, Any]:
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)  # type: ignore[return-value]


def key_owners() -> dict[str, list[str]]:
    """Return each built-in key, with the choices that bring it, such as `model=cnn`."""
    owners: dict[str, list[str]] = {}
    for path in sorted(CONFIG_DIR.glob("*.yaml")):
        owners |= {key: [] for key in _keys(yaml.safe_load(path.read_bytes()), "")}
    for path in sorted(CONFIG_DIR.glob("*/*.yaml")):
        group, text = path.parent.name, path.read_text(encoding="utf-8")
        owners[group] = []
        for key in () if "@package" in text else _keys(yaml.safe_load(text), f"{group}."):
            owners.setdefault(key, []).append(f"{group}={path.stem}")
    return owners


def _keys(node: Any, prefix: str) -> Iterator[str]:
    for name, value in node.items() if isinstance(node, dict) else ():
        if name not in ("defaults", "hydra", "_target_"):
            yield f"{prefix}{name}"
            yield from _keys(value, f"{prefix}{name}.")


def typed_overrides() -> list[str]:
    """Return the running job's overrides as typed. Iterating over them would resolve `${...}`."""
    return OmegaConf.to_container(HydraConfig.get().overrides.task)  # type: ignore[return-value]


def typed_keys(overrides: Iterable[str]) -> tuple[str, ...]:
    return tuple(override.partition("=")[0].lstrip("+") for override in overrides)


def chosen_axes(choices: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, str | None]:
    """Return a job's axes, as far as they are known before it has a model."""
    trains = not (settings.get("checkpoint") or settings.get("victim"))
    axes = {group: choices.get(group) for group in ("dataset", "threat", "attack")}
    return axes | {group: choices.get(group) if trains else None for group in ("model", "defense")}
