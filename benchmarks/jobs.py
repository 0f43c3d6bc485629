"""A job from the same keys as the commands take, for a benchmark to run in its own process."""

import tempfile
from pathlib import Path

from hydra import compose, initialize_config_dir

from synshield.attacks.attack import Attack
from synshield.cli.arguments import quoted
from synshield.cli.config import plain, tuned
from synshield.cli.job import Job
from synshield.cli.victims import load_victim
from synshield.data.source import Examples
from synshield.models.classifier import Classifier
from synshield.presets import CONFIG_DIR


def composed_job(command: str, overrides: list[str], folder: Path) -> Job:
    overrides = [quoted(override, sweep=False) for override in overrides]
    with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
        choices = compose(command, overrides, return_hydra_config=True).hydra.runtime.choices
        settings = plain(tuned(compose(command, overrides)))
    explicit = [override.partition("=")[0].lstrip("+~") for override in overrides]
    return Job(settings, dict(choices), explicit, folder)


def job_and_model(overrides: list[str]) -> tuple[Job, Classifier]:
    """Return an attack job and its model, which is trained first if the store lacks it."""
    with tempfile.TemporaryDirectory() as folder:
        job = composed_job("attack", overrides, Path(folder))
        return job, load_victim(job, Attack()).model.to(job.device)


def sample_of(job: Job, samples: int | str | None = None) -> Examples:
    """Return the texts that the job would attack, or as many as `samples` says."""
    samples = samples or job.settings["samples"]
    count = None if samples == "all" else int(samples)
    return job.source.split(job.settings["split"]).sample(count, job.settings["sample_seed"])
