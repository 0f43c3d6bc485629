"""Models that differ from what their inherited fast paths and proofs were written for."""

import pytest
import torch
from tiny_transformers import tiny_transformer
from torch import nn
from toys import CLASSES, all_rewrites, randomised, toy_cnn, toy_texts, toy_threat

from synshield.attacks.auto import Auto
from synshield.attacks.pwws import PWWS
from synshield.data.source import Examples
from synshield.defenses.ibp import IBP
from synshield.errors import ImpossibleError
from synshield.evaluation.evaluator import Evaluator
from synshield.models.cnn import WordCNN
from synshield.models.cnn.small_scorer import SmallCNNScorer
from synshield.models.hf import HuggingFaceClassifier
from synshield.models.lstm import WordBiLSTM, WordLSTM
from synshield.models.word import WordClassifier

TEXTS, THREAT = toy_texts(0, 24, longest=6), toy_threat()
CNN = {"embedding_size": 6, "filters": 4, "widths": [2, 3]}
LSTM = {"embedding_size": 6, "units": 4, "layers": 1}
SHAPES = {WordCNN: CNN, WordLSTM: LSTM, WordBiLSTM: LSTM}


def run(model, attack=None, texts=TEXTS):
    examples = Examples(texts, None, list(range(len(texts))), [])
    return Evaluator(model, attack or Auto(), THREAT).run(examples)


def assert_true_verdicts(model, results, *, all_decided=True):
    for verdict in results.examples:
        classes = model.predict_proba(all_rewrites(verdict.text, THREAT)).argmax(1)
        assert verdict.prediction == model.classes[classes[0]]
        truth = "broken" if (classes != classes[0]).any() else "certified"
        assert verdict.outcome in ([truth] if all_decided else [truth, "survived"])
    assert results.having("broken")
    assert results.having("certified")


def bonus(texts):
    """Reacts to a word that word models have no vector for, so that it is merged with others."""
    return torch.tensor([[0, 0, 9.0 * ("u1" in text.lower())] for text in texts]).view(-1, 3)


def with_skip(parent):
    class Skip(parent):
        def classify(self, vectors, index):
            return super().classify(vectors, index) + 2 * vectors[index].sum(1)[:, :3]

    return randomised(Skip(CLASSES, **SHAPES[parent]))


def with_forward(parent):
    class Forward(parent):
        def forward(self, batch):
            return super().forward(batch) + bonus(batch.texts)

    return randomised(Forward(CLASSES, **SHAPES[parent]))


def with_delegated_scorer(parent):
    class Delegating(type(with_skip(parent))):
        def scorer(self, space):
            return parent.scorer(self, space)

    return randomised(Delegating(CLASSES, **SHAPES[parent]))


def with_own_probabilities(parent):
    class Calibrated(parent):
        def predict_proba(self, texts):
            return (self.logits(texts) + bonus(texts)).softmax(1).numpy()

    return randomised(Calibrated(CLASSES, **SHAPES[parent]))


def with_attribute(parent):
    model = randomised(parent(CLASSES, **SHAPES[parent]))
    features = model.features
    model.features = lambda *inputs: (5 * features(*inputs)).sin()
    return model


def with_hook(parent):
    model = randomised(parent(CLASSES, **SHAPES[parent]))
    model.register_forward_hook(lambda _, inputs, logits: logits + bonus(inputs[0].texts))
    return model


def with_layer_hook(parent):
    model = randomised(parent(CLASSES, **SHAPES[parent]))
    model.dropout.register_forward_hook(lambda _, __, features: (9 * features).sin())
    return model


def with_other_layer(parent):
    model = parent(CLASSES, **SHAPES[parent])
    model.dropout = nn.LayerNorm(model.output.in_features)
    return randomised(model)


CHANGES = [
    *(with_skip, with_forward, with_delegated_scorer, with_own_probabilities),
    *(with_attribute, with_hook, with_layer_hook, with_other_layer),
]


@pytest.mark.parametrize("parent", [WordCNN, WordBiLSTM])
@pytest.mark.parametrize("change", CHANGES)
def test_no_proof_rests_on_replaced_code(parent, change):
    model = change(parent)
    results = run(model)
    assert_true_verdicts(model, results)
    assert not {"bounds", "exact"} & {verdict.decided_by for verdict in results.examples}
    assert "inherited fast paths and proofs do not cover" in results.warnings[0]
    assert run(model, PWWS()).certified_accuracy is None


@pytest.mark.parametrize("method", ["forward", "classify"])
def test_a_transformer_s_subclass_is_judged_as_it_is(tmp_path, method):
    def changed(self, given):
        texts = given.texts if method == "forward" else given
        return getattr(HuggingFaceClassifier, method)(self, given) + bonus(texts)

    model = type("Changed", (HuggingFaceClassifier,), {method: changed})(tiny_transformer(tmp_path))
    assert_true_verdicts(model, run(model))


@pytest.mark.parametrize("change", ["hook", "layer", "half"])
def test_a_changed_transformer_is_judged_as_it_is(tmp_path, change):
    model = HuggingFaceClassifier(tiny_transformer(tmp_path))
    if change == "hook":
        model.network.classifier.register_forward_hook(lambda _, __, logits: logits.flip(1))
    elif change == "layer":
        model.network.classifier = nn.Sequential(model.network.classifier, nn.Softsign())
    else:
        model.bfloat16()
    results = run(model)
    assert_true_verdicts(model, results, all_decided=change != "half")
    assert "do not cover" in results.warnings[0]


def test_a_word_model_may_define_forward_alone():
    class OnlyForward(WordClassifier):
        def forward(self, batch):
            return bonus(batch.texts) + torch.tensor([1.0, 0, 0])

    model = OnlyForward(CLASSES, embedding_size=2)
    assert_true_verdicts(model, run(model))


def test_a_subclass_that_changes_no_computation_keeps_its_proofs():
    class Small(WordCNN):
        def __init__(self, classes):
            super().__init__(classes, **CNN)
            self.unused = nn.Linear(2, 2)

        def describe(self):
            return "small"

    results = run(randomised(Small(CLASSES)))
    assert "bounds" in {verdict.decided_by for verdict in results.examples}
    assert results.warnings == []


def test_a_subclass_s_own_bounds_are_used():
    class Halved(WordCNN):
        def classify(self, vectors, index):
            return super().classify(vectors, index) / 2

        def margin_bounds(self, space, labels, scale=1.0):
            return super().margin_bounds(space, labels, scale) / 2

    model = randomised(Halved(CLASSES, **CNN))
    results = run(model)
    assert_true_verdicts(model, results)
    assert "bounds" in {verdict.decided_by for verdict in results.examples}
    space = THREAT.space(model.read(TEXTS).batch())
    logits, _ = model.logits_and_bounds(space, torch.zeros(len(TEXTS), dtype=torch.long))
    torch.testing.assert_close(logits, model(space.batch))


def test_wrong_bounds_of_a_subclass_are_found_out():
    class Claiming(type(with_skip(WordCNN))):
        has_bounds = True

        def margin_bounds(self, space, labels, scale=1.0):
            return super().margin_bounds(space, labels, scale)

    model = randomised(Claiming(CLASSES, **CNN))
    results = run(model)
    assert_true_verdicts(model, results)
    assert "disagree with its forward pass" in results.warnings[0]


def test_a_wrong_scorer_is_found_out_again_after_the_weights_change(monkeypatch):
    model = toy_cnn()
    assert run(model).warnings == []
    fast = SmallCNNScorer.score_edits
    monkeypatch.setattr(SmallCNNScorer, "score_edits", lambda *arguments: -fast(*arguments))
    with torch.no_grad():
        model.bias += 0.1
    results = run(model)
    assert_true_verdicts(model, results)
    assert "disagree with its forward pass" in results.warnings[0]


@pytest.mark.parametrize("parent", [WordCNN, WordLSTM])
def test_ibp_refuses_bounds_that_are_not_the_model_s(parent):
    with pytest.raises(ImpossibleError, match="needs interval bounds"):
        IBP().check(type(with_skip(parent)))
    model, defense = with_layer_hook(parent), IBP()
    defense.prepare(THREAT, 0)
    with pytest.raises(ImpossibleError, match="hooked layer, dropout"):
        defense.step(model, model.read(TEXTS).batch(), torch.zeros(len(TEXTS)).long(), 1.0)


def test_adversarial_training_sees_a_replaced_forward():
    model = with_forward(WordCNN)
    space = THREAT.space(model.read(["w3 u1"]).batch())
    found = model.forward_choices(space, torch.arange(1), space.unchanged())
    torch.testing.assert_close(found, model(space.batch))


@pytest.mark.parametrize("parent", [WordCNN, WordBiLSTM])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_are_judged_as_held(parent, dtype):
    model = randomised(parent(CLASSES, **SHAPES[parent]), spread=1.0).to(dtype)
    weights = {name: value.clone() for name, value in model.state_dict().items()}
    results = run(model)
    assert_true_verdicts(model, results, all_decided=dtype == torch.float64)
    if dtype == torch.float64:
        single = randomised(parent(CLASSES, **SHAPES[parent]), spread=1.0)
        assert results.examples == run(single).examples
    else:
        assert not {"bounds", "exact"} & {verdict.decided_by for verdict in results.examples}
    torch.testing.assert_close(dict(model.state_dict()), weights, atol=0, rtol=0)
