"""Several jobs in one output folder, and folders and stores of format 1."""

import json
import shutil
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest
import yaml
from commands import TINY, jobs_in, metrics_in, write_reviews
from filelock import FileLock

import synshield
from synshield.evaluation.evaluator import Evaluator
from synshield.jobs import attack
from synshield.report.grouping import arrange
from synshield.report.runs import read_runs

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format1_job"
OLD_SWEEP = (
    "-m model.embedding_size=8 model.filters=4 dataset.max_train=200 optimizer.lr=0.05 "
    "optimizer.batch_size=32 trainer.max_epochs=2 trainer.precision=32-true "
    "trainer.enable_progress_bar=false samples=6 defense=normal,atfl hydra.sweep.dir=sweep"
)
X = Path("x")


def contents(folder):
    """Return the files of the jobs in a folder, less the locks and the sweep's status."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size]
    return {f.relative_to(folder): f.read_bytes() for f in files if ".jobs" not in f.parts}


@pytest.fixture
def in_x(run, checkpoint):
    def in_x(*settings, fails=False):
        fixed = [f"checkpoint={checkpoint}", "samples=5", "hydra.run.dir=x", "hydra.sweep.dir=x"]
        return run("attack", *fixed, *settings, fails=fails)

    return in_x


def test_another_job_keeps_every_file_of_the_first(run):
    run("train", *TINY, "hydra.run.dir=x")
    before = contents(X)
    assert {"metrics.csv", "train.log", "config.yaml"} <= {path.name for path in before}
    run("train", *TINY, "hydra.run.dir=x", "seed=1")
    assert contents(X / "earlier/1") == before
    assert (
        metrics_in(X)["seed"] == yaml.safe_load((X / ".hydra/config.yaml").read_text())["seed"] == 1
    )
    assert (X / "train.log").read_text().count("Clean accuracy") == 1


def test_the_same_job_repeats_in_place(in_x):
    in_x("attack=fgpm", "seed=1")
    in_x("seed=1", "attack=fgpm", "fail_under=0", "reuse=false")
    assert not (X / "earlier").exists()


def test_the_same_keys_on_a_changed_file_keep_the_first_result(in_x):
    for split in ("test", "train"):
        in_x("attack=fgpm", f"dataset.test={write_reviews(Path('t.csv'), split)}")
    assert metrics_in(X)["data"] != metrics_in(X / "earlier/1")["data"]


def test_a_job_that_fails_leaves_no_other_jobs_figures_in_their_place(in_x, monkeypatch):
    in_x("attack=fgpm")
    before = contents(X)
    monkeypatch.setattr(Evaluator, "sum_up", lambda *_: sys.exit(1))
    in_x("attack=gsa", fails=True)
    assert not (X / "metrics.json").exists()
    assert contents(X / "earlier/1") == before


@pytest.mark.parametrize(
    "mistake", ["dataset.test=typo.csv", "max_queries=0", "checkpoint=typo.ckpt", "seed=${typo}"]
)
def test_a_job_that_is_refused_leaves_the_folder_as_it_was(mistake, in_x):
    in_x(mistake, fails=True)
    assert not (X / ".hydra").exists()
    for name in ("fgpm", "gsa"):
        in_x(f"attack={name}")
        before = contents(X), sorted(X.rglob("*"))
        in_x(mistake, fails=True)
        assert (contents(X), sorted(X.rglob("*"))) == before
    assert read_runs(X)[1] == []


def test_a_sweep_repeats_in_place_and_is_extended_without_loss(in_x):
    for _ in range(2):
        in_x("-m", "attack=fgpm,gsa")
    before = contents(X)
    in_x("-m", "attack=pwws,fgpm,gsa")
    assert contents(X / "earlier/1") == before
    assert [job["reused_texts"] for job in jobs_in(X)] == [0, 5, 5]
    runs, problems = read_runs(X)
    (grid,) = arrange(runs)
    assert (len(grid.rows), len(grid.columns), problems) == (1, 3, [])


def test_a_skipped_job_deletes_nothing(run, in_x):
    in_x("-m", "attack=fgpm", "hydra.sweep.subdir=only")
    before = contents(X / "only")
    run("attack", "-m", "model=bert", "defense=ibp", "hydra.sweep.dir=x", "hydra.sweep.subdir=only")
    assert metrics_in(X / "only")["status"] == "skipped"
    assert contents(X / "only/earlier/1") == before


def test_a_repeat_that_fails_keeps_the_result(in_x, monkeypatch):
    in_x("-m", "attack=fgpm")
    before = (X / "0/metrics.json").read_bytes()
    monkeypatch.setattr(Evaluator, "sum_up", lambda *_: 1 / 0)
    in_x("-m", "attack=fgpm", fails=True)
    assert metrics_in(X / "0")["status"] == "failed"
    assert (X / "0/earlier/1/metrics.json").read_bytes() == before


@pytest.mark.parametrize("source", ["attack=fgpm", "-m attack=fgpm,gsa"])
def test_a_transfer_into_its_source_keeps_the_source(source, in_x):
    in_x(*source.split())
    before = set(contents(X).values())
    for _ in range(2):
        in_x("transfer=x")
        assert before <= set(contents(X).values())
        commands = sorted(metrics_in(path.parent)["command"] for path in X.rglob("metrics.json"))
        count = source.count(",") + 1
        assert commands == ["attack"] * count + ["transfer"] * count


@pytest.mark.parametrize("name", ["metrics.json", "examples.jsonl"])
def test_a_transfer_names_a_truncated_file(name, in_x):
    in_x("attack=fgpm")
    whole = (X / name).read_text()
    for part in (whole[:50], whole[: whole.index("\n") + 1]):
        (X / name).write_text(part)
        assert (
            f"{X / name} cannot be read" in in_x("transfer=x", "hydra.run.dir=y", fails=True).exit
        )


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_a_folder_that_is_in_use_is_refused(flags, in_x):
    in_x(*flags, "attack=fgpm")
    before = contents(X)
    with FileLock(X / (".sweep.lock" if flags else ".job.lock")):
        assert "is writing to" in in_x(*flags, "attack=gsa", fails=True).exit
    assert contents(X) == before


def test_a_job_starts_with_its_final_settings(in_x, monkeypatch):
    jobs, run = [], attack.run
    monkeypatch.setattr(attack, "run", lambda job: jobs.append((job, job.settings)) or run(job))
    in_x("attack=fgpm")
    ((job, at_start),) = jobs
    assert at_start["dataset"]["max_train"] == 200  # the checkpoint's
    job["dataset"].clear()
    assert job.settings == at_start
    with pytest.raises(FrozenInstanceError):
        job.folder = None


def test_the_record_says_which_model_and_training(run):
    sweep = run(
        "train", "-m", *TINY, "trainer.max_epochs=1", "dataset.max_train=50,60", "seed=0,1"
    ).folder
    models = [job["model"] for job in jobs_in(sweep)]
    assert [model["training_texts"] for model in models] == [50, 50, 60, 60]
    assert len({model["weights"] for model in models}) == 4
    assert models[0]["training"] == models[1]["training"] != models[2]["training"]
    copy = shutil.copy(jobs_in(sweep)[0]["checkpoint"], "copy.ckpt")
    assert (
        run("attack", f"checkpoint={copy}", "attack=fgpm", "samples=3").metrics["model"]
        == models[0]
    )


def test_a_store_and_a_sweep_of_format_1_are_reused_and_extended(run):
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    known = json.loads(Path("probabilities.json").read_text())
    for key, probabilities in known["first_class"].items():
        model = synshield.load(f"store/{key}/model.ckpt")
        assert model.predict_proba(known["texts"])[:, 0] == pytest.approx(probabilities, abs=1e-5)

    old = jobs_in(Path("sweep"))
    run("attack", *OLD_SWEEP.split(), "attack=fgpm")
    for before, after in zip(old, jobs_in(Path("sweep")), strict=True):
        assert after["train_seconds"] is None
        assert before.keys() <= after.keys()
        assert after["model"]["training_texts"] == 200
        for key in ("model_key", "outcomes", "data", "threat"):
            assert after[key] == before[key]
    assert not list(Path("sweep").glob("*/earlier"))

    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    run("attack", *OLD_SWEEP.split(), "attack=gsa")
    (grid,) = arrange(read_runs(Path("sweep"))[0])
    assert (len(grid.rows), len(grid.columns)) == (2, 2)
