"""Result folders that version 0.1 wrote give the tables that its report gave."""

import json
from pathlib import Path

from synshield.report.build import write_report

FIXTURES = Path(__file__).parents[1] / "fixtures/format1"
# The one change: where rows had different training data, each now says which.
ADDED_LABELS = {"normal": "normal (dataset.max_train=400)", "sem": "sem (dataset.max_train=800)"}
MIXED_TABLES = ("Accuracy under attack", "Seconds", "Queries a text")


def test_the_tables_are_those_of_the_version_that_wrote_the_results(tmp_path, no_plots):
    expected = json.loads((FIXTURES / "report_tables.json").read_bytes())
    tables = write_report(FIXTURES / "results", tmp_path).tables
    assert len(expected) == 6
    for table, old in zip(tables, expected, strict=True):
        if old["title"].startswith(MIXED_TABLES):
            for row in old["rows"]:
                row["Defense"] = ADDED_LABELS.get(row["Defense"], row["Defense"])
        assert table.plain() == (list(old["rows"][0]), [list(r.values()) for r in old["rows"]])
        assert (table.title, table.notes) == (old["title"], old["notes"])
        assert table.warnings == old["warnings"]
