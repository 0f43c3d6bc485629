"""The model that a job's training keys describe: from the store, or trained now."""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from synshield.cli import team
from synshield.cli.code import outside_digests
from synshield.cli.job import Job
from synshield.cli.tracking import job_logger
from synshield.cli.value_types import check_value
from synshield.data.demo import DemoSource
from synshield.defenses.defense import Defense
from synshield.errors import UserError, checked_count
from synshield.files import digest
from synshield.models.classifier import Classifier
from synshield.presets import annotations, build, factory, target_class
from synshield.records.roles import Role, role_of
from synshield.store import stored_model
from synshield.training.origin import described
from synshield.vectors.download import fetch_glove
from synshield.vectors.opening import checked_digest
from synshield.vectors.reading import load_vectors

log = logging.getLogger(__name__)

# Count up when the same settings would train other weights, so that old models are not reused.
TRAINING_REVISION = 1
# Names for plain DDP. They differ in who starts the processes, which here is never Lightning.
PLAIN_STRATEGIES = ("auto", "ddp", "ddp_spawn", "ddp_fork")


def trained_model(job: Job) -> tuple[Path, float | None]:
    """Return the checkpoint for this job's settings, and the seconds spent training, if any."""
    defense = _prepared_defense(job)
    names = "-".join(job.choices[group] for group in ("dataset", "model", "defense"))
    key = f"{names.replace('/', '.')}-{_weights_digest(job, defense)}"

    def train(work_folder: Path) -> Classifier:
        _check_processes(job)
        fit = _fitting(job, work_folder, key)
        models: list[Classifier] = []
        prepare = partial(_following, job.fresh_copy(), work_folder)
        team.together(job.hardware.processes, lambda: models.append(fit()), prepare)
        return models[0]

    return stored_model(job.store, key, train)


def _following(job: Job, work_folder: Path) -> Callable[[], None]:
    fit = _fitting(job, work_folder)

    def work() -> None:
        fit()  # the leader has the same weights, so none are sent back

    return work


def _prepared_defense(job: Job) -> Defense:
    defense: Defense = build(job.node("defense"))
    defense.check(target_class(job.node("model")))
    return defense.prepared(job.threat if defense.uses_synonyms else None, job.whole_number("seed"))


def _check_processes(job: Job) -> None:
    hardware, place = job.hardware, team.current.place
    if not team.current.from_launcher:
        if hardware.nodes > 1:
            raise UserError(
                f"trainer.num_nodes={hardware.nodes} needs a launcher that starts a task for each "
                "device. Add -m hydra/launcher=slurm, or run the command under srun or torchrun."
            )
        return
    fitting = f"trainer.devices={place.size // place.nodes} trainer.num_nodes={place.nodes}"
    if hardware.processes == 1:
        log.warning("One of the job's %d tasks trains. To use all, set %s.", place.size, fitting)
    elif (hardware.processes, hardware.nodes) != (place.size, place.nodes):
        raise UserError(
            f"The job has {place.size} tasks on {place.nodes} nodes, and trainer.* asks for "
            f"{hardware.processes} on {hardware.nodes}. Set {fitting}."
        )


def _fitting(job: Job, work_folder: Path, key: str | None = None) -> Callable[[], Classifier]:
    """Check and load all that training needs, and return the function that trains."""
    from pytorch_lightning import Trainer  # slow to import, and a reused model needs none

    from synshield.training.fit import RunningProcesses, Training
    from synshield.training.module import Optimization

    for section, taker in (("optimizer", Optimization), ("trainer", Trainer)):
        taken = annotations(taker)
        for name, value in job.settings[section].items():
            if name not in taken:
                raise UserError(f"There is no key {section}.{name}. Leave it out.")
            if (name, value) != ("precision", "auto"):
                check_value(f"{section}.{name}", value, taken[name])
    hardware, place = job.hardware, team.current.place
    trainer = job.settings["trainer"] | hardware.trainer_arguments()
    if trainer["strategy"] in PLAIN_STRATEGIES:
        trainer["strategy"] = "ddp" if hardware.processes > 1 else "auto"
    training = Training(
        factory(job.node("model")),
        Optimization(**job.settings["optimizer"]),
        trainer,
        seed=job.settings["seed"],
        work_folder=work_folder,
        processes=RunningProcesses(place.rank // hardware.devices, place.local_rank),
    )
    training.check()
    uses_word_vectors = target_class(job.node("model")).uses_word_vectors
    if uses_word_vectors:
        _try_model(job, training.new_model)
    job.source.split("train")
    if uses_word_vectors and (vectors := embeddings_file(job)):
        training.vectors = load_vectors(vectors)
    training.logger = None if place.rank else job_logger(job)
    defense = build(job.node("defense"))
    threat = job.threat if defense.uses_synonyms else None
    origin = described(job.settings, job.choices, key)
    return partial(training.run, job.source, defense, threat, origin)


def _try_model(job: Job, new_model: Callable[..., Classifier]) -> None:
    """Build a word model without its vocabulary, which costs nothing, and run it once."""
    node = job.node("model")
    typed = [key for key in job.explicit if key.startswith("model.")]
    given = " ".join(f"{key}={node.get(key.removeprefix('model.'))}" for key in typed)
    sizes = [node.get(key.removeprefix("model.")) for key in typed if key.endswith("_size")]
    try:
        if any(isinstance(size, int) and size < 1 for size in sizes):
            raise ValueError("a size is below 1")
        with warnings.catch_warnings(action="ignore"):
            new_model(["a", "b"]).logits(["a few words"])
    except (ArithmeticError, IndexError, RuntimeError, ValueError) as error:
        if isinstance(error, UserError) or not typed:
            raise
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"No model can be built with {given} ({cause}).\n"
            "Give sizes from 1 up, and shares from 0 to 1."
        ) from error


def embeddings_file(job: Job) -> Path | None:
    path = job.settings["embeddings"]["path"]
    if path == "random" or (path is None and isinstance(job.source, DemoSource)):
        return None
    return fetch_glove() if path is None else Path(str(path)).expanduser()


def _weights_digest(job: Job, defense: Defense) -> str:
    """Digest everything that changes the weights, and nothing else. Files count by content."""
    settings, model = job.settings, job.node("model")
    trainer = {
        key: value
        for key, value in settings["trainer"].items()
        if role_of(f"trainer.{key}") is Role.TRAINING
    }
    checked_count("trainer.max_epochs", trainer["max_epochs"])
    # The number of processes sets the batch size. Where they run makes no difference.
    trainer |= {"accelerator": "auto", "devices": job.hardware.processes, "num_nodes": 1}
    if trainer["strategy"] in PLAIN_STRATEGIES:
        trainer["strategy"] = "auto"
    data = job.source.fingerprint("train")
    vectors = embeddings_file(job) if target_class(model).uses_word_vectors else None
    return digest(
        TRAINING_REVISION,
        data,
        model,
        target_class(model).pretrained_fingerprint(model),
        job.node("defense"),
        defense.fingerprint(),
        vectors and checked_digest(vectors, "embeddings.path"),
        settings["optimizer"],
        trainer,
        settings["seed"],
        *outside_digests(model, job.node("defense")),
    )
