import pytest

from synshield.files import digest, write_json
from synshield.records.verdicts import Verdict, write_verdicts
from synshield.report.grouping import arrange
from synshield.report.runs import read_runs
from synshield.report.tables import comparison_tables
from synshield.text.tokens import Swap


class Sweep:
    """A folder of results, in which each test says which texts were flipped or proved."""

    def __init__(self, folder):
        self.folder = folder
        self.jobs = 0

    def add(
        self,
        broken=(),
        *,
        wrong=(),
        certified=(),
        n=20,
        model="cnn",
        defense="normal",
        attack="gsa",
        seed=0,
        settings=None,
        info=None,
        text="a good film",
        label="pos",
        **metrics,
    ):
        """Write a run. `info` changes its record's `model`, which `format=1` would not hold."""
        verdicts = [Verdict(index, text, label, label, "survived", 3, False) for index in range(n)]
        start = text.index("good")
        for index in broken:
            verdicts[index].outcome = "broken"
            verdicts[index].adversarial_prediction = "neg"
            verdicts[index].swaps = [Swap(start, start + 4, "good", "fine")]
        for outcome, indices in [("misclassified", wrong), ("certified", certified)]:
            for index in indices:
                verdicts[index].outcome = outcome
        settings = {"split": "test", "max_queries": None} | (settings or {})
        groups = [settings.get(group) for group in ("model", "defense", "optimizer", "victim")]
        inputs = {"dataset": {"name": "demo"} | settings.get("dataset", {})}
        training = digest(model, defense, groups, inputs["dataset"].get("max_train"), info)
        described = {"weights": digest(training, seed)}
        if model:
            described |= {"training": training, "training_inputs": inputs}
        clean, attacked = (n - len(wrong)) / n, (n - len(wrong) - len(broken)) / n
        record = {
            "format": 2,
            "command": "attack",
            "status": "done",
            "n": n,
            "clean_accuracy": clean,
            "attacked_accuracy": attacked,
            "certified_accuracy": len(certified) / n if certified else None,
            "accuracy_by_swaps": [[0, clean], [1, attacked]],
            "queries": n,
            "attack_seconds": 2.0,
            "axes": {"dataset": "demo", "attack": attack, "model": model, "defense": defense},
            "seed": seed,
            "model_key": described["weights"] if model else None,
            "model": described | (info or {}),
            "data": {"name": "demo", "split": "test", "fingerprint": "texts"},
            "threat": {"name": "papers", "fingerprint": "rules", "candidates": 4},
            "settings": settings | inputs,
        } | metrics
        if record["format"] == 1:
            del record["model"]
        job = self.folder / str(self.jobs)
        self.jobs += 1
        write_verdicts(job / "examples.jsonl", verdicts)
        write_json(job / "metrics.json", record)
        return job

    def victim(self, name, broken=(), **keys):
        outside = {"model": None, "defense": None, "seed": None}
        return self.add(broken, settings={"victim": {"name": name}}, **outside | keys)

    def without_result(self, name, status, **keys):
        record = {"format": 2, "command": "attack", "status": status}
        write_json(self.folder / name / "metrics.json", record | keys)

    def comparisons(self):
        return arrange(read_runs(self.folder)[0])

    def tables(self, kind="attacks"):
        return [table for table in comparison_tables(self.comparisons()) if table.kind == kind]

    def rows(self, kind="attacks"):
        """Return the only table of a kind, as a dict for each row."""
        (table,) = self.tables(kind)
        headers, rows = table.plain()
        return [dict(zip(headers, row, strict=True)) for row in rows]


@pytest.fixture
def sweep(tmp_path):
    return Sweep(tmp_path / "sweep")


@pytest.fixture
def no_plots(monkeypatch):
    """Leave the plots, which are slow, out of reports."""
    monkeypatch.setattr("synshield.report.build.draw_plots", lambda comparisons: [])
