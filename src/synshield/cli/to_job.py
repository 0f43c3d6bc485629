"""From a composed config to a frozen job."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from omegaconf import DictConfig

from synshield.cli.config import chosen_axes, key_owners, plain, typed_keys
from synshield.cli.inherited import with_inherited
from synshield.errors import UserError
from synshield.jobs.job import Job
from synshield.models.checkpoint import checkpoint_origin
from synshield.presets import annotations, target_class
from synshield.records.roles import Role, role_of
from synshield.training.origin import carried_synonyms
from synshield.validation import Count, Positive, Seed, Share, Whole, checked_value

log = logging.getLogger(__name__)

SECTIONS = ("synonyms", "embeddings", "optimizer", "trainer")
# The keys that no class takes, or none before long work is done.
TYPES: dict[str, Any] = {
    "synonyms.path": str | None,
    "embeddings.path": str | None,
    "checkpoint": str | None,
    "transfer": str | None,
    "store": str,
    "split": Literal["test", "validation", "train"],
    "seed": Seed,
    "sample_seed": Whole,
    "samples": Count | Literal["all"],
    "shards": Count | None,
    "max_queries": Count | None,
    "max_seconds": Positive | None,
    "fail_under": Share | None,
    "random_words": Share | None,
    "trainer.max_epochs": Count,
    "certify": bool | Literal["first"],
    "reuse": bool,
}


def job_of(
    command: str,
    config: DictConfig,
    choices: dict[str, Any],
    overrides: Sequence[str],
    folder: Path,
    sweep_folder: Path | None = None,
    worker: int = 0,
) -> Job:
    """Check the settings, add those that a checkpoint brings, and drop those that go unused.

    Args:
        choices: the config chosen from each group.
    """
    settings, typed = plain(config), typed_keys(overrides)
    _check_types(settings)
    checkpoint, victim = settings.get("checkpoint"), choices.get("victim")
    if checkpoint or victim:
        _check_finished_model(command, settings, choices, typed)
    origin: dict[str, Any] = {}
    if checkpoint:
        origin = checkpoint_origin(str(checkpoint))
        settings, choices = with_inherited(origin, settings, choices, typed)
    if (checkpoint or victim) and command != "fetch":
        # Or it would be measured on the demo's texts, which are the default.
        chosen_texts = "dataset" in typed or choices["dataset"] != "demo" or choices["experiment"]
        if not (chosen_texts or settings["transfer"] or "dataset" in origin.get("settings", {})):
            given = f"victim={victim}" if victim else "This checkpoint"
            raise UserError(f"{given} needs texts to attack. Add dataset=file dataset.test=PATH.")
    trains = () if checkpoint or victim else ("model", "defense")
    for group in ("attack", "victim", *trains, "dataset", "threat"):
        if group in settings:
            chosen = f"{group}={choices.get(group)}"
            settings[group] = _used_keys(group, chosen, settings[group], typed, bool(sweep_folder))
    return Job(
        command,
        settings,
        chosen_axes(choices, settings),
        folder,
        typed,
        uses_wandb=choices.get("logger") == "wandb",
        sweep_folder=sweep_folder,
        worker=worker,
        default_synonyms=carried_synonyms(origin),
    )


def _check_types(settings: dict[str, Any]) -> None:
    for name in SECTIONS:
        if not isinstance(value := settings[name], dict):
            example = next(key for key in key_owners() if key.startswith(f"{name}."))
            raise UserError(f"{name}={value}: {name} is a section. Set a key, like {example}.")
    for key, annotation in TYPES.items():
        section, _, name = key.rpartition(".")
        if name in (node := settings[section] if section else settings):
            checked_value(key, node[name], annotation)


def _check_finished_model(
    command: str, settings: dict[str, Any], choices: dict[str, Any], typed: Sequence[str]
) -> None:
    """Refuse keys that do not go with a checkpoint or a victim."""
    checkpoint, victim = settings["checkpoint"], choices.get("victim")
    given = f"victim={victim}" if victim else "checkpoint"
    if checkpoint and victim:
        raise UserError(f"{given} and checkpoint both name the model to attack. Give only one.")
    # The trainer's keys also choose an attack's devices.
    clashes = [k for k in typed if role_of(k) is Role.TRAINING and not k.startswith("trainer")]
    if checkpoint and clashes == ["model"]:  # imports a model class of the user's own
        target_class(settings["model"])
    elif clashes and command != "fetch":
        raise UserError(f"{clashes[0]} is for training, and {given} is trained. Leave one out.")


def _used_keys(
    group: str, chosen: str, node: dict[str, Any], typed: Sequence[str], in_sweep: bool
) -> dict[str, Any]:
    """Return a group's settings, checked, less the keys that its choice does not take.

    The root config declares some keys for every choice, as null, so that one sweep can set them.
    """
    taken = annotations(target_class(node)) | {"_target_": None}
    for name, value in node.items():
        key = f"{group}.{name}"
        if name in taken and (value is not None or key in typed):
            checked_value(key, value, taken[name])
        elif value is not None and in_sweep:
            log.warning("%s does not use %s, so it makes no difference to this job.", chosen, key)
        elif value is not None:
            users = " or ".join(key_owners().get(key, [])) or f"another {group}"
            raise UserError(f"{chosen} does not use {key}. Leave the key out, or choose {users}.")
    return {name: value for name, value in node.items() if name in taken}
