"""Verdicts kept chunk by chunk, so that an attack can be resumed, reused and shared out."""

import copy
import json
import logging
import time
from pathlib import Path
from typing import NamedTuple

from synshield.data.source import Examples
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.results import Results
from synshield.files import write_text
from synshield.records.damage import DamagedError, reading
from synshield.records.verdicts import Verdict

log = logging.getLogger(__name__)

WITHDRAWN = "withdrawn"  # the file of verdicts that lost their certificates in summing up


class Shard(NamedTuple):
    """What one process did."""

    verdicts: dict[int, Verdict]  # by position among the examples
    seconds: float
    finished: bool  # False if the time limit may have decided a verdict


class Journal:
    """The verdicts of one evaluator on one set of examples. Without a folder, nothing is kept.

    Each file is whole or absent, and holds one chunk and the seconds that the attack had taken,
    over all its runs, when that chunk was done.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.verdicts: dict[int, Verdict] = {}
        self._withdrawn: dict[int, Verdict] = {}
        self.seconds = 0.0
        for path in sorted(folder.glob("*.json")) if folder else ():
            try:
                with reading(path):
                    entry = json.loads(path.read_bytes())
                    chunk = {int(at): Verdict.from_record(kept) for at, kept in entry["verdicts"]}
                    self.seconds = max(self.seconds, entry["seconds"])
                (self._withdrawn if path.stem == WITHDRAWN else self.verdicts).update(chunk)
            except DamagedError:
                log.warning("%s is damaged, so its work is done again.", path)
                path.unlink()
        self._withdraw(self.verdicts)
        self.finished = bool(folder and (folder / "end.json").exists())
        self._done = frozenset(self.verdicts)

    def outline(self) -> "Journal":
        """Return a copy that can `judge`, and is small enough to send to another process."""
        outline = copy.copy(self)
        outline.verdicts, outline._withdrawn = {}, {}
        return outline

    def judge(self, evaluator: Evaluator, examples: Examples, shard: int, shards: int) -> Shard:
        """Attack this shard's part of the chunks that are not yet done, keeping each."""
        started, finished = time.monotonic(), True
        verdicts: dict[int, Verdict] = {}
        for chunk in evaluator.judge_chunks(examples, self._done, shard, shards):
            verdicts |= chunk
            if evaluator.max_seconds and any(verdict.cut_short for verdict in chunk.values()):
                finished = False
            else:
                self._keep(str(min(chunk)), chunk, self.seconds + time.monotonic() - started)
        return Shard(verdicts, time.monotonic() - started, finished)

    def results(self, evaluator: Evaluator, examples: Examples, shards: list[Shard]) -> Results:
        """Sum up the kept verdicts and the new ones. The time is what making them all took."""
        started = time.monotonic()
        verdicts = dict(self.verdicts)
        for shard in shards:
            verdicts |= shard.verdicts
        self._withdraw(verdicts)
        outcomes = {at: verdict.outcome for at, verdict in verdicts.items()}
        results = evaluator.sum_up(examples, verdicts)
        changed = {
            at: new for at, new in enumerate(results.examples) if new.outcome != outcomes[at]
        }
        if changed:  # even of an unfinished run: the chunk that gave the reason may not be kept
            self._keep(WITHDRAWN, self._withdrawn | changed, self.seconds)
        results.attack_seconds = self.seconds
        if shards or not self.finished:
            slowest = max((shard.seconds for shard in shards), default=0.0)
            results.attack_seconds += slowest + time.monotonic() - started
            if all(shard.finished for shard in shards):
                self._keep("end", {}, results.attack_seconds)
        return results

    def _withdraw(self, verdicts: dict[int, Verdict]) -> None:
        """Replace certificates alone, since a chunk that was done again may have found a flip."""
        for at in self._withdrawn.keys() & verdicts.keys():
            if verdicts[at].outcome == "certified":
                verdicts[at] = self._withdrawn[at]

    def _keep(self, name: str, verdicts: dict[int, Verdict], seconds: float) -> None:
        if self.folder:
            records = [(at, verdict.to_record()) for at, verdict in verdicts.items()]
            entry = json.dumps({"seconds": seconds, "verdicts": records})
            write_text(self.folder / f"{name}.json", entry)
