"""The store's keys. Each digests all that decides its entry, and files count by their content."""

from pathlib import Path
from typing import Any, NamedTuple

from synshield.data.source import Examples
from synshield.defenses.defense import Defense
from synshield.evaluation.evaluator import Evaluator
from synshield.files import digest, file_digest
from synshield.jobs.devices import PLAIN_STRATEGIES
from synshield.jobs.job import Job
from synshield.jobs.source_code import package_digests, user_digests, user_targets
from synshield.presets import target_class
from synshield.records.record import versions
from synshield.records.roles import Role, without_role
from synshield.training.origin import training_inputs

# Raise a version when equal settings train other weights, so that old models are not reused.
# tests/cli/test_training_version.py fails until then.
TRAINING_VERSION = 1
# The same for some trainings alone: by the name of a model's or defense's class or of a parent.
PART_VERSIONS = {"FineTunedTransformer": 2, "several processes": 2}


class ModelKey(NamedTuple):
    name: str  # of its folder in the store
    training: str  # the same for every seed


def model_key(job: Job, defense: Defense) -> ModelKey:
    """Name the weights that a job trains with this prepared defense."""
    model, trainer = job["model"], job["trainer"]
    # The number of processes sets the batch size. Where they run makes no difference.
    trainer |= {"accelerator": "auto", "devices": job.devices.processes, "num_nodes": 1}
    if trainer["strategy"] in PLAIN_STRATEGIES:
        trainer["strategy"] = "auto"
    settings, vectors = job.settings | {"trainer": trainer}, job.embeddings_file()
    inputs = training_inputs(settings, target_class(model), job.source, defense, vectors)
    inputs = (TRAINING_VERSION, *inputs)
    threat = job["threat"] if defense.uses_synonyms else None
    code = (
        *user_digests(model, job["defense"], job["dataset"], threat),
        *part_versions(target_class(model), type(defense), job.devices.processes),
    )
    names = "-".join(str(job.axes[axis]) for axis in ("dataset", "model", "defense"))
    name = f"{names.replace('/', '.')}-{digest(*inputs, job['seed'], *code)}"
    return ModelKey(name, digest(*inputs, *code))


def part_versions(model: type, defense: type, processes: int) -> list[tuple[str, int]]:
    parts = [parent.__name__ for parent in (*model.__mro__, *defense.__mro__)]
    parts += ["several processes"] * (processes > 1)
    return sorted(item for item in PART_VERSIONS.items() if item[0] in parts)


def verdicts_key(
    job: Job, evaluator: Evaluator, examples: Examples, checkpoint: Path | None
) -> str | None:
    """Name an attack's verdicts, or return None if the user's own code decides them."""
    # The model, the texts and the threat model count by their content instead.
    by_content = (Role.TRAINING, Role.INPUT, Role.SAMPLE)
    settings = without_role(job.settings, Role.OPERATION, *by_content) | {"checkpoint": None}
    if checkpoint:
        weights: str | None = file_digest(checkpoint)
    else:
        weights = target_class(job["victim"]).pretrained_fingerprint(job["victim"])
    own_model = not type(evaluator.model).__module__.startswith("synshield.")
    if weights is None or own_model or any(user_targets(settings, job["threat"])):
        return None
    return digest(
        package_digests(),
        versions(),
        evaluator.model.device.type,
        weights,
        _with_file_digests(settings),
        evaluator.threat.describe(),
        [rule.contents() for rule in evaluator.threat.filters.values()],
        vars(examples),
    )


def _with_file_digests(value: Any) -> Any:
    """Add a file's digest to its name, as an attack may be given one."""
    if isinstance(value, dict):
        return {key: _with_file_digests(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_file_digests(item) for item in value]
    if isinstance(value, str) and (path := Path(value).expanduser()).is_file():
        return value, file_digest(path)
    return value
