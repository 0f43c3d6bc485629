"""The benchmarks that need no other environment still run. Nothing here looks at a time."""

import runpy
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
TINY = "dataset.max_train=130 trainer.max_epochs=1 model.embedding_size=16"
RUNS = {
    f"attack_cost.py fgpm --texts 1,8 {TINY}": "clean pass over 8 texts",
    f"epochs.py sem,atfl {TINY}": "normal epochs",
    f"plain_training.py {TINY}": "times faster, on 130 texts",
    f"plain_training.py model=bilstm model.units=8 {TINY}": "times faster, on 130 texts",
    f"limits.py samples=8 {TINY}": "an epoch of 130 texts",
    f"limits.py model=bilstm model.units=8 samples=8 {TINY}": "an epoch of 130 texts",
    f"lstm_rounding.py model=lstm model.units=8 samples=4 {TINY}": "logits differ by",
    f"one_text.py samples=4 {TINY}": "On 3 more texts",
    "reading.py 200": "200 rows",
}


@pytest.mark.parametrize("command", RUNS)
def test_a_benchmark_runs(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr("attack_cost.timed", lambda work: (1.0, work()))
    monkeypatch.setattr(sys, "argv", command.split())
    runpy.run_path(str(BENCHMARKS / sys.argv[0]), run_name="__main__")
    assert RUNS[command] in capsys.readouterr().out
