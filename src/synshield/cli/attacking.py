"""An attack job's results: from the store as far as it has them, the rest from its processes."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from synshield.cli import team
from synshield.cli.code import outside_targets, package_digests
from synshield.cli.job import Job
from synshield.cli.record import versions
from synshield.cli.victims import Victim
from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.journal import Journal, Share
from synshield.evaluation.results import Results
from synshield.files import digest, file_digest
from synshield.presets import target_class
from synshield.store import results_folder

log = logging.getLogger(__name__)

# Settings that change no verdict, or only through the model, the texts or the threat model, which
# count by their content. Any other setting is part of the key, a new one included.
NOT_IN_KEY = {
    *("model", "defense", "optimizer", "trainer", "embeddings", "checkpoint"),
    *("dataset", "split", "samples", "sample_seed", "synonyms", "threat"),
    *("store", "logger", "fail_under", "reuse", "shards", "recipe"),
}


class Setup(NamedTuple):
    evaluator: Evaluator
    examples: Examples
    victim: Victim


def shard_count(job: Job) -> int:
    launched = team.current.place.size if team.current.from_launcher else None
    if job.settings["shards"] is None:
        return launched or job.hardware.devices
    shards = job.whole_number("shards", 1)
    if launched and shards not in (1, launched):
        raise UserError(f"shards={shards}, but the job has {launched} tasks. Leave shards out.")
    return shards


def attack_results(
    job: Job, setup: Setup, set_up: Callable[[Job], Setup]
) -> tuple[Results, dict[str, Any]]:
    """Return the results, and for `metrics.json` how they came about.

    Args:
        set_up: makes the same setup in another process.
    """
    key = _results_key(job, setup) if job.settings["reuse"] else None
    with results_folder(job.store, key) if key else nullcontext() as folder:
        journal = Journal(folder)
        reused, total = len(journal.verdicts), len(setup.examples)
        if reused:
            log.info("Reusing the verdicts on %d of %d texts from %s", reused, total, folder)
        shards, shares = shard_count(job), []
        if reused < total:
            prepare = partial(_prepared, set_up, job.fresh_copy(), journal.outline(), shards)
            shares = team.together(shards, partial(_judge, setup, journal, shards), prepare)
        results = journal.results(setup.evaluator, setup.examples, shares)
    return results, {"reused_texts": reused, "shards": len(shares) or None}


def _prepared(
    set_up: Callable[[Job], Setup], job: Job, journal: Journal, shards: int
) -> Callable[[], Share]:
    setup = set_up(job)
    setup.evaluator.progress = False
    return partial(_judge, setup, journal, shards)


def _judge(setup: Setup, journal: Journal, shards: int) -> Share:
    return journal.judge(setup.evaluator, setup.examples, team.current.place.rank, shards)


def _results_key(job: Job, setup: Setup) -> str | None:
    """Digest all that decides the verdicts, or return None if some of it is the user's code."""
    evaluator, examples, victim = setup
    settings = {key: value for key, value in job.settings.items() if key not in NOT_IN_KEY}
    if victim.checkpoint:
        weights: str | None = file_digest(victim.checkpoint)
    else:
        weights = target_class(job.node("victim")).pretrained_fingerprint(job.node("victim"))
    own_model = not type(victim.model).__module__.startswith("synshield.")
    if weights is None or own_model or any(outside_targets(settings, job.settings["threat"])):
        return None
    return digest(
        package_digests(),
        versions(),
        evaluator.model.device.type,
        weights,
        _by_content(settings),
        evaluator.threat.describe(),
        [rule.contents() for rule in evaluator.threat.filters.values()],
        vars(examples),
    )


def _by_content(value: Any) -> Any:
    """Put a file's digest in place of its name, as an attack may be given one."""
    if isinstance(value, dict):
        return {key: _by_content(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_by_content(item) for item in value]
    if isinstance(value, str) and (path := Path(value).expanduser()).is_file():
        return value, file_digest(path)
    return value
