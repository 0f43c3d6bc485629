"""Two results on the same texts and rules, paired text by text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synshield.data.classes import class_key
from synshield.errors import UserError
from synshield.evaluation.display import results_html
from synshield.evaluation.results import Results
from synshield.records.roles import Role, flattened, with_role
from synshield.records.verdicts import Verdict

Pair = tuple[Verdict, Verdict]


def _held(verdict: Verdict) -> bool:
    return verdict.outcome in ("certified", "survived")


@dataclass(frozen=True, repr=False)
class Comparison:
    """What changed from `before` to `after`. A text holds if it is right and no flip was found."""

    before: Results
    after: Results
    pairs: list[Pair]  # each text's two verdicts, in the order of `before`

    @property
    def fixed(self) -> list[Pair]:
        """The texts that were flipped or misclassified, and now hold."""
        return [(old, new) for old, new in self.pairs if _held(new) and not _held(old)]

    @property
    def newly_broken(self) -> list[Pair]:
        """The texts that held, and now are flipped or misclassified."""
        return [(old, new) for old, new in self.pairs if _held(old) and not _held(new)]

    @property
    def difference(self) -> float:
        """The change in accuracy under attack."""
        return (len(self.fixed) - len(self.newly_broken)) / len(self.pairs)

    @property
    def p_value(self) -> float:
        """Of McNemar's exact test, two-sided, that accuracy under attack has not changed."""
        from scipy.stats import binomtest

        changed = len(self.fixed) + len(self.newly_broken)
        return float(binomtest(len(self.fixed), changed).pvalue) if changed else 1.0

    @property
    def warnings(self) -> list[str]:
        sides = {"Before": self.before, "After": self.after}
        found = [f"{side}: {warning}" for side, run in sides.items() for warning in run.warnings]
        old, new = map(_search, sides.values())
        # Either side may have recorded more of an attack's settings than the other.
        if keys := sorted(key for key in old.keys() & new.keys() if old[key] != new[key]):
            found.append(
                f"The searches differ in {', '.join(keys)}, so a change may be the search's and "
                "not the model's."
            )
        if cut := sum(verdict.cut_short for _, verdict in self.fixed):
            found.append(f"{cut:,} of the fixed texts were cut short by a time or query limit.")
        if not self.before.labelled:
            found.append("The texts have no labels: a model that never changes its answer wins.")
        return found

    def summary(self) -> str:
        return (
            f"Accuracy under attack goes from {self.before.attacked_accuracy:.1%} to "
            f"{self.after.attacked_accuracy:.1%} on {len(self.pairs):,} texts: {len(self.fixed):,} "
            f"fixed and {len(self.newly_broken):,} newly broken (exact paired test, "
            f"p = {self.p_value:.2g}). Clean accuracy goes from {self.before.clean_accuracy:.1%} "
            f"to {self.after.clean_accuracy:.1%}."
        )

    def to_pandas(self) -> Any:
        """Return a DataFrame with each text's two outcomes, and its `change`."""
        import pandas

        changes = {(False, True): "fixed", (True, False): "newly_broken"}
        return pandas.DataFrame(
            {"index": old.index, "text": old.text, "label": old.label}
            | {"before": old.outcome, "after": new.outcome}
            | {"change": changes.get((_held(old), _held(new)), "same")}
            | {"adversarial_before": old.adversarial, "adversarial_after": new.adversarial}
            for old, new in self.pairs
        )

    def __repr__(self) -> str:
        warnings = f", warnings={len(self.warnings)}" if self.warnings else ""
        return (
            f"<Comparison n={len(self.pairs):,}, attacked={self.before.attacked_accuracy:.1%} → "
            f"{self.after.attacked_accuracy:.1%}, fixed={len(self.fixed):,}, "
            f"newly_broken={len(self.newly_broken):,}, p={self.p_value:.2g}{warnings}>"
        )

    def _repr_html_(self) -> str:
        figures = [{"": "before"} | self.before.figures(), {"": "after"} | self.after.figures()]
        flips = [new for _, new in self.newly_broken if new.outcome == "broken"]
        summary = self.summary() + (" The new flips follow." if flips else "")
        return results_html(figures, summary, self.warnings, flips)


def _search(results: Results) -> dict[str, Any]:
    settings = flattened(with_role(results.run.get("settings", {}), Role.METHOD, Role.CONDITION))
    return {"attack": results.attack, "max_queries": None, "max_seconds": None} | settings


def compare(before: Results | Path | str, after: Results | Path | str) -> Comparison:
    """Pair two results, or the folders that hold them, text by text."""
    old, new = _results(before), _results(after)
    if old.threat["fingerprint"] != new.threat["fingerprint"]:
        keys = old.threat.keys() | new.threat.keys()
        differing = {key for key in keys if old.threat.get(key) != new.threat.get(key)}
        raise UserError(
            "The results were measured under different rules: they differ in "
            f"{', '.join(sorted(differing - {'fingerprint', 'left_out'}))}. "
            "Evaluate both with the same threat and synonyms."
        )
    pairs = _pairs(old, new)
    if old.labelled != new.labelled or (old.labelled and not _same_labels(pairs)):
        raise UserError("The results have different labels. Evaluate both with the same ones.")
    return Comparison(old, new, pairs)


def _results(given: Any) -> Results:
    if not isinstance(given, Results | Path | str):
        raise UserError(f"Cannot compare {given!r:.80}. Give a result of evaluate, or its folder.")
    return given if isinstance(given, Results) else Results.load(given)


def _pairs(old: Results, new: Results) -> list[Pair]:
    """Pair by text, in whatever order the two were evaluated."""
    waiting: dict[str, list[Verdict]] = {}
    for verdict in new.examples:
        waiting.setdefault(verdict.text, []).append(verdict)
    pairs = []
    for verdict in old.examples:
        if twins := waiting.get(verdict.text):  # a text may occur twice, even with two labels
            alike = [class_key(twin.label) == class_key(verdict.label) for twin in twins]
            pairs.append((verdict, twins.pop(alike.index(True) if any(alike) else 0)))
    if not len(pairs) == old.n == new.n:
        raise UserError(
            f"The results are on different texts: {old.n:,} and {new.n:,}, with {len(pairs):,} in "
            "common. Evaluate both on the same texts."
        )
    return pairs


def _same_labels(pairs: list[Pair]) -> bool:
    """Two models may have their own names for the classes, but not each other's."""
    links = {(class_key(old.label), class_key(new.label)) for old, new in pairs}
    olds, news = (set(side) for side in zip(*links, strict=True))
    renamed = {name for link in links if link[0] != link[1] for name in link}
    return len(links) == len(olds) == len(news) and not renamed & olds & news
