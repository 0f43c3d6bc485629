"""Composed configs as plain values, and the keys that the built-in ones hold."""

from collections.abc import Iterator
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf

from synshield.presets import CONFIG_DIR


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
