"""The result for one text, and its line in `examples.jsonl`."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from synshield.files import atomic_path
from synshield.text.tokens import Swap

Outcome = Literal["misclassified", "broken", "certified", "survived"]


@dataclass
class Verdict:
    index: int  # the text's row in its data
    text: str
    label: str
    prediction: str
    outcome: Outcome
    words: int  # how many the model reads
    truncated: bool  # whether the text goes on past those
    swappable: int = 0  # words with a legal swap; counted only on texts that were attacked
    adversarial: str | None = None
    adversarial_prediction: str | None = None
    swaps: list[Swap] = field(default_factory=list)
    queries: int = 1
    queries_to_break: int | None = None
    decided_by: str | None = None
    cut_short: bool = False  # a time or query limit ended its search
    unconfirmed: bool = False  # a flip was found, and the plain model did not repeat it
    caveats: list[str] = field(default_factory=list)  # see `synshield.evaluation.caveats`

    def to_record(self) -> dict[str, Any]:
        return vars(self) | {"swaps": [swap._asdict() for swap in self.swaps]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Verdict":
        verdict = cls(**record)
        verdict.swaps = [Swap(**swap) for swap in record["swaps"]]
        return verdict


def write_verdicts(path: Path, verdicts: Iterable[Verdict]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(verdict.to_record()) + "\n" for verdict in verdicts)


def read_verdicts(path: Path) -> list[Verdict]:
    with path.open(encoding="utf-8") as stream:
        return [Verdict.from_record(json.loads(line)) for line in stream]
