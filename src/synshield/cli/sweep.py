"""How each job of a sweep ended, and the summary in the process that launched them."""

import json
import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synshield.files import write_json

log = logging.getLogger(__name__)

STATUS_FOLDER = ".jobs"


@dataclass
class JobStatus:
    """It is kept on disk, since jobs run in other processes."""

    number: int
    overrides: list[str]
    status: str = "unfinished"  # or done, skipped, failed
    reason: str = ""

    def save(self, sweep_folder: Path) -> None:
        write_json(sweep_folder / STATUS_FOLDER / f"{self.number}.json", vars(self))


def _statuses(sweep_folder: Path) -> list[JobStatus]:
    paths = sorted((sweep_folder / STATUS_FOLDER).glob("*.json"), key=lambda path: int(path.stem))
    return [JobStatus(**json.loads(path.read_bytes())) for path in paths]


@dataclass
class Sweep:
    command: str
    folder: Path | None = None  # known once Hydra starts a sweep
    wandb: dict[str, Any] | None = None
    held: ExitStack = field(default_factory=ExitStack)  # until its last job has ended


running_sweep: ContextVar[Sweep] = ContextVar("sweep")


@contextmanager
def concluded(command: str) -> Iterator[None]:
    """If the block runs a sweep, sum it up afterwards, and exit non-zero if any job failed."""
    token = running_sweep.set(sweep := Sweep(command))
    crash = None
    try:
        with sweep.held:
            yield
    except Exception as error:
        # A launcher gives up when a job's process dies, and Optuna when every trial has failed.
        jobs = _statuses(sweep.folder) if sweep.folder else []
        hopeless = jobs and all(job.status in ("failed", "skipped") for job in jobs)
        if not (hopeless or _process_died(error)):
            raise
        crash = error
    finally:
        running_sweep.reset(token)
    if sweep.folder:
        _conclude(sweep, sweep.folder, crash)


def _process_died(error: Exception) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "UncompletedJobError"


def _conclude(sweep: Sweep, folder: Path, crash: Exception | None) -> None:
    jobs = _statuses(folder)
    counts = Counter(job.status for job in jobs)
    tally = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    for line in _named(jobs, "skipped"):
        log.info("%s", line)
    if counts["done"] and sweep.command != "fetch":
        log.info("Jobs: %s. For tables and plots, run synshield-report on %s", tally, folder)
        if sweep.wandb:
            from synshield.jobs.wandb_runs import log_sweep

            log_sweep(sweep.wandb, folder)
    problems = _named(jobs, "failed", "unfinished")
    if crash and _process_died(crash):
        cause = str(crash).strip().partition("\n")[0]
        problems.append(f"The launcher gave up: {cause}\nRun the same command again to carry on.")
    if problems or crash:
        sys.exit(
            "\n".join([f"Error: not every job gave a result ({tally or 'none ran'}).", *problems])
        )


def _named(jobs: list[JobStatus], *statuses: str) -> list[str]:
    """Give each reason once, after its jobs. A job is named by the settings that vary."""
    uses = Counter(override for job in jobs for override in job.overrides)
    names = defaultdict(list)
    for job in jobs:
        if job.status in statuses:
            own = [override for override in job.overrides if uses[override] < len(jobs)]
            names[job.status, job.reason].append(" ".join([f"#{job.number}", *own]))
    return [
        f"{status.capitalize()} {', '.join(named)}" + (f"\n  {reason}" if reason else "")
        for (status, reason), named in names.items()
    ]
