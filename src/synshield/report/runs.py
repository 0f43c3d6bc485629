"""Finding the runs under a folder, and reading them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import regex

from synshield.errors import UserError
from synshield.records.damage import DamagedError
from synshield.records.folder import EARLIER, EXAMPLES, METRICS, read_examples, read_record
from synshield.records.migration import aligned
from synshield.records.record import Failure, Record
from synshield.records.verdicts import Verdict
from synshield.report.labels import printable

# The most examples that one report keeps for its page. Its figures count all of them.
EXAMPLES_KEPT = 200_000


class Problem(NamedTuple):
    """A job or file that gives the report less than it should."""

    run: str
    status: str
    job: str
    reason: str


@dataclass(eq=False)
class Run:
    """One finished job. Without its `examples.jsonl`, it has only the record."""

    name: str  # its folder, from the report's
    record: Record
    lost: set[int] = field(default_factory=set)  # the texts that are misclassified or broken
    certified: set[int] = field(default_factory=set)
    examples: list[Verdict] | None = None  # those for the page: flips first, fewest swaps first

    def add_examples(self, verdicts: list[Verdict], keep: int) -> None:
        self.lost = {v.index for v in verdicts if v.outcome not in ("certified", "survived")}
        self.certified = {v.index for v in verdicts if v.outcome == "certified"}
        self.examples = sorted(verdicts, key=lambda v: (v.outcome != "broken", len(v.swaps)))[:keep]

    def has(self, key: str) -> bool:
        return getattr(self.record, key) is not None

    def figure(self, key: str) -> float:
        """Return a figure of the record, or 0 if it was not measured."""
        return getattr(self.record, key) or 0


def read_runs(folder: Path) -> tuple[list[Run], list[Problem]]:
    """Read every job under `folder`, in the order of the jobs' numbers."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the output folder of a run or a sweep.")
    finished = {path.parent for path in folder.rglob(METRICS)}
    started = {path.parent for path in folder.rglob(".hydra")}
    replaced = {job for job in finished | started if EARLIER in job.relative_to(folder).parts}
    started -= replaced | {parent for job in finished - replaced for parent in job.parents}
    if not finished:
        raise UserError(
            f"There is no {METRICS} under {folder}. Give the folder of a saved result, or of a "
            "finished synshield-attack or synshield-train, such as multirun/ or outputs/."
        )
    runs, problems = [], []
    for job in sorted(finished | started, key=_natural_order):
        name = printable(job.relative_to(folder).as_posix())
        if job not in finished:
            problems.append(Problem(name, "unfinished", "", f"It has no {METRICS}."))
            continue
        try:
            record = read_record(job)
            if isinstance(record, Failure):
                if job not in replaced:
                    problems.append(_failed(name, record))
                continue
            runs.append(Run(name, record))
            if record.command != "train" and (job / EXAMPLES).exists():
                runs[-1].add_examples(read_examples(job, record), EXAMPLES_KEPT // len(finished))
        except DamagedError as error:
            reason = printable(f"{error.path.name} is unread: {error.cause}")
            problems.append(Problem(name, "damaged", "", reason))
    for run, record in zip(runs, aligned([run.record for run in runs]), strict=True):
        run.record = record
    return runs, problems


def _failed(name: str, failure: Failure) -> Problem:
    axes = " ".join(f"{axis}={choice}" for axis, choice in failure.axes.items() if choice)
    return Problem(name, failure.status, printable(axes), printable(failure.reason))


def _natural_order(path: Path) -> list[str]:
    return [regex.sub(r"\d+", lambda digits: digits[0].zfill(12), part) for part in path.parts]
