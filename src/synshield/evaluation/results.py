"""The figures that a run's verdicts add up to."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synshield.errors import UserError
from synshield.evaluation.display import results_html
from synshield.records.folder import METRICS, read_examples, read_record
from synshield.records.record import Record
from synshield.records.verdicts import Verdict
from synshield.text.tokens import normal_form


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of a share of `count` texts."""
    z = statistics.NormalDist().inv_cdf(0.975)
    centre = share + z * z / (2 * count)
    reach = z * math.sqrt(share * (1 - share) / count + z * z / (4 * count * count))
    scale = 1 + z * z / count
    return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)


@dataclass(repr=False)
class Results:
    """Accuracies are shares of all the texts, those already misclassified included."""

    examples: list[Verdict]
    attack: str
    threat: dict[str, Any]
    attack_seconds: float
    proofs_tried: bool
    labelled: bool = True  # otherwise each text's label is the model's own prediction
    warnings: list[str] = field(default_factory=list)
    # For `save`: the model's `origin`, `weights` and `name`, and the run's `settings`.
    run: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path | str) -> "Results":
        """Read what `save` or an attack command wrote."""
        folder = Path(folder).expanduser()
        record = read_record(folder) if (folder / METRICS).is_file() else None
        if not isinstance(record, Record) or record.command != "attack":
            raise UserError(
                f"{folder} holds no finished attack. Give a folder that result.save() or "
                "synshield-attack wrote, with its metrics.json and examples.jsonl."
            )
        trained = {"key": record.model_key, "settings": record.settings, "choices": record.axes}
        return cls(
            read_examples(folder, record),
            attack=record.axes.get("attack") or "",
            threat=record.threat,
            attack_seconds=record.attack_seconds or 0.0,
            proofs_tried=record.certified_accuracy is not None,
            labelled=record.labelled,
            warnings=record.warnings,
            run={"origin": trained, "weights": record.model.weights, "settings": record.settings},
        )

    def save(self, folder: Path | str, name: str | None = None) -> Path:
        """Write `metrics.json` and `examples.jsonl`. Other results there move to `earlier/`.

        Args:
            name: what reports call a model that was trained elsewhere. By default, the name that
                it was given by, or else the folder's.
        """
        from synshield.evaluation.saving import save_run  # imports torch

        folder = Path(folder).expanduser()
        save_run(folder, self.metrics(), self.examples, self.attack, self.run, name)
        return folder

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each text, and the columns of `examples.jsonl`."""
        import pandas

        return pandas.DataFrame([example.to_record() for example in self.examples])

    def figures(self) -> dict[str, str]:
        """Return the headline figures, written out."""
        certified = self.certified_accuracy
        return {
            "n": f"{self.n:,}",
            "threat": self.threat["name"],
            "attack": self.attack,
            "clean": f"{self.clean_accuracy:.1%}",
            "attacked": f"{self.attacked_accuracy:.1%}",
            "certified": "not tried" if certified is None else f"{certified:.1%}",
        }

    def __repr__(self) -> str:
        doubts = {"cut_short": self.cut_short, "warnings": len(self.warnings)}
        shown = self.figures() | {key: str(count) for key, count in doubts.items() if count}
        return f"<Results {', '.join(f'{key}={value}' for key, value in shown.items())}>"

    def _repr_html_(self) -> str:
        return results_html([self.figures()], self.summary(), self.warnings, self.having("broken"))

    @property
    def n(self) -> int:
        return len(self.examples)

    def having(self, *outcomes: str) -> list[Verdict]:
        return [example for example in self.examples if example.outcome in outcomes]

    @property
    def clean_accuracy(self) -> float:
        return len(self.having("broken", "certified", "survived")) / self.n

    @property
    def attacked_accuracy(self) -> float:
        """An upper bound on the true robust accuracy."""
        return len(self.having("certified", "survived")) / self.n

    @property
    def certified_accuracy(self) -> float | None:
        """A lower bound on the true robust accuracy, or None where no proof was tried."""
        return len(self.having("certified")) / self.n if self.proofs_tried else None

    @property
    def queries(self) -> int:
        return sum(example.queries for example in self.examples)

    @property
    def cut_short(self) -> int:
        """How many texts a limit left undecided."""
        return sum(example.cut_short for example in self.having("survived"))

    def accuracy_by_swaps(self) -> list[tuple[int, float]]:
        """Return (s, accuracy) if only the flips found with at most s swaps count."""
        return self._curve([len(example.swaps) for example in self.having("broken")])

    def accuracy_by_queries(self) -> list[tuple[int, float]]:
        """Return (q, accuracy) if only the flips found within q queries count, at powers of 2."""
        spent = [example.queries_to_break or 1 for example in self.having("broken")]
        return self._curve([1 << (count - 1).bit_length() for count in spent])

    def _curve(self, costs: list[int]) -> list[tuple[int, float]]:
        left = len(self.having("broken", "certified", "survived"))
        curve = [(0, left / self.n)]
        for cost, flips in sorted(Counter(costs).items()):
            left -= flips
            curve.append((cost, left / self.n))
        return curve

    def frequent_swaps(self, count: int = 10) -> list[tuple[str, str, int]]:
        """Return the (old, new, texts) that take part in the most flips."""
        pairs = Counter(
            pair
            for example in self.having("broken")
            for pair in sorted({(normal_form(s.old), normal_form(s.new)) for s in example.swaps})
        )
        return [(old, new, texts) for (old, new), texts in pairs.most_common(count)]

    def summary(self) -> str:
        """Say the result in a few plain sentences."""
        right, broken = self.having("broken", "certified", "survived"), self.having("broken")
        if self.labelled:
            sentences = [f"The model gets {len(right):,} of {self.n:,} texts right."]
            answers = "right answers"
        else:
            sentences = [
                f"The {self.n:,} texts have no labels, so each is attacked against the model's "
                "own prediction."
            ]
            answers = "answers"
        rules = f"Rewording under threat={self.threat['name']}"
        if broken:
            swaps = statistics.median_low(len(example.swaps) for example in broken)
            words = statistics.median_low(example.words for example in broken)
            common = ", ".join(f"{old} → {new} ({n})" for old, new, n in self.frequent_swaps(5))
            sentences += [
                f"{rules} flips {len(broken):,} of those {answers} "
                f"({len(broken) / len(right):.1%}), typically by changing {swaps} of "
                f"{words} words.",
                f"The swaps in the most flips are {common}.",
            ]
        elif right:
            sentences.append(f"{rules} flipped none of those {answers}.")
        if certified := len(self.having("certified")):
            sentences.append(f"For {certified:,} it is proved that no legal rewording can.")
        if survived := len(self.having("survived")):
            sentences.append(f"{survived:,} held without a proof; a stronger search may flip some.")
        if self.cut_short:
            sentences.append(f"A time or query limit cut {self.cut_short:,} of those short.")
        if truncated := sum(example.truncated for example in self.examples):
            sentences.append(
                f"{truncated:,} texts are longer than the model reads; their ends were left alone."
            )
        return " ".join(sentences)

    def metrics(self) -> dict[str, Any]:
        """Return the figures of `metrics.json`."""
        accuracies = {
            "clean_accuracy": self.clean_accuracy,
            "attacked_accuracy": self.attacked_accuracy,
            "certified_accuracy": self.certified_accuracy,
        }
        stages = Counter((e.decided_by, e.outcome) for e in self.having("broken", "certified"))
        return {
            "n": self.n,
            **accuracies,
            "intervals": {
                key: wilson_interval(share, self.n)
                for key, share in accuracies.items()
                if share is not None
            },
            "outcomes": dict(Counter(example.outcome for example in self.examples)),
            "decided_by": [[stage, outcome, texts] for (stage, outcome), texts in stages.items()],
            "queries": self.queries,
            "attack_seconds": self.attack_seconds,
            "labelled": self.labelled,
            "truncated": sum(example.truncated for example in self.examples),
            "cut_short": self.cut_short,
            "accuracy_by_swaps": self.accuracy_by_swaps(),
            "accuracy_by_queries": self.accuracy_by_queries(),
            "frequent_swaps": self.frequent_swaps(),
            "summary": self.summary(),
            "warnings": self.warnings,
            "threat": self.threat,
        }
