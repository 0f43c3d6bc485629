"""`synshield-attack`: measure one model under one attack, reusing the store's verdicts."""

import logging
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from synshield.data.source import Examples
from synshield.errors import GateError, UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.gate import shortfall
from synshield.evaluation.journal import Journal, Shard
from synshield.evaluation.provenance import provenance
from synshield.jobs import processes
from synshield.jobs.display import show_results
from synshield.jobs.job import Job
from synshield.jobs.keys import verdicts_key
from synshield.jobs.store import verdicts_folder
from synshield.jobs.victim import Victim, load_victim
from synshield.presets import build
from synshield.records.folder import write_result
from synshield.records.record import Record

log = logging.getLogger(__name__)


def run(job: Job) -> Record:
    gate, shards = job["fail_under"], _shard_count(job)
    evaluator, examples, victim = _set_up(job, progress=sys.stderr.isatty())
    key = verdicts_key(job, evaluator, examples, victim.checkpoint) if job["reuse"] else None
    with verdicts_folder(job.store, key) if key else nullcontext() as folder:
        journal, done = Journal(folder), []
        if reused := len(journal.verdicts):
            log.info(
                "Reusing the verdicts on %d of %d texts from %s", reused, len(examples), folder
            )
        if reused < len(examples):
            work = partial(journal.judge, evaluator, examples, 0, shards)
            prepare = partial(_shard_work, job, journal.outline(), shards)
            done = processes.run_on_ranks(shards, work, prepare)
        results = journal.results(evaluator, examples, done)

    record = Record(
        command="attack",
        data=job.data_info(job["split"], examples),
        **results.metrics(),
        **victim.files_and_time(),
        **provenance(victim.model, job.axes, job.settings, results.examples),
        reused_texts=reused,
        shards=len(done) or None,
    )
    write_result(job.folder, record, results.examples)
    axes = " ".join(f"{axis}={name}" for axis, name in record.axes.items() if name)
    show_results(f"{axes}, {results.n:,} texts", results)
    log.info("Results are in %s", job.folder)
    if gate is not None and (reason := shortfall(results, gate)):
        raise GateError(f"fail_under={gate}: {reason}")
    return record


def _shard_count(job: Job) -> int:
    shards, group = job["shards"], processes.group
    tasks = group.world.size if group.from_launcher else None
    if tasks and shards not in (None, 1, tasks):
        raise UserError(f"shards={shards}, but the job has {tasks} tasks. Leave shards out.")
    return shards or tasks or job.devices.per_node


def _set_up(job: Job, progress: bool) -> tuple[Evaluator, Examples, Victim]:
    attack, device = build(job["attack"]), job.device
    victim = load_victim(job, attack)
    options = {key: job[key] for key in ("seed", "max_queries", "max_seconds", "certify")}
    evaluator = Evaluator(victim.model.to(device), attack, job.threat, progress=progress, **options)
    return evaluator, job.sample(), victim


def _shard_work(job: Job, journal: Journal, shards: int) -> Callable[[], Shard]:
    evaluator, examples, _ = _set_up(job, progress=False)
    return partial(journal.judge, evaluator, examples, processes.group.world.rank, shards)
