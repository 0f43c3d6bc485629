"""The settings that a checkpoint brings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from synshield.errors import UserError
from synshield.presets import inherited, preset
from synshield.records.roles import Role, with_role

Node = dict[str, Any]


def with_inherited(
    origin: Node, settings: Node, choices: Node, typed: Sequence[str]
) -> tuple[Node, Node]:
    """Return settings and choices with a checkpoint's data and threat, except where typed."""
    brought = with_role(origin.get("settings", {}), Role.INPUT)
    chosen = dict(origin.get("choices", {}))
    test = settings["dataset"].get("test") if "dataset.test" in typed else None
    # A dataset other than the default was chosen by the user, if only through an experiment.
    if "dataset" in typed or choices.get("dataset") != "demo":
        brought.pop("dataset", None)
    elif "dataset" in brought or test:  # a model trained from Python brings none
        needed = _data_needed(
            chosen.get("dataset"), brought.get("dataset"), test, settings["split"]
        )
        chosen["dataset"], brought["dataset"] = needed
    nodes = {group: inherited(group, node) for group, node in brought.items() if group not in typed}
    own, merged = OmegaConf.create(settings), OmegaConf.create(nodes)
    for key in typed:
        if key.partition(".")[0] in nodes:
            OmegaConf.update(merged, key, OmegaConf.select(own, key), force_add=True)
    for key in ("dataset.path", "dataset.train", "dataset.test", "synonyms.path"):
        path = Path(str(OmegaConf.select(merged, key)))
        if key not in typed and path.is_absolute() and not path.exists():
            other = ", or dataset.test=PATH to attack other texts" if "dataset" in key else ""
            raise UserError(
                f"The checkpoint was trained with {key}={path}, which is no longer there.\n"
                f"Give {key}=PATH with its new place{other}."
            )
    taken: Any = OmegaConf.to_container(merged)
    return settings | taken, choices | {group: chosen[group] for group in nodes if group in chosen}


def _data_needed(choice: Any, dataset: Any, test: object, split: str) -> tuple[str, Node]:
    """Adapt a checkpoint's dataset to a new test file, or to a training file that has gone."""
    names_a_split = choice == "hub" and not Path(str(test)).suffix
    if test and choice != "file" and not names_a_split:
        return "file", preset("dataset", "file")
    if choice == "file" and split == "test":
        gone = not Path(dataset["train"]).exists()
        if test or (gone and dataset["test"]):
            return choice, dataset | {"train": None}
    return choice, dataset
