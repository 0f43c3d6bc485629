"""Evaluation under whatever the host process has set, which it leaves as it was."""

import ctypes
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from toys import CLASSES, randomised, self_labelled, toy_cnn, toy_texts, toy_threat

from synshield.attacks.auto import Auto
from synshield.evaluation.evaluator import Evaluator
from synshield.models.checkpoint import load_checkpoint
from synshield.models.function import FunctionClassifier
from synshield.models.lstm import WordLSTM

TEXTS = toy_texts(0, 16)


def toy_lstm():
    return randomised(WordLSTM(CLASSES, embedding_size=6, units=4, layers=1))


def verdicts(model):
    return Evaluator(model, Auto(), toy_threat()).run(self_labelled(model, TEXTS)).examples


@pytest.fixture
def float64_by_default():
    yield lambda: torch.set_default_dtype(torch.float64)
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("make", [toy_cnn, toy_lstm])
def test_inside_inference_mode(make):
    model = make()
    expected = verdicts(model)
    with torch.inference_mode():
        assert verdicts(model) == expected
        assert verdicts(make()) == expected
        assert torch.is_inference_mode_enabled()


@pytest.mark.parametrize("make", [toy_cnn, toy_lstm])
def test_with_float64_as_the_default(make, float64_by_default, tmp_path):
    model = make()
    expected = verdicts(model)
    model.save(tmp_path / "model.ckpt")
    float64_by_default()
    assert verdicts(model) == verdicts(load_checkpoint(tmp_path / "model.ckpt")) == expected
    assert torch.get_default_dtype() == torch.float64


def test_a_function_keeps_the_default_dtype_that_it_counts_on(float64_by_default):
    float64_by_default()
    weights = torch.tensor([[1.0, -1.0]])

    def predict(texts):
        return (torch.tensor([[text.count("1") - 0.5] for text in texts]) @ weights).softmax(1)

    assert {v.outcome for v in verdicts(FunctionClassifier(predict, ["a", "b"]))} >= {"broken"}


# These switches cannot all be put back from outside, so they get a process of their own.
SWITCHES = """
import torch
from torch import backends as b
from synshield.models.function import FunctionClassifier
from synshield.attacks.pwws import PWWS
from synshield.data.source import Examples
from synshield.evaluation.evaluator import Evaluator
from synshield.threat.model import ThreatModel

def state():
    each = [b.cuda.matmul, b.cudnn.conv, b.cudnn.rnn, b.mkldnn.matmul, b.mkldnn.conv, b.mkldnn.rnn]
    found = [switch.fp32_precision for switch in each]
    for older in (torch.get_float32_matmul_precision, lambda: b.cudnn.allow_tf32):
        try:
            found.append(older())
        except RuntimeError:
            found.append("mixed")
    return found

def predict(texts):
    seen.append(state())
    return [0.3 + 0.4 * ("good" in text) for text in texts]

for setting in [
    "b.fp32_precision = 'tf32'",
    "b.fp32_precision = 'none'; assert b.cuda.matmul.fp32_precision == 'none'",
    "b.cuda.matmul.allow_tf32 = True",
    "torch.set_float32_matmul_precision('medium')",
    "b.cudnn.allow_tf32 = False; b.cudnn.rnn.fp32_precision = 'tf32'",
]:
    exec(setting)
    before, seen = state(), []
    model, threat = FunctionClassifier(predict, ["a", "b"]), ThreatModel({"good": ["fine"]})
    results = Evaluator(model, PWWS(), threat).run(Examples(["good"], None, [0], []))
    assert results.attacked_accuracy == 0
    assert {value for now in seen for value in now[:6]} == {"ieee"}, (setting, seen)
    assert "mixed" in before or all(now[6:] == ["highest", False] for now in seen), (setting, seen)
    assert state() == before, setting
"""


def test_products_do_not_round_and_the_switches_are_put_back():
    done = subprocess.run([sys.executable, "-c", SWITCHES], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_lstm_runs_outside_cuda_s_autocast():
    model, seen = toy_lstm(), []
    model.stacks[0].register_forward_pre_hook(
        lambda *_: seen.append(torch.is_autocast_enabled("cuda"))
    )
    torch.set_autocast_enabled("cuda", True)
    try:
        model(model.read(TEXTS).batch())
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert seen == [False]


@pytest.mark.parametrize("make", [toy_cnn, toy_lstm])
def test_loading_and_evaluating_leave_the_process_alone(make, tmp_path, monkeypatch):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return generators, random.getstate(), torch.get_num_threads(), torch.is_grad_enabled()

    make().save(tmp_path / "model.ckpt")
    monkeypatch.setattr(ctypes, "CDLL", None)  # the way to the allocator
    before = state()
    model = load_checkpoint(tmp_path / "model.ckpt")
    model.dropout.train()
    modes = [module.training for module in model.modules()]
    verdicts(model)
    assert state() == before
    assert [module.training for module in model.modules()] == modes
