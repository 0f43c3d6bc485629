"""Run a job of any kind."""

from synshield.jobs import attack, fetch, train, transfer
from synshield.jobs.job import Job
from synshield.jobs.tracking import tracked
from synshield.memory import keep_freed_memory
from synshield.records.record import Record


def run_job(job: Job) -> Record | None:
    """Write the job's results to its folder, and return their record. A fetch has none."""
    if job.command == "fetch":
        fetch.run(job)
        return None
    keep_freed_memory()
    with tracked(job):
        if job.command == "train":
            return train.run(job)
        return attack.run(job) if job["transfer"] is None else transfer.run(job)
