"""What a trained model records of the run that made it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synshield.data.demo import demo_synonyms
from synshield.data.source import DataSource
from synshield.defenses.defense import Defense
from synshield.records.roles import Role, role_of
from synshield.threat.model import SynonymSource
from synshield.user_files import checked_digest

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


def training_inputs(
    settings: Mapping[str, Any],
    model_class: Any,
    source: DataSource,
    defense: Defense,
    vectors: Path | None,
) -> tuple[Any, ...]:
    """Return all but the seed and the code that decides the weights. The defense is prepared."""
    trainer = settings["trainer"].items()
    return (
        source.fingerprint("train"),
        settings["model"],
        model_class.pretrained_fingerprint(settings["model"]),
        settings["defense"],
        defense.fingerprint(),
        vectors and checked_digest(vectors, "embeddings.path"),
        settings["optimizer"],
        {key: value for key, value in trainer if role_of(f"trainer.{key}") is Role.TRAINING},
    )


def carried_synonyms(origin: Mapping[str, Any]) -> SynonymSource | None:
    """Return the table that a model was trained with, where its settings name no file."""
    from_demo = origin.get("choices", {}).get("dataset") == "demo"
    return origin.get("synonyms", demo_synonyms() if from_demo else None)
