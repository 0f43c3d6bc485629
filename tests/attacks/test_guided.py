import pytest
import torch
import toys
from tiny_transformers import tiny_transformer

from synshield.attacks.auto import Auto
from synshield.attacks.guided import Guided
from synshield.attacks.oracle import Oracle
from synshield.attacks.pruning import undo_needless_swaps
from synshield.attacks.pwws import PWWS
from synshield.evaluation.evaluator import Evaluator
from synshield.models.function import FunctionClassifier
from synshield.models.hf import HuggingFaceClassifier
from synshield.threat.model import ThreatModel


@pytest.fixture(scope="module")
def transformer(tmp_path_factory):
    return HuggingFaceClassifier(tiny_transformer(tmp_path_factory.mktemp("bert"), "distilbert"))


def results_of(attack, model, texts, threat=None, **limits):
    evaluator = Evaluator(model, attack, threat or toys.toy_threat(), **limits)
    return evaluator.run(toys.self_labelled(model, texts))


def broken(results):
    return {verdict.index for verdict in results.having("broken")}


def test_on_a_transformer_it_asks_a_fraction_of_what_pwws_does(transformer):
    texts = toys.toy_texts(1, 60, longest=16)
    guided, pwws = (results_of(attack, transformer, texts) for attack in (Guided(), PWWS()))
    assert max(verdict.queries for verdict in guided.examples) <= 1 + Guided().rounds + 1
    assert guided.queries < pwws.queries / 3
    assert len(broken(guided)) >= 0.8 * len(broken(pwws)) > 10


@pytest.mark.parametrize("kind", ["cnn", "transformer"])
def test_wide_rounds_add_flips_and_lose_none(kind, transformer):
    model = transformer if kind == "transformer" else toys.toy_cnn()
    texts = toys.toy_texts(2, 150, longest=14)
    quick = broken(results_of(Guided(rounds=1), model, texts))
    assert quick < broken(results_of(Guided(rounds=1, wide_rounds=8), model, texts))


def test_a_texts_result_does_not_depend_on_its_company(transformer):
    texts, attack = toys.toy_texts(3, 12, longest=12), Guided(wide_rounds=4)
    together = [verdict.adversarial for verdict in results_of(attack, transformer, texts).examples]
    alone = [results_of(attack, transformer, [text]).examples[0].adversarial for text in texts]
    assert together == alone


@pytest.mark.parametrize("limit", [1, 2, 3, 9])
def test_the_query_limit_holds_on_a_transformer(transformer, limit):
    found = results_of(Auto(), transformer, toys.toy_texts(4, 20, longest=14), max_queries=limit)
    assert max(verdict.queries for verdict in found.examples) == limit
    assert found.cut_short


def test_auto_still_settles_every_text_with_few_rewrites(transformer):
    texts, threat = toys.toy_texts(5, 30, longest=8), toys.toy_threat()
    found = [verdict.outcome for verdict in results_of(Auto(), transformer, texts).examples]
    flips = [toys.can_be_flipped(transformer, text, threat) for text in texts]
    assert found == ["broken" if flipped else "certified" for flipped in flips]
    assert set(found) == {"broken", "certified"}


def test_thorough_keeps_the_long_search_on_a_transformer(transformer):
    space = toys.toy_threat().space(transformer.read(["w1 w2"]).batch())
    oracle = Oracle(transformer, space, torch.tensor([0]))
    quick, long = ([name for name, _ in Auto(thorough=t).stages(oracle)] for t in (None, True))
    assert quick == ["guided", "enumeration"]
    assert long[0] == "guided"
    assert {"beam", "iga", "pso"} <= set(long)


def test_many_needless_swaps_are_undone_in_few_rounds():
    model = FunctionClassifier(lambda texts: [0.9 if "y" in t else 0.1 for t in texts], ["a", "b"])
    threat = ThreatModel({"p": ["q"], "x": ["y"]}, max_fraction=1.0)
    space = threat.space(model.read(["x" + " p" * 40]).batch())
    oracle, row = Oracle(model, space, torch.tensor([0])), torch.tensor([0])
    oracle.score(row, space.unchanged() + 1)
    undo_needless_swaps(oracle)
    assert space.texts(row, oracle.adversarial) == ["y" + " p" * 40]
    assert oracle.queries < 100  # one at a time, it would take 860


def test_a_word_that_shares_its_piece_with_an_emoji_can_be_searched(transformer):
    texts, threat = ["w3 w1 w4😀", "w4😀"], ThreatModel({"w1": ["w2", "w20"], "w4": ["w5"]})
    found = [v.outcome for v in results_of(Auto(), transformer, texts, threat).examples]
    flips = [toys.can_be_flipped(transformer, text, threat) for text in texts]
    assert found == ["broken" if flipped else "certified" for flipped in flips]
