"""What a trained model records of the run that made it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

GROUPS = ("dataset", "model", "defense", "threat")
SECTIONS = (*GROUPS, "synonyms", "embeddings", "optimizer", "trainer")


def described(
    settings: Mapping[str, Any], choices: Mapping[str, str | None], key: str | None = None
) -> dict[str, Any]:
    """Return a model's `origin`, with paths that hold from any working folder."""
    kept = {section: dict(settings[section]) for section in SECTIONS if section in settings}
    for node in kept.values():
        for name in node.keys() & {"path", "train", "test", "name"}:
            path = Path(str(node[name])).expanduser()
            is_path = name == "path" or path.is_file() or "/" in str(node[name])
            if node[name] and is_path and path.exists():
                node[name] = str(path.resolve())
    chosen = {group: choices[group] for group in GROUPS if group in choices}
    return {"key": key, "settings": kept | {"seed": settings["seed"]}, "choices": chosen}
