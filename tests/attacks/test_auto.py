import pytest
import torch
from toys import all_rewrites, can_be_flipped, self_labelled, toy_cnn, toy_texts, toy_threat

from synshield.attacks.auto import Auto
from synshield.attacks.beam import BeamSearch
from synshield.attacks.enumeration import Enumeration, count_rewrites, list_rewrites
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.gate import shortfall
from synshield.models.function import FunctionClassifier
from synshield.text.tokens import apply_swaps
from synshield.threat.model import ThreatModel


@pytest.mark.parametrize("max_fraction", [0.1, 0.25, 0.5, 1.0])
@pytest.mark.parametrize("kind", ["cnn", "sem", "truncating", "function"])
def test_the_verdict_equals_full_enumeration(kind, max_fraction):
    seed = int(max_fraction * 20)
    encoder = {"w1": "w2", "w3": "w2", "u0": "w4"} if kind == "sem" else None
    model = toy_cnn(seed, encoder=encoder, max_words=3 if kind == "truncating" else 250)
    if kind == "function":
        model = FunctionClassifier(model.predict_proba, model.classes)
    texts, threat = toy_texts(seed, 24, longest=5), toy_threat(seed, max_fraction=max_fraction)
    results = Evaluator(model, Auto(), threat).run(self_labelled(model, texts))
    truth = ["broken" if can_be_flipped(model, text, threat) else "certified" for text in texts]
    assert [verdict.outcome for verdict in results.examples] == truth
    assert set(truth) == {"broken", "certified"}


@pytest.mark.parametrize("max_fraction", [0.25, 0.5, 1.0])
def test_listing_and_counting_equal_the_rewrites_built_from_strings(max_fraction):
    texts, threat = toy_texts(1, longest=6), toy_threat(1, max_fraction=max_fraction)
    space = threat.space(toy_cnn().read(texts).batch())
    expected = [all_rewrites(text, threat) for text in texts]
    rows, choices = list_rewrites(space.allowed, space.budget)
    assert sorted(space.texts(rows, choices)) == sorted(t for each in expected for t in each[1:])
    counts = count_rewrites(space.allowed, space.budget, cap=20)
    assert counts.clamp(max=21).tolist() == [min(len(each), 21) for each in expected]


def test_no_swap_of_a_flip_can_be_undone():
    model, texts = toy_cnn(), toy_texts(0, 60, longest=25)
    results = Evaluator(model, Auto(), toy_threat()).run(self_labelled(model, texts))
    longer = [verdict for verdict in results.having("broken") if len(verdict.swaps) > 1]
    assert longer
    for verdict in longer:
        fewer = [
            apply_swaps(verdict.text, [s for s in verdict.swaps if s != out])
            for out in verdict.swaps
        ]
        assert (model.logits(fewer).argmax(1) == model.classes.index(verdict.label)).all()


@pytest.mark.parametrize("attack", [Auto(), Enumeration()])
@pytest.mark.parametrize("limit", [{"max_queries": 4}, {"max_seconds": 1e-9}])
def test_a_limit_leaves_an_honest_bracket(attack, limit):
    cnn = toy_cnn()
    model = FunctionClassifier(cnn.predict_proba, cnn.classes)
    texts, threat = toy_texts(0, 30), toy_threat()
    results = Evaluator(model, attack, threat, **limit).run(self_labelled(model, texts))
    assert not any(can_be_flipped(model, v.text, threat) for v in results.having("certified"))
    assert results.having("survived")
    if isinstance(attack, Auto):
        assert all(verdict.cut_short for verdict in results.having("survived"))
        assert shortfall(results, results.attacked_accuracy).startswith("Inconclusive")


def test_beam_search_trades_a_greedy_swap_for_a_better_pair():
    def predict(texts):
        words = [set(text.split()) for text in texts]
        harm = [
            0.3 * ("x" in w) + 0.1 * len(w & {"y", "z"}) + 0.4 * ({"y", "z"} <= w) for w in words
        ]
        return torch.tensor(harm).clamp(0.01, 0.99)

    model = FunctionClassifier(predict, ["kept", "flipped"])
    threat = ThreatModel({"p": ["x"], "q": ["y"], "r": ["z"]}, max_fraction=0.6)
    examples = self_labelled(model, ["p q r"])

    def flip(patience):
        attack = BeamSearch(width=1, patience=patience)
        return Evaluator(model, attack, threat).run(examples).examples[0].adversarial

    assert (flip(0), flip(3)) == (None, "p y z")
