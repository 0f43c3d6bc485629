import pytest

from synshield.evaluation.results import Results
from synshield.files import digest, write_json
from synshield.records.verdicts import Verdict, write_verdicts
from synshield.report.grids import arrange
from synshield.report.records import read_results
from synshield.report.tables import grid_tables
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
        text="a good film",
        label="pos",
        **metrics,
    ):
        verdicts = [Verdict(index, text, label, label, "survived", 3, False) for index in range(n)]
        start = text.index("good")
        for index in broken:
            verdicts[index].outcome = "broken"
            verdicts[index].adversarial_prediction = "neg"
            verdicts[index].swaps = [Swap(start, start + 4, "good", "fine")]
        for outcome, indices in [("misclassified", wrong), ("certified", certified)]:
            for index in indices:
                verdicts[index].outcome = outcome
        threat = {"name": "papers", "fingerprint": "rules", "candidates": 4}
        settings = {"split": "test", "max_queries": None} | (settings or {})
        trained = [settings.get(group) for group in ("model", "defense", "optimizer")]
        record = Results(verdicts, attack, threat, 2.0, bool(certified)).metrics() | {
            "format": 1,
            "command": "attack",
            "status": "done",
            "axes": {"dataset": "demo", "attack": attack, "model": model, "defense": defense},
            "seed": seed,
            "model_key": digest(model, defense, seed, trained),
            "data": {"name": "demo", "split": "test", "fingerprint": "texts"},
            "settings": settings,
        }
        job = self.folder / str(self.jobs)
        self.jobs += 1
        write_verdicts(job / "examples.jsonl", verdicts)
        write_json(job / "metrics.json", record | metrics)
        return job

    def victim(self, name, broken=(), **keys):
        outside = {"model": None, "defense": None, "seed": None, "model_key": None}
        return self.add(broken, settings={"victim": {"name": name}}, **outside | keys)

    def grids(self):
        return arrange(read_results(self.folder).records)

    def tables(self, kind="attacks"):
        return [table for table in grid_tables(self.grids()) if table.kind == kind]

    def rows(self, kind="attacks"):
        """Return the only table of a kind, as a dict for each row."""
        (table,) = self.tables(kind)
        headers, rows = table.plain()
        return [dict(zip(headers, row, strict=True)) for row in rows]


@pytest.fixture
def sweep(tmp_path):
    return Sweep(tmp_path / "sweep")
