"""Ctrl-C and a full disk. SIGKILL is in test_sweeps, and pre-emption in test_processes."""

import json
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from commands import TINY, same_weights

from synshield.evaluation.evaluator import Evaluator
from synshield.models.cnn import WordCNN
from synshield.training import resume
from synshield.training.module import DefendedClassifier


@pytest.fixture(autouse=True)
def _ctrl_c_works():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupt(monkeypatch, owner, name, *at):
    """Press Ctrl-C in these calls of a method, counted from 0. Return the list of all calls."""
    method, calls = getattr(owner, name), []

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) - 1 in at:
            signal.raise_signal(signal.SIGINT)
        return method(*arguments)

    monkeypatch.setattr(owner, name, interrupted)
    return calls


@contextmanager
def disk_full_after(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


# An epoch has 7 steps. Within one, progress is saved after steps 2, 4 and 6, or never.
@pytest.mark.parametrize(
    ("defense", "wait", "stops", "steps"),
    [
        ("normal", 600, (9, 19), 28 + 3 + 3),
        ("atfl", 0, (3, 9, 16, 26), 28 + 6),
        ("at", 600, (37,), 56 + 3 + 7),
    ],
)
def test_stopped_training_resumes_to_the_same_weights(
    defense, wait, stops, steps, run, monkeypatch
):
    settings = [*TINY, f"defense={defense}", "trainer.max_epochs=4"]
    unbroken = run("train", *settings, "store=unbroken").metrics
    monkeypatch.setattr(resume, "SECONDS_BETWEEN_SAVES", wait)
    monkeypatch.setattr(resume, "STEPS_BETWEEN_LOOKS", 2)
    calls = interrupt(monkeypatch, DefendedClassifier, "training_step", *stops)
    for _ in stops:
        assert run("train", *settings, fails=True).exit == 130
        assert not list(Path("store").glob("*/model.ckpt"))
    resumed = run("train", *settings).metrics
    assert same_weights(resumed["checkpoint"], unbroken["checkpoint"])
    assert len(calls) <= steps
    assert not list(Path("store").glob("*/unfinished"))


def test_saved_progress_cannot_run_code(run, monkeypatch):
    class Planted:
        def __reduce__(self):
            return Path.touch, (Path("ran").absolute(),)

    interrupt(monkeypatch, DefendedClassifier, "training_step", 8)
    run("train", *TINY, fails=True)
    (progress,) = Path("store").glob("*/unfinished/*.ckpt")
    torch.save({"state_dict": Planted()}, progress)
    refusal = run("train", *TINY, fails=True).exit
    assert f"Delete {progress.absolute()}" in refusal
    assert not Path("ran").exists()


def test_sigterm_is_not_turned_into_success(run, monkeypatch):
    handlers = set()
    monkeypatch.setattr(
        DefendedClassifier,
        "on_train_epoch_end",
        lambda _: handlers.add(signal.getsignal(signal.SIGTERM)),
    )
    run("train", *TINY)
    assert handlers == {signal.getsignal(signal.SIGTERM)}


def test_a_stopped_attack_resumes_and_counts_its_earlier_time(run, checkpoint, monkeypatch):
    monkeypatch.setattr(WordCNN, "tokens_per_search", 300)
    settings = [f"checkpoint={checkpoint}", "attack=gsa", "samples=60"]
    calls = interrupt(monkeypatch, Evaluator, "_judge", 3)
    stopped = run("attack", *settings, fails=True)
    assert not (stopped.folder / "metrics.json").exists()
    kept = list(Path("store/results").glob("*/*.json"))
    assert len(kept) == 3
    kept[0].write_text(json.dumps(json.loads(kept[0].read_text()) | {"seconds": 1000}))
    resumed = run("attack", *settings)
    assert resumed.metrics["reused_texts"] == sum(len(call[2]) for call in calls[:3])
    assert sum(len(call[2]) for call in calls[4:]) == 60 - resumed.metrics["reused_texts"]
    assert resumed.metrics["attack_seconds"] > 1000
    assert resumed.examples == run("attack", *settings, "reuse=false").examples


@pytest.mark.parametrize("epochs", [1, 2])  # the model is written first, or else the progress
def test_a_full_disk_leaves_no_half_written_model(epochs, run, capsys):
    settings = [*TINY, "model.embedding_size=128", f"trainer.max_epochs={epochs}"]
    with disk_full_after(30_000):
        refusal = run("train", *settings, fails=True).exit
    assert "no room on the disk" in refusal
    assert "Traceback" not in capsys.readouterr().err
    assert not [*Path("store").rglob("*.ckpt"), *Path("store").rglob(".*.partial")]
    assert run("train", *settings).metrics["train_seconds"] > 0


def test_a_full_disk_leaves_finished_results_whole(run, checkpoint, capsys):
    settings = [f"checkpoint={checkpoint}", "attack=fgpm", "samples=all"]
    first = run("attack", *settings)
    before = first.metrics, first.examples
    with disk_full_after(30_000):
        again = run("attack", *settings, f"hydra.run.dir={first.folder}", fails=True)
        other = run("attack", *settings, "attack=gsa", fails=True)
    assert "no room on the disk" in again.exit
    assert (first.metrics, first.examples) == before
    assert not (other.folder / "metrics.json").exists()
    assert run("attack", *settings, "attack=gsa").metrics["reused_texts"] == 0


def test_what_a_killed_writer_left_is_ignored_and_removed(run):
    checkpoint = Path(run("train", *TINY).metrics["checkpoint"])
    leftover = checkpoint.rename(checkpoint.with_name(".model.ckpt.0.partial"))
    assert run("train", *TINY).metrics["train_seconds"] > 0
    assert not leftover.exists()
