"""`synshield.train`: the commands' training, from names or objects."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from commands import metrics_in, write_reviews, write_synonyms
from tiny_transformers import tiny_transformer

import synshield
from synshield.cli.main import attack as attack_command
from synshield.cli.main import train as train_command
from synshield.data.demo import DemoSource, demo_synonyms
from synshield.defenses.adversarial import ATFL
from synshield.defenses.ibp import IBP
from synshield.errors import UserError
from synshield.models.cnn import WordCNN
from synshield.models.lstm import WordLSTM
from synshield.presets import choices_of, preset, target_class
from synshield.report.grouping import arrange
from synshield.report.runs import read_runs
from synshield.threat.filters import CandidateFilter
from synshield.threat.fixed_words import FixedWords
from synshield.threat.model import ThreatModel

ROWS = DemoSource().split("test").sample(40, 0)
TEXTS, CLASSES = ROWS.texts, ROWS.classes
LABELS = [CLASSES[label] for label in ROWS.labels]
SMALL = {"embedding_size": 8, "filters": 4}
QUICK = {"embeddings": "random", "trainer": {"max_epochs": 1, "precision": "32-true"}}


def trained(model="cnn", labels=LABELS, **arguments):
    if not isinstance(arguments.get("threat"), ThreatModel):
        arguments = {"threat": "papers", "synonyms": demo_synonyms()} | arguments
    small = {"model_settings": SMALL} if model == "cnn" else {}
    return synshield.train(model, TEXTS, labels, **QUICK | small | arguments)


def same(one, other):
    pairs = zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize("name", choices_of("defense"))
def test_a_plain_defense_trains_as_its_name_does(name):
    defense = target_class(preset("defense", name))()
    model = WordCNN(CLASSES, **SMALL)
    settings, weights = dict(vars(defense)), copy.deepcopy(model)
    assert same(trained(model, defense=defense), trained(defense=name))
    assert vars(defense) == settings and same(model, weights)


def test_python_and_the_command_train_the_same_weights(tmp_path):
    keys = {
        "dataset": "file",
        "dataset.train": write_reviews(tmp_path / "train.csv", count=40),
        "dataset.test": write_reviews(tmp_path / "test.csv", "validation", count=10),
        "synonyms.path": write_synonyms(tmp_path / "synonyms.json"),
        "store": tmp_path / "store",
        "hydra.run.dir": tmp_path / "run",
    }
    train_command(
        [
            *(f"{key}={value}" for key, value in keys.items()),
            *("defense=atfl", "threat=papers", "embeddings.path=random"),
            *("model.embedding_size=8", "model.filters=4"),
        ]
    )
    stored = synshield.load(metrics_in(tmp_path / "run")["checkpoint"])
    assert same(stored, trained(defense=ATFL(), trainer={}))
    assert not same(stored, trained(defense=ATFL(word_dropout=0.0), trainer={}))


def test_python_and_the_command_give_the_same_verdicts(tmp_path):
    model = trained()
    model.save(tmp_path / "model.ckpt")
    keys = {
        "checkpoint": tmp_path / "model.ckpt",
        "dataset.test": write_reviews(tmp_path / "test.csv", count=10),
        "store": tmp_path / "store",
        "hydra.run.dir": tmp_path / "run",
    }
    attack_command(["dataset=file", *(f"{key}={value}" for key, value in keys.items())])
    rows = pd.read_csv(tmp_path / "test.csv")
    paired = synshield.compare(tmp_path / "run", synshield.evaluate(model, rows.text, rows.label))
    assert all(old == new for old, new in paired.pairs)
    assert "searches differ" not in str(paired.warnings)


def test_given_arguments_beat_the_recipe_even_at_their_defaults():
    defense = IBP(kappa=0.8)
    defense.smoothing = 7
    settings = trained(WordCNN(CLASSES, dropout=0.5, **SMALL), defense=defense).origin["settings"]
    assert [settings["defense"][key] for key in ("kappa", "smoothing", "ramp")] == [0.8, 7, 0.3]
    assert [settings["model"][key] for key in ("dropout", "widths")] == [0.5, [3]]
    assert trained(WordLSTM, defense="ibp", model_settings={"embedding_size": 8}).layers == 1


def test_labels_follow_the_models_order_of_classes():
    fast = {"optimizer": {"lr": 0.05, "batch_size": 8}, "trainer": {"max_epochs": 8}}
    model = trained(WordCNN(CLASSES[::-1], **SMALL), **fast)
    assert model.classes == CLASSES[::-1]
    assert (np.array(model.classes)[model.predict_proba(TEXTS).argmax(1)] == LABELS).mean() > 0.8
    assert trained(labels=np.array(ROWS.labels) + 1.0).classes == ["1", "2"]


def test_a_transformer_trains_by_name(tmp_path):
    named = {"name": str(tiny_transformer(tmp_path, classes=CLASSES)), "max_tokens": 40}
    model = trained("bert", model_settings=named, defense=ATFL())
    assert model.origin["settings"]["defense"]["word_dropout"] == 0
    assert model.predict_proba(TEXTS).shape == (40, 2)


def test_a_model_carries_its_threat_model_through_a_checkpoint(tmp_path):
    table = demo_synonyms()
    threat = ThreatModel(table, candidates=2, protected=["clean"], filters={"f": FixedWords()})
    by_name = {"synonyms": table, "threat_settings": {"max_fraction": 0.1}}
    expected = synshield.evaluate(trained(), TEXTS[:2], threat="papers", **by_name).threat
    models = [(trained(threat=threat), threat.describe()), (trained(**by_name), expected)]
    table.clear()
    for model, rules in models:
        model.save(tmp_path / "model.ckpt")
        for held in (model, synshield.load(tmp_path / "model.ckpt")):
            assert synshield.evaluate(held, TEXTS[:2]).threat == rules


def test_a_filter_of_ones_own_stays_with_the_model_but_not_with_its_file(tmp_path):
    class NoShortWords(CandidateFilter):
        def keeps_pair(self, word, candidate):
            return len(candidate) > 4

    model = trained(threat_settings={"filters": {"short": NoShortWords()}})
    assert "short" in synshield.evaluate(model, TEXTS[:2]).threat["filters"]
    model.save(tmp_path / "model.ckpt")
    with pytest.raises(UserError, match="Give threat="):
        synshield.evaluate(synshield.load(tmp_path / "model.ckpt"), TEXTS[:2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": ["a"] * 40}, "two classes"),
        ({"labels": None}, "two classes"),
        ({"defense": "atlf"}, "Choose from"),
        ({"defense": ATFL}, "an object"),
        ({"defense": ATFL(), "defense_settings": {"lam": 1}}, "constructor"),
        ({"model": "bert", "defense": IBP()}, "interval bounds"),
        ({"model": WordCNN(CLASSES, vocabulary=["room"])}, "untrained"),
        ({"model_settings": {"filter": 3}}, "filters"),
        ({"model": len}, "cannot start from"),
        ({"trainer": {"max_epochs": 0}}, "1 or more"),
        ({"optimizer": {"rate": 1}}, "lr"),
        ({"trainer": {"epochs": 1}}, "max_epochs"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(UserError, match=message):
        trained(**arguments)


def test_progress_is_shown_when_asked_for_and_not_in_a_log(capsys):
    synshield.evaluate(trained(), TEXTS[:2])
    assert capsys.readouterr() == ("", "")
    trained(progress=True)
    assert "Epoch 0" in capsys.readouterr().out


HOST = """
import logging, os, random, signal, sys
import numpy, torch, pytorch_lightning
import synshield
from synshield.data.demo import DemoSource, demo_synonyms

def state():
    return [
        [logging.getLogger(name).level for name in ("", "pytorch_lightning", "lightning_fabric")],
        random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
        [signal.getsignal(number) for number in signal.valid_signals()],
        dict(os.environ), list(sys.path), torch.get_num_threads(), torch.get_default_dtype(),
        torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark,
    ]

rows = DemoSource().split("test")
rules = {"threat": "papers", "synonyms": demo_synonyms()}
torch.set_default_dtype(torch.float64)
os.environ["WORLD_SIZE"] = "1"
before = state()
texts, labels = synshield.augment(rows.texts[:20], rows.labels[:20], **rules)
with torch.inference_mode():
    model = synshield.train(
        "cnn", texts * 150, labels * 150, defense="atfl", embeddings="random", **rules,
        trainer={"max_steps": 1, "limit_val_batches": 1, "deterministic": True},
    )
result = synshield.evaluate(model, texts[:2], labels[:2], attack="pwws")
synshield.compare(result, result)
assert [old for old, new in zip(before, state()) if old != new] == []
assert "hydra" not in sys.modules
"""


def test_the_host_process_and_its_folders_are_left_as_they_were(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNSHIELD_CACHE", str(tmp_path / "cache"))
    done = subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b""), done.stderr.decode()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_report_averages_over_seeds_and_over_nothing_else(tmp_path):
    class Mine(ATFL):
        pass

    trainings = [
        {"seed": 0},
        {"seed": 1, "progress": True},
        {"seed": 2, "optimizer": {"lr": 0.1}},
        {"seed": 3, "labels": LABELS[::-1]},
        {"seed": 4, "trainer": QUICK["trainer"] | {"callbacks": []}},
        {"seed": 5, "defense": "sem"},
        {"seed": 6, "defense": "sem", "synonyms": {"good": ["fine"]}},
        {"seed": 7, "defense": Mine()},
        {"seed": 8, "defense": Mine()},
    ]
    for settings in trainings:
        model = trained(**settings)
        result = synshield.evaluate(model, TEXTS[:4], LABELS[:4], synonyms=demo_synonyms())
        result.save(tmp_path / str(settings["seed"]))
    (comparison,) = arrange(read_runs(tmp_path)[0])
    assert sorted(len(row.seeds) for row in comparison.rows) == [1] * 7 + [2]
