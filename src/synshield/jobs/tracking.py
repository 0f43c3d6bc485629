"""Where a job's curves and figures go besides `metrics.json`. wandb is imported only on demand."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from synshield.errors import GateError, ImpossibleError
from synshield.jobs.job import Job
from synshield.presets import build
from synshield.validation import checked_value

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


@contextmanager
def tracked(job: Job) -> Iterator[None]:
    """With `logger=wandb`, keep a run open for the whole job, and give it the job's results."""
    if not job.uses_wandb:
        yield
        return
    from synshield.jobs import wandb_runs

    checked_value("logger.offline", job["logger"]["offline"], bool)
    with wandb_runs.opened_run(
        job["logger"],
        job.folder,
        name="-".join([*filter(None, job.axes.values()), job.folder.name]),
        group=wandb_runs.sweep_group(job["logger"], job.sweep_folder),
        job_type=job.command,
        config=job.axes | {"seed": job["seed"], "settings": job.settings},
    ) as run:
        try:
            yield
        except GateError as error:
            wandb_runs.log_result(run, job.folder)
            wandb_runs.log_outcome(run, reason=str(error))
            raise
        except Exception as error:
            status = "skipped" if isinstance(error, ImpossibleError) else "failed"
            wandb_runs.log_outcome(run, status=status, reason=str(error))
            raise
        wandb_runs.log_result(run, job.folder)


def curve_logger(job: Job) -> "Logger":
    if not job.uses_wandb:
        return build(job["logger"], save_dir=str(job.folder))
    from synshield.jobs import wandb_runs

    return wandb_runs.curve_logger()
