"""Hydra's task function: run one job, alone or in a sweep."""

import logging
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from synshield.cli.config import chosen_axes, tuned, typed_overrides
from synshield.cli.errors import errors_in_brief, explained
from synshield.cli.sweep import STATUS_FOLDER, JobStatus
from synshield.errors import GateError, ImpossibleError
from synshield.jobs import processes

log = logging.getLogger(__name__)


def run_task(command: str, config: DictConfig) -> float | None:
    """Return the accuracy that a search maximises, or None if the job gave no result."""
    from synshield.cli.output import claimed_for_job

    with processes.launched() as is_rank_zero:  # submitit starts each of a job's tasks here
        if not is_rank_zero:
            return None
        hydra = HydraConfig.get()
        folder = Path(hydra.runtime.output_dir)
        if hydra.mode is not RunMode.MULTIRUN:
            with errors_in_brief(), claimed_for_job(folder, tuned(config, hydra.runtime)):
                return _run(command, config, folder, None)

        sweep_folder = Path(hydra.runtime.cwd, hydra.sweep.dir)
        status, score = JobStatus(hydra.job.num, typed_overrides()), None
        status.save(sweep_folder)
        with ExitStack() as stack:
            claimed = False
            try:
                stack.enter_context(claimed_for_job(folder, tuned(config, hydra.runtime)))
                claimed = True
                score = _run(command, config, folder, sweep_folder)
                status.status = "done"
            except GateError as error:  # its results are whole, and stay
                status.status, status.reason = "failed", str(error)
            except Exception as error:
                brief = explained(error)
                status.status = "skipped" if isinstance(error, ImpossibleError) else "failed"
                status.reason = brief or f"{type(error).__name__}: {error}"
                log.warning(
                    "#%d %s: %s", status.number, status.status, status.reason, exc_info=not brief
                )
                if claimed and command != "fetch":
                    _write_failure(command, config, folder, status)
        status.save(sweep_folder)
        return score


def _run(command: str, config: DictConfig, folder: Path, sweep_folder: Path | None) -> float:
    from synshield.cli.to_job import job_of
    from synshield.jobs.devices import worker_number
    from synshield.jobs.run import run_job

    hydra, worker = HydraConfig.get(), 0
    if sweep_folder and "joblib" in hydra.launcher._target_:
        worker, _ = worker_number(sweep_folder / STATUS_FOLDER)
    choices, overrides = dict(hydra.runtime.choices), typed_overrides()
    record = run_job(job_of(command, config, choices, overrides, folder, sweep_folder, worker))
    if record is None:
        return 0.0
    return record.clean_accuracy if record.attacked_accuracy is None else record.attacked_accuracy


def _write_failure(command: str, config: DictConfig, folder: Path, status: JobStatus) -> None:
    from synshield.records.folder import write_result
    from synshield.records.record import Failure

    settings: Any = OmegaConf.to_container(config)  # unresolved, as that may be what failed
    axes = chosen_axes(HydraConfig.get().runtime.choices, settings)
    seed = settings["seed"] if axes["model"] and type(settings["seed"]) is int else None
    failure = {"command": command, "axes": axes, "seed": seed, "settings": settings}
    outcome = {key: getattr(status, key) for key in ("status", "reason", "overrides")}
    with suppress(OSError):  # the disk may be what failed
        write_result(folder, Failure.model_validate(failure | outcome))
