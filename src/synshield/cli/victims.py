"""The model that an attack job faces: trained from the job's keys, a checkpoint, or an outsider."""

from pathlib import Path
from typing import NamedTuple

from synshield.attacks.attack import Attack
from synshield.cli.inherited import inherit
from synshield.cli.job import Job
from synshield.cli.trained import trained_model
from synshield.errors import UserError
from synshield.models.checkpoint import load_checkpoint
from synshield.models.classifier import Classifier
from synshield.presets import build, target_class

TRAINING_KEYS = ("model", "defense", "optimizer", "embeddings")


class Victim(NamedTuple):
    model: Classifier
    checkpoint: Path | None = None
    train_seconds: float | None = None


def load_victim(job: Job, attack: Attack) -> Victim:
    """Return the model, having refused what can be refused before any long work."""
    checkpoint, outside = job.settings["checkpoint"], job.choices.get("victim")
    if not (checkpoint or outside):
        model_class = target_class(job.node("model"))
        attack.check(model_class)
        build(job.node("defense")).check(model_class)
        _check_inputs(job)
        path, seconds = trained_model(job)
        return Victim(load_checkpoint(path), path, seconds)

    given = f"victim={outside}" if outside else "checkpoint"
    clashes = [key for key in job.explicit if key.partition(".")[0] in TRAINING_KEYS]
    if checkpoint and outside:
        raise UserError(f"{given} and checkpoint both name the model to attack. Give only one.")
    if checkpoint and clashes == ["model"]:  # imports a model class of the user's own
        target_class(job.node("model"))
    elif clashes:
        raise UserError(f"{clashes[0]} is for training, and {given} is trained. Leave one out.")
    if checkpoint:
        path = Path(str(checkpoint)).expanduser().resolve()
        model = load_checkpoint(path)
        inherit(job, model.origin)
        _check_inherited_files(job)
        return Victim(model, path)

    brings_texts = job.choices.get("experiment") or job.settings["transfer"]
    if "dataset" not in job.explicit and not brings_texts:
        raise UserError(f"{given} needs texts to attack. Add dataset=file dataset.test=PATH.")
    attack.check(target_class(job.node("victim")))
    _check_inputs(job)
    return Victim(build(job.node("victim")))


def _check_inherited_files(job: Job) -> None:
    for key in ("dataset.path", "dataset.train", "dataset.test", "synonyms.path"):
        group, name = key.split(".")
        path = Path(str(job.settings[group].get(name)))
        inherited = not {key, group} & set(job.explicit)
        if inherited and path.is_absolute() and not path.exists():
            other = ", or dataset.test=PATH to attack other texts" if group == "dataset" else ""
            raise UserError(
                f"The checkpoint was trained with {key}={path}, which is no longer there.\n"
                f"Give {key}=PATH with its new place{other}."
            )


def _check_inputs(job: Job) -> None:
    job.source.split(job.settings["split"])
    job.threat.describe()
