"""The model that an attack job faces: from the job's training keys, a checkpoint, or elsewhere."""

from pathlib import Path
from typing import Any, NamedTuple

from synshield.attacks.attack import Attack
from synshield.jobs.job import Job
from synshield.jobs.training import trained_model
from synshield.models.checkpoint import load_checkpoint
from synshield.models.classifier import Classifier
from synshield.presets import build, target_class


class Victim(NamedTuple):
    model: Classifier
    checkpoint: Path | None = None
    train_seconds: float | None = None

    def files_and_time(self) -> dict[str, Any]:
        """Return a Record's `checkpoint` and `train_seconds`."""
        checkpoint = self.checkpoint and str(self.checkpoint)
        return {"checkpoint": checkpoint, "train_seconds": self.train_seconds}


def load_victim(job: Job, attack: Attack) -> Victim:
    """Return the model, having refused what can be refused before any long work."""
    if job["checkpoint"]:
        path = Path(str(job["checkpoint"])).expanduser().resolve()
        return Victim(load_checkpoint(path), path)
    outside = job.settings.get("victim")
    model_class = target_class(outside or job["model"])
    attack.check(model_class)
    if not outside:
        build(job["defense"]).check(model_class)
    job.source.split(job["split"])
    job.threat.describe()
    return Victim(build(outside)) if outside else Victim(*trained_model(job))
