"""Where a job's curves and figures go besides `metrics.json`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from synshield.cli.job import Job
from synshield.cli.record import chosen_axes
from synshield.cli.value_types import check_value
from synshield.errors import GateError, ImpossibleError
from synshield.presets import build

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


@contextmanager
def tracked(job: Job, command: str) -> Iterator[None]:
    """With `logger=wandb`, keep a run open for the whole job, and give it the job's results."""
    if job.choices.get("logger") != "wandb":
        yield
        return
    from synshield.cli import dashboard

    settings = job.settings["logger"]
    check_value("logger.offline", settings["offline"], bool)
    trains = not (job.settings.get("checkpoint") or job.settings.get("victim"))
    axes = chosen_axes(job.choices, trains)
    with dashboard.opened_run(
        settings,
        job.folder,
        name="-".join([*filter(None, axes.values()), job.folder.name]),
        group=dashboard.sweep_group(settings, job.sweep_folder),
        job_type=command,
        config=axes | {"seed": job.settings["seed"], "settings": job.settings},
    ) as run:
        try:
            yield
        except GateError as error:
            _log_result(run, job)
            dashboard.log_outcome(run, reason=str(error))
            raise
        except Exception as error:
            status = "skipped" if isinstance(error, ImpossibleError) else "failed"
            dashboard.log_outcome(run, status=status, reason=str(error))
            raise
        _log_result(run, job)


def _log_result(run: Any, job: Job) -> None:
    from synshield.cli import dashboard

    if (path := job.folder / "metrics.json").exists():  # a transfer of many runs has subfolders
        dashboard.log_result(run, json.loads(path.read_bytes()), job.folder / "examples.jsonl")


def job_logger(job: Job) -> "Logger":
    """Return the logger for training curves."""
    if job.choices.get("logger") != "wandb":
        return build(job.settings["logger"], save_dir=str(job.folder))
    from synshield.cli import dashboard

    return dashboard.curve_logger()
