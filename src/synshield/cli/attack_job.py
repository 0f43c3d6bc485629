"""`synshield-attack`: measure one model under one attack."""

import logging
from typing import Any

from synshield.attacks.attack import Attack
from synshield.cli import transfer_job
from synshield.cli.attacking import Setup, attack_results, shard_count
from synshield.cli.display import show_results
from synshield.cli.job import Job
from synshield.cli.record import job_record, write_result
from synshield.cli.victims import load_victim
from synshield.errors import GateError, UserError
from synshield.evaluation.evaluator import Evaluator, check_limits
from synshield.evaluation.gate import shortfall
from synshield.presets import build

log = logging.getLogger(__name__)


def run(job: Job) -> dict[str, Any]:
    if job.settings["transfer"] is not None:
        return transfer_job.run(job)
    gate = job.settings["fail_under"]
    if gate is not None and not 0 <= gate <= 1:
        raise UserError(f"fail_under={gate} is not a fraction. Give one from 0 to 1, such as 0.8.")
    setup = set_up(job)
    _, examples, victim = setup
    results, provenance = attack_results(job, setup, set_up)
    metrics: dict[str, Any] = results.metrics() | {
        "checkpoint": victim.checkpoint and str(victim.checkpoint),
        "train_seconds": victim.train_seconds,
        **provenance,
        **job_record(job, "attack", victim.model, examples),
    }
    write_result(job.folder, metrics, results.examples)
    axes = " ".join(f"{axis}={value}" for axis, value in metrics["axes"].items() if value)
    show_results(f"{axes}, {results.n:,} texts", results)
    log.info("Results are in %s", job.folder)
    if gate is not None and (reason := shortfall(results, gate)):
        raise GateError(f"fail_under={gate}: {reason}")
    return metrics


def set_up(job: Job) -> Setup:
    """Check the settings, and load or train the model. Each shard's process runs this."""
    settings = job.settings
    attack: Attack = build(job.node("attack"))
    samples = None if settings["samples"] == "all" else job.whole_number("samples", 1)
    sample_seed, device = job.whole_number("sample_seed"), job.device
    check_limits(settings["max_queries"], settings["max_seconds"])
    shard_count(job)

    victim = load_victim(job, attack)
    examples = job.source.split(settings["split"]).sample(samples, sample_seed)
    evaluator = Evaluator(
        victim.model.to(device),
        attack,
        job.threat,
        seed=job.whole_number("seed"),
        max_queries=settings["max_queries"],
        max_seconds=settings["max_seconds"],
        certify=settings["certify"],
        progress=True,
    )
    return Setup(evaluator, examples, victim)
