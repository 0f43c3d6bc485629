"""A job from the same keys as the commands take, for a benchmark to run in its own process."""

import tempfile
from pathlib import Path

from hydra import compose, initialize_config_dir

from synshield.attacks.attack import Attack
from synshield.cli.config import tuned
from synshield.cli.overrides import quoted
from synshield.cli.to_job import job_of
from synshield.jobs.job import Job
from synshield.jobs.victim import load_victim
from synshield.memory import keep_freed_memory
from synshield.models.classifier import Classifier
from synshield.presets import CONFIG_DIR


def composed_job(
    command: str, overrides: list[str], folder: Path, sweep_folder: Path | None = None
) -> Job:
    overrides = [quoted(override, sweep=False) for override in overrides]
    with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
        runtime = compose(command, overrides, return_hydra_config=True).hydra.runtime
        config = tuned(compose(command, overrides), runtime)
    keep_freed_memory()
    return job_of(command, config, dict(runtime.choices), overrides, folder, sweep_folder)


def job_and_model(overrides: list[str]) -> tuple[Job, Classifier]:
    """Return an attack job and its model, which is trained first if the store lacks it."""
    with tempfile.TemporaryDirectory() as folder:
        job = composed_job("attack", overrides, Path(folder))
        return job, load_victim(job, Attack()).model.to(job.device)
