"""Reading the `metrics.json` and `examples.jsonl` files under a folder."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import regex

from synshield.errors import UserError
from synshield.records.verdicts import Verdict, read_verdicts
from synshield.report.settings import IGNORED, Settings, flattened, printable, within, without
from synshield.text.tokens import Swap

FORMAT = 1
COMMANDS = ("attack", "transfer", "train")
SHARES = ("clean_accuracy", "attacked_accuracy", "certified_accuracy", "noisy_accuracy")
COSTS = ("attack_seconds", "train_seconds", "queries", "cut_short")
# What reading a file of another shape can raise.
DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)
# The most examples that one report keeps for its page. Its figures count all of them.
EXAMPLES_KEPT = 200_000


class Problem(NamedTuple):
    """A job or file that gives the report less than it should."""

    run: str
    status: str
    job: str
    reason: str


class Examples(NamedTuple):
    lost: frozenset[int]  # misclassified or broken
    certified: frozenset[int]
    kept: list[Verdict]  # flips first, those with the fewest swaps at the top


@dataclass(eq=False)
class Record:
    """One finished job."""

    run: str  # its folder, from the report's
    command: str
    axes: dict[str, str]
    seed: int | None
    model_key: str | None
    n: int
    figures: dict[str, float]
    settings: Settings
    conditions: Settings  # the texts and the rules
    details: Settings  # what a reader may want to know of those, beyond their fingerprints
    source: Settings  # of a transfer: the run that made the texts
    accuracy_by_swaps: list[tuple[float, float]]
    word_counts: list[tuple[float, float]]
    warnings: list[str]
    examples: Examples | None = None


@dataclass
class Findings:
    records: list[Record] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def read_results(folder: Path) -> Findings:
    """Read every job under `folder`, in the order of the jobs' numbers."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the output folder of a run or a sweep.")
    finished = {path.parent for path in folder.rglob("metrics.json")}
    started = {path.parent for path in folder.rglob(".hydra")}
    started -= {parent for job in finished for parent in job.parents}  # a job with several results
    if not finished:
        raise UserError(
            f"There is no metrics.json under {folder}. Give the output folder of a finished "
            "synshield-attack or synshield-train, such as multirun/ or outputs/."
        )
    findings = Findings()
    for job in sorted(finished | started, key=_natural_order):
        run = printable(job.relative_to(folder).as_posix())
        if job in finished:
            _read_job(job, run, findings, keep=EXAMPLES_KEPT // len(finished))
        else:
            findings.problems.append(Problem(run, "unfinished", "", "It has no metrics.json."))
    return findings


def _read_job(job: Path, run: str, findings: Findings, keep: int) -> None:
    reading = job / "metrics.json"
    try:
        metrics = json.loads(reading.read_bytes())
        if metrics["status"] != "done":
            axes = " ".join(f"{axis}={name}" for axis, name in _axes(metrics).items())
            status, reason = printable(metrics["status"]), printable(metrics.get("reason", ""))
            findings.problems.append(Problem(run, status, axes, reason))
            return
        record = _record(run, metrics)
        findings.records.append(record)
        reading = job / "examples.jsonl"
        if record.command != "train" and reading.exists():
            record.examples = _examples(read_verdicts(reading), record, keep)
    except DAMAGE as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else printable(error)
        findings.problems.append(Problem(run, "damaged", "", f"{reading.name} is unread: {cause}"))


def _record(run: str, metrics: dict[str, Any]) -> Record:
    if metrics["format"] != FORMAT or metrics["command"] not in COMMANDS:
        raise ValueError("another version of synshield wrote it")
    command, data, axes = metrics["command"], metrics["data"], _axes(metrics)
    needed = ("clean_accuracy",) if command == "train" else ("clean_accuracy", "attacked_accuracy")
    figures = {
        key: _number(metrics[key], key, most=1 if key in SHARES else math.inf)
        for key in (*SHARES, *COSTS)
        if key in needed or metrics.get(key) is not None
    }
    n = int(_number(metrics["n"], "n", least=1))
    settings = flattened(metrics["settings"])
    conditions = {"data.fingerprint": _fingerprint(data), "split": str(data["split"]), "n": n}
    details = {key: settings.get(key) for key in ("sample_seed", "dataset.test")}
    details["data.name"] = data.get("name") or axes.get("dataset")
    if command != "train":
        threat = metrics["threat"]
        conditions["threat.fingerprint"] = _fingerprint(threat)
        conditions["labelled"] = metrics.get("labelled", True)
        details |= within(settings, "synonyms", "threat")
        for key in ("name", "candidates", "max_fraction", "delta"):
            details[f"threat.{key}"] = threat.get(key)
    return Record(
        run,
        command,
        axes,
        None if metrics.get("seed") is None else int(metrics["seed"]),
        printable(metrics["model_key"]) if metrics.get("model_key") else None,
        n,
        figures,
        without(settings, *IGNORED),
        flattened(conditions),
        flattened(details),
        flattened(metrics["source"]) if command == "transfer" else {},
        _points(metrics, "accuracy_by_swaps"),
        _points(metrics, "word_counts"),
        [printable(warning) for warning in metrics.get("warnings") or ()],
    )


def _axes(metrics: dict[str, Any]) -> dict[str, str]:
    named = metrics.get("axes") or {}
    return {printable(axis): printable(name) for axis, name in named.items() if name}


def _fingerprint(described: dict[str, Any]) -> str:
    if not isinstance(described["fingerprint"], str):
        raise ValueError("a fingerprint is missing")
    return described["fingerprint"]


def _number(value: Any, key: str, least: float = 0, most: float = math.inf) -> float:
    if type(value) not in (int, float) or not (least <= value <= most and math.isfinite(value)):
        raise ValueError(f"{key} cannot be {value!r}")
    return value


def _points(metrics: dict[str, Any], key: str) -> list[tuple[float, float]]:
    return [(_number(x, key), _number(y, key)) for x, y in metrics.get(key) or ()]


def _examples(verdicts: list[Verdict], record: Record, keep: int) -> Examples:
    lost = frozenset(v.index for v in verdicts if v.outcome not in ("certified", "survived"))
    held = round(record.figures["attacked_accuracy"] * record.n)
    if len({v.index for v in verdicts}) != record.n or record.n - len(lost) != held:
        raise ValueError("its texts do not add up to the figures in metrics.json")
    if not all(_fits(swap, verdict.text) for verdict in verdicts for swap in verdict.swaps):
        raise ValueError("a swap does not fit its text")
    certified = frozenset(v.index for v in verdicts if v.outcome == "certified")
    verdicts.sort(key=lambda verdict: (verdict.outcome != "broken", len(verdict.swaps)))
    return Examples(lost, certified, verdicts[:keep])


def _fits(swap: Swap, text: str) -> bool:
    return text[swap.start : swap.end] == swap.old


def _natural_order(path: Path) -> list[str]:
    return [regex.sub(r"\d+", lambda digits: digits[0].zfill(12), part) for part in path.parts]
