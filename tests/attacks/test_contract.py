"""What every attack in `conf/` owes, on every kind of model. A new config is covered at once."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from tiny_transformers import tiny_transformer
from toys import (
    CLASSES,
    KNOWN,
    all_rewrites,
    randomised,
    self_labelled,
    toy_cnn,
    toy_texts,
    toy_threat,
)

from synshield.errors import ImpossibleError
from synshield.evaluation.evaluator import Evaluator
from synshield.models.classifier import TrainingWords
from synshield.models.function import FunctionClassifier
from synshield.presets import build, choices_of, preset
from synshield.text.tokens import apply_swaps

ATTACKS = choices_of("attack")
MODELS = [*choices_of("model"), *choices_of("victim"), "cnn with sem", "bert with sem"]
ENCODER = {"w1": "w2", "w3": "w2", "u0": "w4", "w20": "w5"}
SMALL = {"embedding_size": 6, "filters": 4, "units": 5, "max_words": 250}
THREAT = toy_threat(3, max_fraction=0.4)
TEXTS = toy_texts(3, 14, longest=6)


@pytest.fixture(scope="module")
def model_of(tmp_path_factory):
    @cache
    def made(kind):
        name, _, defense = kind.partition(" with ")
        encoder = ENCODER if defense else {}
        if name == "function":
            return FunctionClassifier(toy_cnn().predict_proba, CLASSES)
        if name == "hf":
            folder = tiny_transformer(tmp_path_factory.mktemp(name), "roberta")
            return build(preset("victim", name) | {"name": str(folder)})
        node = preset("model", name)
        if name == "bert":
            folder = tiny_transformer(tmp_path_factory.mktemp(name))
            model = build(node | {"name": str(folder), "max_tokens": None}, classes=CLASSES)
            model.adapt(TrainingWords(dict.fromkeys(KNOWN, 2), encoder))
            return model.eval()
        node |= {key: value for key, value in SMALL.items() if key in node}
        return randomised(build(node, classes=CLASSES), encoder=encoder)

    return made


@cache
def flips_of(model):
    """For each text, the set of its legal rewrites that the plain model gets wrong."""
    flips = []
    for text in TEXTS:
        rewrites = all_rewrites(text, THREAT)
        predictions = model.logits(rewrites).argmax(1).tolist()
        flips.append({r for r, p in zip(rewrites, predictions, strict=True) if p != predictions[0]})
    return flips


def verdicts(name, model, texts=TEXTS, **limits):
    evaluator = Evaluator(model, build(preset("attack", name)), THREAT, **limits)
    return evaluator.run(self_labelled(model, texts)).examples


def is_refused(name, model):
    if build(preset("attack", name)).needs_gradients and not model.has_gradients:
        with pytest.raises(ImpossibleError, match="needs gradients"):
            verdicts(name, model)
        return True
    return False


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("name", ATTACKS)
def test_every_verdict_agrees_with_enumeration(name, kind, model_of):
    model = model_of(kind)
    if is_refused(name, model):
        return
    found = verdicts(name, model)
    assert any(verdict.outcome == "broken" for verdict in found)  # doing nothing must fail
    for verdict, flips in zip(found, flips_of(model), strict=True):
        assert not verdict.unconfirmed
        if verdict.outcome == "broken":
            assert verdict.adversarial in flips
            assert apply_swaps(verdict.text, verdict.swaps) == verdict.adversarial
        elif verdict.outcome == "certified" or name == "auto":
            assert not flips


@pytest.mark.parametrize("kind", ["cnn", "bilstm"])
@pytest.mark.parametrize("name", ATTACKS)
def test_batching_and_order_change_nothing(name, kind, model_of, monkeypatch):
    model, texts = model_of(kind), toy_texts(5, 10, longest=14)

    def essentials(found):
        return [(verdict.outcome, verdict.adversarial, verdict.queries) for verdict in found]

    together = essentials(verdicts(name, model, texts))
    monkeypatch.setattr(model, "tokens_per_search", 20)
    monkeypatch.setattr(model, "tokens_per_call", 200)
    assert essentials(verdicts(name, model, texts[::-1]))[::-1] == together


@pytest.mark.parametrize("name", ATTACKS)
def test_the_query_budget_holds(name, model_of):
    found = verdicts(name, model_of("cnn"), toy_texts(5, 30, longest=14), max_queries=2)
    assert max(verdict.queries for verdict in found) == 2
    assert any(verdict.cut_short for verdict in found)


def test_results_do_not_depend_on_the_hash_seed():
    script = (
        "import json, runpy, sys; tests = runpy.run_path(sys.argv[1]); model = tests['toy_cnn']();"
        "print(json.dumps([v.to_record() for name in tests['ATTACKS']"
        " for v in tests['verdicts'](name, model)]))"
    )
    environment = {"PYTHONHASHSEED": "12345", "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", script, __file__]
    printed = subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    model = toy_cnn()
    here = [verdict.to_record() for name in ATTACKS for verdict in verdicts(name, model)]
    assert json.loads(printed.stdout) == here
