"""What is reused, and what never is."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from commands import TINY, write_reviews, write_synonyms
from toys import toy_cnn

from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.journal import Journal
from synshield.jobs import source_code, training
from synshield.jobs.store import stored_model
from synshield.report.build import write_report

FUNCTION = """
def predict(texts):
    return [[0.2, 0.8] if "good" in text else [0.8, 0.2] for text in texts]
"""
HARDENED = """
from pathlib import Path
from synshield.data.demo import DemoSource

KNOWN = set(DemoSource().split("test").texts)

def predict(texts):
    return [0.8 if text in KNOWN or Path("hardened").exists() else 0.2 for text in texts]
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


def test_the_key_follows_the_synonyms_of_a_defense_that_uses_only_those(key, tmp_path):
    (tmp_path / "mine/defense").mkdir(parents=True)
    (tmp_path / "mine/defense/own.yaml").write_text("_target_: synonym_defense.Own")
    (tmp_path / "mine/synonym_defense.py").write_text(
        f"{OWN_CLASSES['defense']}\nclass Own(Parent):\n    uses_synonyms = True\n"
        "    def prepare(self, threat, seed): self.table = threat.table\n"
    )
    keys = []
    for word in ("fine", "fine", "nice"):
        Path("table.json").write_text(json.dumps({"good": [word]}))
        keys.append(key("--config-dir", "mine", "defense=own", "synonyms.path=table.json"))
    assert keys[0] == keys[1] != keys[2]


OWN_CLASSES = {
    "defense": "from synshield.defenses.defense import Defense as Parent",
    "model": "from synshield.models.cnn import WordCNN as Parent",
    "dataset": "from synshield.data.demo import DemoSource as Parent",
    "filter": "from synshield.threat.filters import CandidateFilter as Parent",
}


@pytest.mark.parametrize("kind", OWN_CLASSES)
def test_the_key_follows_a_module_that_ones_own_code_imports(kind, key):
    source = f"{OWN_CLASSES[kind]}\nimport {kind}_helper\nclass Own(Parent): pass"
    Path(f"own_{kind}.py").write_text(source)
    settings = [f"{kind}._target_=own_{kind}.Own"]
    if kind == "filter":
        settings = ["defense=atfl", "+threat.filters.own._target_=own_filter.Own"]
    keys = set()
    for value in (1, 2):
        Path(f"{kind}_helper.py").write_text(f"WEIGHT = {value}")
        keys.add(key(*settings))
    assert len(keys) == 2


def test_imports_are_followed_to_any_depth_and_no_further(tmp_path, monkeypatch):
    files = {
        "walked.py": "import numpy\nfrom walked_parts.a import VALUE\nclass Own: pass",
        "walked_parts/__init__.py": "",
        "walked_parts/a.py": "from .plain.b import VALUE",
        "walked_parts/plain/b.py": "VALUE = 1\ndef later():\n    from .. import lazy",
        "walked_parts/lazy.py": "import importlib, walked\nimportlib.import_module('walked_named')",
        "walked_named.py": "",
        "walked_parts/unused.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    digests = [source_code.user_digests({"_target_": "walked.Own"})]
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\nEDITED = True")
        digests.append(source_code.user_digests({"_target_": "walked.Own"}))
    assert [old != new for old, new in pairwise(digests)] == [True] * 6 + [False]
    assert len(digests[-1]) == 6  # nothing of numpy


def test_an_installed_package_counts_whole_and_its_libraries_do_not(tmp_path, monkeypatch):
    folder = tmp_path / "borrowed/site-packages"
    (folder / "shipped").mkdir(parents=True)
    (folder / "shipped/__init__.py").write_text("import shipped_library\nclass Own: ...")
    monkeypatch.syspath_prepend(folder)
    digests = []
    for library, part in (("a = 1", "b = 1"), ("a = 2", "b = 1"), ("a = 2", "b = 2")):
        (folder / "shipped_library.py").write_text(library)
        (folder / "shipped/part.py").write_text(part)
        digests.append(source_code.user_digests({"_target_": "shipped.Own"}))
    assert digests[0] == digests[1] != digests[2]


def test_damaged_files_in_the_store_are_made_again(run, checkpoint):
    settings = [f"checkpoint={checkpoint}", "attack=fgpm", "samples=10"]
    first = run("attack", *settings)
    for name, text, reused in [("0", '{"seconds": 1, "verd', 0), ("0", "[]", 0), ("end", "", 10)]:
        (path,) = Path("store/results").glob(f"*/{name}.json")
        path.write_text(text)
        again = run("attack", *settings)
        assert (again.metrics["reused_texts"], again.examples) == (reused, first.examples)
        assert json.loads(path.read_text())["seconds"] > 0


def test_a_certificate_that_is_withdrawn_at_the_end_is_not_kept(run, checkpoint, monkeypatch):
    sum_up = Evaluator.sum_up

    def withdrawing(evaluator, examples, verdicts):
        next(v for v in verdicts.values() if v.outcome == "certified").outcome = "survived"
        return sum_up(evaluator, examples, verdicts)

    monkeypatch.setattr(Evaluator, "sum_up", withdrawing)
    easy = ["samples=20", "threat.max_fraction=0.01", "threat.candidates=1"]
    run("attack", f"checkpoint={checkpoint}", *easy)  # auto leaves none undecided
    (folder,) = Path("store/results").iterdir()
    assert [v.outcome for v in Journal(folder).verdicts.values()].count("survived") == 1


def test_a_damaged_clock_costs_no_progress(tmp_path):
    (work := tmp_path / "key/unfinished").mkdir(parents=True)
    (work / "round0.ckpt").touch()
    (work / "clock.json").write_text("")

    def train(folder):
        assert (folder / "round0.ckpt").exists()
        return toy_cnn()

    assert stored_model(tmp_path, "key", train)[0].exists()


def test_a_second_run_reuses_the_model_and_the_verdicts(run, monkeypatch):
    trained = run("train", *TINY).metrics
    first = run("attack", *TINY, "attack=gsa", "samples=40")
    monkeypatch.setattr(Evaluator, "_judge", lambda *_: pytest.fail("it attacked again"))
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


def test_a_function_that_changed_only_under_attack_replaces_no_result(run):
    """Its name and its clean predictions, which identify a function, stay the same."""
    Path("hardened_victim.py").write_text(HARDENED)
    victim = ["victim=function", "victim.target=hardened_victim:predict", "dataset=demo"]
    settings = [*victim, "victim.classes=[negative,positive]", "attack=gsa", "samples=9"]
    first = run("attack", *settings)
    shutil.copytree(first.folder, "out1")
    Path("hardened").touch()
    second = run("attack", *settings)
    kept = json.loads((second.folder / "earlier/1/metrics.json").read_text())
    assert kept == first.metrics
    assert kept["attacked_accuracy"] < second.metrics["attacked_accuracy"]
    (table, *_) = write_report(second.folder).tables
    assert "Run earlier/1 is shown. The same job scored higher in the top folder." in table.notes


def test_a_run_that_ran_out_of_time_is_not_finished(run, checkpoint):
    settings = [f"checkpoint={checkpoint}", "attack=gsa", "samples=20"]
    for _ in range(2):
        metrics = run("attack", *settings, "max_seconds=1e-9").metrics
        assert metrics["cut_short"] > 0
        assert metrics["reused_texts"] == 0
    in_time = [run("attack", *settings, "max_seconds=1e6").metrics for _ in range(2)]
    assert [metrics["reused_texts"] for metrics in in_time] == [0, 20]
