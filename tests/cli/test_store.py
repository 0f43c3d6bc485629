"""What is reused, and what never is."""

import shutil
from pathlib import Path

import pytest
from commands import TINY, write_reviews, write_synonyms

from synshield.evaluation.evaluator import Evaluator
from synshield.jobs import source_code, training

FUNCTION = """
def predict(texts):
    return [[0.2, 0.8] if "good" in text else [0.8, 0.2] for text in texts]
"""


@pytest.fixture
def key(run, monkeypatch):
    """Return the store's key for some settings, without training."""

    def stop(store, key, train):
        raise SystemExit(key)

    monkeypatch.setattr(training, "stored_model", stop)

    def key(*settings):
        found = run("attack", "attack=fgpm", *settings, fails=True).exit
        assert "-cnn-" in found
        return found

    return key


def test_the_key_follows_whatever_changes_the_weights(key):
    changes = [
        "",
        "seed=1",
        "model.filters=9",
        "optimizer.lr=0.5",
        "trainer.max_epochs=7",
        "trainer.devices=2 trainer.accelerator=cpu",
        "dataset.max_train=50",
        "defense=atfl",
        "defense=atfl defense.alpha=0.125",
        "defense=atfl threat.max_fraction=0.5",
    ]
    keys = [key(*change.split()) for change in changes]
    assert len(set(keys)) == len(changes)


def test_the_key_ignores_what_does_not(key):
    idle = "samples=5 split=validation threat.candidates=2 shards=2 trainer.accelerator=cpu"
    idle += " trainer.strategy=ddp trainer.enable_progress_bar=false attack=gsa"
    assert key(*idle.split()) == key() == key("-m", "defense.alpha=0.125")


def test_the_key_follows_the_content_of_files_and_not_their_names(key, tmp_path):
    data, table = write_reviews(tmp_path / "a.csv"), write_synonyms(tmp_path / "a.json")

    def of(data, table):
        files = [f"dataset.train={data}", f"synonyms.path={table}"]
        return key("dataset=file", "threat=papers", "defense=sem", "embeddings.path=random", *files)

    first = of(data, table)
    assert of(shutil.copy(data, "b.csv"), shutil.copy(table, "b.json")) == first
    data.write_text(data.read_text().replace("e", "a", 5).replace("taxt,labal", "text,label"))
    table.write_text('{"good": ["fine"]}')
    assert len({first, of(data, "b.json"), of("b.csv", table)}) == 3


def test_the_key_follows_the_code_of_ones_own_defense(key, tmp_path):
    (tmp_path / "mine/defense").mkdir(parents=True)
    (tmp_path / "mine/defense/own.yaml").write_text("_target_: keyed_defense.Own")
    source = "from synshield.defenses.defense import Defense\nclass Own(Defense): pass\n"
    keys = []
    for text in (source, source, source + "Own.name = 'edited'"):
        (tmp_path / "mine/keyed_defense.py").write_text(text)
        keys.append(key("--config-dir", "mine", "defense=own"))
    assert keys[0] == keys[1] != keys[2]


def test_a_second_run_reuses_the_model_and_the_verdicts(run, monkeypatch):
    trained = run("train", *TINY).metrics
    first = run("attack", *TINY, "attack=gsa", "samples=40")
    monkeypatch.setattr(Evaluator, "judge", lambda *_: pytest.fail("it attacked again"))
    second = run("attack", *TINY, "attack=gsa", "samples=40", "fail_under=0")
    assert trained["train_seconds"] > 0
    assert first.metrics["train_seconds"] is None
    assert first.metrics["checkpoint"] == trained["checkpoint"]
    assert (first.metrics["reused_texts"], second.metrics["reused_texts"]) == (0, 40)
    assert second.metrics["attack_seconds"] == first.metrics["attack_seconds"] > 0
    assert second.examples == first.examples


def test_verdicts_are_not_reused_after_any_change_that_could_matter(run, checkpoint, monkeypatch):
    copy, data = Path(shutil.copy(checkpoint, "m.ckpt")), write_reviews(Path("t.csv"), count=8)

    def reused(*settings):
        fixed = [f"checkpoint={copy}", f"dataset.test={data}", "attack=fgpm"]
        return run("attack", *fixed, *settings).metrics["reused_texts"]

    assert (reused(), reused(f"checkpoint={checkpoint}")) == (0, 8)
    for change in (
        "attack.steps=1",
        "threat.candidates=1",
        "max_queries=2",
        "seed=1",
        "reuse=false",
    ):
        assert reused(change) == 0, change
    write_reviews(data, "train", count=8)
    assert reused() == 0
    shutil.copy(run("train", *TINY, "seed=1").metrics["checkpoint"], copy)
    assert (reused(), reused()) == (0, 8)
    edited = shutil.copytree(source_code.PACKAGE, "edited", ignore=shutil.ignore_patterns("*.pyc"))
    with Path(edited, "attacks/fgpm.py").open("a") as source:
        source.write("# changed\n")
    monkeypatch.setattr(source_code, "PACKAGE", Path(edited))
    assert reused() == 0


def test_a_functions_verdicts_are_never_kept(run):
    Path("unkept_victim.py").write_text(FUNCTION)
    victim = ["victim=function", "victim.target=unkept_victim:predict"]
    settings = [*victim, "victim.classes=[negative,positive]", "dataset=demo", "attack=gsa"]
    assert run("attack", *settings, "samples=5").metrics["n"] == 5
    assert not Path("store").exists()


def test_a_run_that_ran_out_of_time_is_not_finished(run, checkpoint):
    settings = [f"checkpoint={checkpoint}", "attack=gsa", "samples=20"]
    for _ in range(2):
        metrics = run("attack", *settings, "max_seconds=1e-9").metrics
        assert metrics["cut_short"] > 0
        assert metrics["reused_texts"] == 0
    in_time = [run("attack", *settings, "max_seconds=1e6").metrics for _ in range(2)]
    assert [metrics["reused_texts"] for metrics in in_time] == [0, 20]
