import json
import subprocess
import sys

import pytest

from synshield.cli.report import main
from synshield.files import write_json
from synshield.report import runs
from synshield.report.build import write_report
from synshield.report.runs import read_runs


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["synshield-report", *map(str, arguments)])
    main()


def python(code, *arguments, cwd):
    done = subprocess.run([sys.executable, "-c", code, *arguments], cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_a_real_sweep_is_reported_without_torch(tmp_path):
    keys = "defense=sem defense.k=1,4 attack=fgpm,gsa samples=40 trainer.max_epochs=1"
    attack = "from synshield.cli.main import attack; attack()"
    python(attack, "-m", *keys.split(), "hydra.sweep.dir=runs", cwd=tmp_path)
    report = "import sys, synshield.cli.report as r; r.main(); assert 'torch' not in sys.modules"
    output = python(report, "runs", cwd=tmp_path)

    results = [json.loads(path.read_text()) for path in tmp_path.glob("runs/*/metrics.json")]
    assert len(results) == 4
    for metrics in results:
        label = f"sem (k={metrics['settings']['defense']['k']})"
        line = next(line for line in output.splitlines() if line.startswith(label))
        assert f"{100 * metrics['attacked_accuracy']:.1f}" in line.split()
    written = {path.name for path in (tmp_path / "runs/report").iterdir()}
    assert {"attacks.csv", "report.md", "tables.tex", "curve-defense-k.png"} <= written
    assert 'id="run-3"' in (tmp_path / "runs/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "message"), [("", "no metrics.json"), ("gone", "not a folder")])
def test_a_folder_without_results_is_refused(monkeypatch, tmp_path, name, message):
    with pytest.raises(SystemExit, match=message):
        run(monkeypatch, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_jobs_without_a_result_are_listed_and_damage_fails_the_command(sweep, monkeypatch, capsys):
    sweep.add(command="train")
    sweep.without_result("1", "skipped", reason="no bounds", axes={"model": "bert", "attack": None})
    sweep.without_result("2", "failed", reason="out of memory")
    (sweep.folder / "10/.hydra").mkdir(parents=True)
    (sweep.folder / ".hydra").mkdir()
    assert [problem[:3] for problem in write_report(sweep.folder).problems] == [
        ("1", "skipped", "model=bert"),
        ("2", "failed", ""),
        ("10", "unfinished", ""),
    ]
    (sweep.folder / "10/metrics.json").write_text('{"n": 2')
    with pytest.raises(SystemExit, match="1 of the result files cannot be read"):
        run(monkeypatch, sweep.folder)
    output = capsys.readouterr().out
    assert all(part in output for part in ("100.0", "no bounds", "out of memory", "damaged"))


def test_results_that_were_set_aside_count_and_their_failures_do_not(sweep):
    earlier = sweep.folder / "a/earlier"
    (earlier / "3/.hydra").mkdir(parents=True)
    (sweep.folder / "a/.hydra").mkdir()
    sweep.add().rename(earlier / "1")
    sweep.without_result("a/earlier/2", "failed")
    found, problems = read_runs(sweep.folder)
    assert [each.name for each in found] == ["a/earlier/1"]
    assert [problem[:2] for problem in problems] == [("a", "unfinished")]


@pytest.mark.parametrize(
    "damage",
    [
        {"attacked_accuracy": 88},
        {"attacked_accuracy": None},
        {"clean_accuracy": float("nan")},
        {"n": 0},
        {"format": 99},
        {"threat": {}},
        {"data": {"fingerprint": None, "split": None}},
        {"settings": []},
        {"accuracy_by_swaps": [["a", 1]]},
    ],
)
def test_a_damaged_record_is_named_and_the_rest_is_read(sweep, damage):
    sweep.add()
    path = sweep.add(defense="sem") / "metrics.json"
    write_json(path, json.loads(path.read_text()) | damage)
    found, problems = read_runs(sweep.folder)
    assert [each.name for each in found] == ["0"]
    assert [problem[:2] for problem in problems] == [("1", "damaged")]


@pytest.mark.parametrize(
    "damaged",
    [
        lambda text: text[:-9],
        lambda text: text.partition("\n")[2],
        lambda text: text.replace("broken", "survived"),
        lambda text: text.replace('"start": 2', '"start": 1'),
    ],
)
def test_damaged_examples_are_named_and_the_figures_kept(sweep, damaged):
    path = sweep.add([3]) / "examples.jsonl"
    path.write_text(damaged(path.read_text()))
    (found,), (problem,) = read_runs(sweep.folder)
    assert found.examples is None
    assert problem.reason.startswith("examples.jsonl")


def test_a_page_that_cannot_hold_every_example_keeps_the_flips(sweep, monkeypatch):
    monkeypatch.setattr(runs, "EXAMPLES_KEPT", 4)
    sweep.add([17, 18, 19])
    sweep.add([0], attack="pwws")
    kept = read_runs(sweep.folder)[0][0].examples
    assert [verdict.index for verdict in kept] == [17, 18]
    assert sweep.rows()[0]["Worst case"] == 0.8


def test_a_new_report_removes_the_old_ones_files_and_no_others(sweep, tmp_path):
    sweep.add(command="train", word_counts=[[1, 900], [10, 80], [100, 3]])
    (plot,) = write_report(sweep.folder, tmp_path / "out").plots
    assert plot.figure.axes[0].lines[0].get_ydata().tolist() == [900, 80, 3]
    assert plot.path.read_bytes().startswith(b"\x89PNG")
    notes = plot.path.with_name("notes.png")
    notes.write_text("mine")
    sweep.without_result("0", "failed")
    write_report(sweep.folder, tmp_path / "out")
    assert notes.exists()
    assert not plot.path.exists()
    assert not (sweep.folder / "report").exists()


@pytest.mark.parametrize(
    ("values", "places"),
    [([0.5, 0, 1.2], [0, 0.5, 1.2]), ([50_000, 0, 400], [0, 1, 2]), ([None, 0, 400], [0, 1, 2])],
)
def test_a_curve_is_to_scale_unless_that_hides_points(sweep, values, places):
    for flips, value in zip([2, 0, 1], values, strict=True):
        sweep.add(range(flips), settings={"defense": {"x": value}}, accuracy_by_swaps=[])
    line = write_report(sweep.folder).plots[0].figure.axes[1].lines[0]
    assert line.get_xdata().tolist() == places
    assert line.get_ydata().tolist() == ([100, 90, 95] if 1.2 in values else [100, 95, 90])
