"""A run's folder. Nothing in it is ever replaced, except by a repeat of the same run."""

import itertools
import json
import logging
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from synshield.errors import UserError
from synshield.files import atomic_path
from synshield.records.damage import reading
from synshield.records.migration import from_format_1
from synshield.records.record import FORMAT, Failure, Record
from synshield.records.verdicts import Verdict, read_verdicts, write_verdicts

log = logging.getLogger(__name__)

METRICS, EXAMPLES = "metrics.json", "examples.jsonl"
EARLIER = "earlier"  # holds, in numbered subfolders, what other runs left in the same folder


def read_record(folder: Path) -> Record | Failure:
    """Return a run's `metrics.json`, of any format so far. A damaged one raises a UserError."""
    with reading(folder / METRICS):
        metrics = json.loads((folder / METRICS).read_bytes())
        if metrics["status"] != "done":
            return Failure.model_validate(metrics)
        if metrics["format"] not in (1, FORMAT):
            raise ValueError("another version of synshield wrote it")
        return Record.model_validate(from_format_1(metrics) if metrics["format"] == 1 else metrics)


def read_examples(folder: Path, record: Record) -> list[Verdict]:
    """Return a run's verdicts, once they agree with its record."""
    with reading(folder / EXAMPLES):
        verdicts = read_verdicts(folder / EXAMPLES)
        held = sum(verdict.outcome in ("certified", "survived") for verdict in verdicts)
        counts = len(verdicts), len({verdict.index for verdict in verdicts}), held
        if counts != (record.n, record.n, round((record.attacked_accuracy or 0) * record.n)):
            raise ValueError(f"its texts do not add up to the figures in {METRICS}")
        if any(v.text[swap.start : swap.end] != swap.old for v in verdicts for swap in v.swaps):
            raise ValueError("a swap does not fit its text")
        return verdicts


def write_result(
    folder: Path, record: Record | Failure, verdicts: Sequence[Verdict] | None = None
) -> None:
    """Write a run's files, such that `metrics.json` never sits beside another run's examples."""
    always = {"format", "status", "seed", "axes", "settings"}
    always |= {"checkpoint", "train_seconds", "model_key", "versions"}
    metrics = record.model_dump(include=always | record.model_fields_set)
    with atomic_path(folder / METRICS) as new_metrics:
        new_metrics.write_text(json.dumps(metrics | {"format": FORMAT}, indent=1) + "\n")
        if verdicts is None:
            _make_way(folder, record, verdicts)
            (folder / EXAMPLES).unlink(missing_ok=True)
            return
        with atomic_path(folder / EXAMPLES) as new_examples:
            write_verdicts(new_examples, verdicts)
            _make_way(folder, record, verdicts)  # only now, so that a full disk costs nothing old


def _make_way(folder: Path, new: Record | Failure, verdicts: Sequence[Verdict] | None) -> None:
    with suppress(UserError):  # what cannot be read is kept
        old = read_record(folder)
        if isinstance(old, Failure) or (
            isinstance(new, Record) and new.repeats(old) and _found_again(folder, old, verdicts)
        ):
            (folder / METRICS).unlink()
            return
    set_aside(folder)


def _found_again(folder: Path, old: Record, verdicts: Sequence[Verdict] | None) -> bool:
    """An edited function, attack or filter can keep its record's identity, and find otherwise."""
    if verdicts is None or not (folder / EXAMPLES).exists():
        return True
    resumed = old.settings.get("max_seconds") is not None  # the clock decided what it cut short
    return all(
        (resumed and was.cut_short)
        or (was.outcome, was.adversarial) == (now.outcome, now.adversarial)
        for was, now in zip(read_examples(folder, old), verdicts, strict=True)
    )


def set_aside(folder: Path, others: Iterable[str] = ()) -> None:
    """Move a run's results, and these other files of it, to the next subfolder of `earlier`."""
    paths = [folder / name for name in (METRICS, EXAMPLES, *others)]
    if not (paths := [path for path in paths if path.exists()]):
        return
    subfolders = (folder / EARLIER / str(number) for number in itertools.count(1))
    kept = next(path for path in subfolders if not path.exists())
    kept.mkdir(parents=True)
    for path in paths:
        path.rename(kept / path.name)
    moved = textwrap.shorten(", ".join(path.name for path in paths), 70, placeholder=" ...")
    log.warning("An earlier run's files (%s) are now in %s", moved, kept)
