"""The model that a job's training keys describe: from the store, or trained now."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from synshield.defenses.defense import Defense
from synshield.errors import UserError
from synshield.jobs import processes
from synshield.jobs.devices import PLAIN_STRATEGIES
from synshield.jobs.job import Job
from synshield.jobs.keys import model_key
from synshield.jobs.store import stored_model
from synshield.jobs.tracking import curve_logger
from synshield.models.checkpoint import load_checkpoint
from synshield.models.classifier import Classifier
from synshield.presets import build, factory, parameters, target_class
from synshield.threat.model import ThreatModel
from synshield.training.origin import described
from synshield.vectors.reading import load_vectors

log = logging.getLogger(__name__)


def trained_model(job: Job) -> tuple[Classifier, Path, float | None]:
    """Return the job's model, its checkpoint, and the seconds spent training it, if any were."""
    defense: Defense = build(job["defense"])
    defense.check(target_class(job["model"]))
    key = model_key(job, defense.prepared(_threat(job, defense), job["seed"]))

    def train(work_folder: Path) -> Classifier:
        _check_processes(job)
        origin = described(job.settings, job.axes, key.name) | {"training": key.training}
        fit, prepare = _fitting(job, work_folder, origin), partial(_fitting, job, work_folder)
        return processes.run_on_ranks(job.devices.processes, fit, prepare)[0]

    checkpoint, seconds = stored_model(job.store, key.name, train)
    model = load_checkpoint(checkpoint)
    if "training" not in model.origin:  # it is of format 1
        model.origin |= {
            "training": key.training,
            "training_texts": len(job.source.split("train")),
            "training_data": job.source.fingerprint("train"),
        }
    return model, checkpoint, seconds


def _threat(job: Job, defense: Defense) -> ThreatModel | None:
    return job.threat if defense.uses_synonyms else None  # loading it may mean a download


def _check_processes(job: Job) -> None:
    devices, world = job.devices, processes.group.world
    if not processes.group.from_launcher:
        if devices.nodes > 1:
            raise UserError(
                f"trainer.num_nodes={devices.nodes} needs a launcher that starts a task for each "
                "device. Add -m hydra/launcher=slurm, or run the command under srun or torchrun."
            )
        return
    fitting = f"trainer.devices={world.size // world.nodes} trainer.num_nodes={world.nodes}"
    if devices.processes == 1:
        log.warning("One of the job's %d tasks trains. To use all, set %s.", world.size, fitting)
    elif (devices.processes, devices.nodes) != (world.size, world.nodes):
        raise UserError(
            f"The job has {world.size} tasks on {world.nodes} nodes, and trainer.* asks for "
            f"{devices.processes} on {devices.nodes}. Set {fitting}."
        )


def _fitting(
    job: Job, work_folder: Path, origin: dict[str, Any] | None = None
) -> Callable[[], Any]:
    """Check and load all that training needs, and return the function that trains."""
    from pytorch_lightning import Trainer  # slow to import, and a reused model needs none

    from synshield.training.fit import RunningProcesses, Training
    from synshield.training.module import Optimization

    for section, taker in (("optimizer", Optimization), ("trainer", Trainer)):
        if unknown := job[section].keys() - parameters(taker):
            raise UserError(f"There is no key {section}.{min(unknown)}. Leave it out.")
    devices, world = job.devices, processes.group.world
    trainer = job["trainer"] | devices.trainer_arguments()
    if trainer["strategy"] in PLAIN_STRATEGIES:
        trainer["strategy"] = "ddp" if devices.processes > 1 else "auto"
    training = Training(
        factory(job["model"]),
        Optimization(**job["optimizer"]),
        trainer,
        seed=job["seed"],
        work_folder=work_folder,
        processes=RunningProcesses(world.rank // devices.per_node, world.local_rank),
    )
    training.check()
    job.source.split("train")
    if vectors := job.embeddings_file():
        training.vectors = load_vectors(vectors)
    training.logger = None if world.rank else curve_logger(job)
    defense = build(job["defense"])
    threat = _threat(job, defense)

    def fit() -> Classifier | None:
        model = training.run(job.source, defense, threat, origin)
        return None if world.rank else model  # rank 0 has the same weights

    return fit
