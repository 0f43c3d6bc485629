"""Results that must not reassure: NaN, chance, words not found, and runs that test nothing."""

import itertools

import pytest
import torch
from tiny_transformers import tiny_transformer
from toys import CLASSES, randomised, toy_cnn

from synshield.attacks.attack import Attack
from synshield.attacks.auto import Auto
from synshield.attacks.enumeration import Enumeration
from synshield.attacks.exact.search import ExactSearch
from synshield.attacks.fgpm import FGPM
from synshield.attacks.pwws import PWWS
from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.evaluation import evaluator
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.gate import shortfall
from synshield.evaluation.transfer import transfer
from synshield.models.function import FunctionClassifier
from synshield.models.hf import HuggingFaceClassifier
from synshield.models.lstm import WordLSTM
from synshield.threat.model import ThreatModel

GOOD = {"good": ["fine"]}


def run(model, texts, table=GOOD, attack=None, **settings):
    if not isinstance(model, torch.nn.Module):
        score = model
        model = FunctionClassifier(lambda texts: [score(text) for text in texts], ["no", "yes"])
    threat = ThreatModel(table, candidates=None, max_fraction=1.0)
    examples = Examples(texts, None, list(range(len(texts))), [])
    return Evaluator(model, attack or Auto(), threat, **settings).run(examples)


def outcomes(results):
    return [verdict.outcome for verdict in results.examples]


def steady(text):
    return 0.2 if "bad" in text else 0.8


class TestNotANumber:
    @pytest.fixture(params=["cnn", "lstm", "transformer"])
    def spoiled(self, request, tmp_path):
        """A model whose vector for w2 is NaN."""
        if request.param == "transformer":
            from transformers import AutoTokenizer

            model = HuggingFaceClassifier(tiny_transformer(tmp_path))
            row = AutoTokenizer.from_pretrained(tmp_path).convert_tokens_to_ids("w2")
            table = model.network.get_input_embeddings().weight
        else:
            lstm = WordLSTM(CLASSES, embedding_size=6, units=4, layers=1)
            model = toy_cnn() if request.param == "cnn" else randomised(lstm)
            row, table = model.vocabulary.words.index("w2") + 2, model.embedding.weight
        table.data[row] = torch.nan
        return model

    def test_in_a_clean_text(self, spoiled):
        sources = run(toy_cnn(), ["w3 w2"])
        for ask in (
            lambda: run(spoiled, ["w3 w2"]),
            lambda: spoiled.predict_proba(["w3", "w3 w2"]),
            lambda: transfer(spoiled, sources.examples, sources.threat),
        ):
            with pytest.raises(UserError, match=r"NaN or infinity.*'w3 w2'"):
                ask()

    def test_in_a_rewrite(self, spoiled, monkeypatch):
        monkeypatch.setattr(evaluator, "shortcuts_agree", lambda _: True)  # it would see it first
        for attack in (Auto(), PWWS(), Enumeration()):
            with pytest.raises(UserError, match="NaN or infinity"):
                run(spoiled, ["w3 w1"], {"w1": ["w2"]}, attack, certify=False)

    @pytest.mark.parametrize(("attack", "certify"), [(FGPM(), "first"), (ExactSearch(), False)])
    def test_in_bounds(self, attack, certify, monkeypatch):
        monkeypatch.setattr(evaluator, "shortcuts_agree", lambda _: True)
        model = toy_cnn()
        model.embedding.weight.data[model.vocabulary.words.index("w2") + 2] = torch.inf
        with pytest.raises(UserError, match="NaN or infinity in the model's bounds"):
            run(model, ["w3 w1"], {"w1": ["w2"]}, attack, certify=certify)


class TestChance:
    TEXTS = tuple(f"good film {number}" for number in range(12))

    @pytest.mark.parametrize("where", ["film 11", "fine film 11", "fine"])
    def test_on_a_late_text_or_only_on_rewrites(self, where):
        noise = itertools.count()
        results = run(lambda text: 0.8 + (where in text) * next(noise) * 1e-4, list(self.TEXTS))
        assert results.certified_accuracy == 0
        assert "output is random" in results.warnings[0]
        assert shortfall(results, 0.5).startswith("Inconclusive")

    @pytest.mark.parametrize("odd_answer", [0.6, 0.1])
    @pytest.mark.parametrize("odd_call", [0, 1])
    def test_once_only_even_if_the_scorer_remembers_it(self, odd_call, odd_answer):
        calls = itertools.count()
        results = run(
            lambda text: odd_answer if text == "fine film 11" and next(calls) == odd_call else 0.8,
            list(self.TEXTS),
        )
        assert set(outcomes(results)) == {"survived"}

    def test_in_a_late_chunk_withdraws_earlier_certificates(self, monkeypatch):
        monkeypatch.setattr(FunctionClassifier, "tokens_per_search", 6)
        noise = itertools.count()
        results = run(
            lambda text: 0.8 + ("long" in text) * next(noise) * 1e-3,
            ["good"] * 8 + ["a long good one"],
        )
        assert outcomes(results) == ["survived"] * 9

    def test_in_a_stock_layer(self):
        model = randomised(WordLSTM(CLASSES, embedding_size=6, units=4, layers=2))
        model.stacks[0].dropout = 0.5  # the stacks are always in training mode
        results = run(model, ["w1 w3", "w4"], {"w1": ["w2"]})
        assert results.certified_accuracy == 0
        assert "output is random" in results.warnings[0]

    def test_a_steady_function_keeps_its_certificates(self):
        results = run(steady, [*self.TEXTS, "good and bad"])
        assert (results.certified_accuracy, results.warnings) == (1, [])


@pytest.mark.parametrize(
    ("text", "table", "finding"),
    [
        ("这部电影很好看，演员也不错。", {"好看": ["耐看"]}, "script without spaces"),
        ("とてもおもしろい", {"おもしろい": ["たのしい"]}, "script without spaces"),
        ("good หนังดีมาก", GOOD, "script without spaces"),
        ("A good film, or 很好看 as they say", GOOD | {"好看": ["耐看"]}, "script without spaces"),
        ("A good film, or 很good as they say", GOOD, "script without spaces"),
        ("好看，演员也不错。", {"好看": ["耐看"], "不错": ["很棒"]}, "script without spaces"),
        ("L’hôtel est calme.", {"hôtel": ["gîte"], "calme": ["paisible"]}, "was not found"),
        ("İyi bir film.", {"iyi": ["hoş"]}, "was not found"),
        ("ILIK bir film.", {"ılık": ["sıcak"]}, "was not found"),
    ],
)
def test_words_that_cannot_be_found_withhold_the_certificate(text, table, finding):
    results = run(steady, [text], table)
    assert outcomes(results) == ["survived"]
    assert finding in results.warnings[0]
    assert shortfall(results, 0.9).startswith("Inconclusive")


@pytest.mark.parametrize(
    "text",
    [
        *("It's good, I'll say 👍", "정말 good 영화", "o'clock good's", "ｇｏ good"),
        *("A good film (ツ)", "Hero (英雄) is a good film.", "这部 电影 很 好看"),
    ],
)
def test_texts_with_spaces_keep_theirs(text):
    table = GOOD | {"s": ["x"], "ll": ["x"], "clock": ["watch"], "好看": ["耐看"]}
    assert outcomes(run(steady, [text], table)) == ["certified"]


class TestGate:
    @pytest.mark.parametrize("attack", [Auto(), PWWS()])
    @pytest.mark.parametrize("texts", [["a film"] * 3, ["a film"] * 9 + ["good"]])
    @pytest.mark.parametrize("fail_under", [0, 0.9])
    def test_too_few_texts_with_a_swap(self, attack, texts, fail_under):
        reason = shortfall(run(steady, texts, attack=attack), fail_under)
        assert "little or nothing was tested" in reason

    def test_texts_without_a_swap_neither_help_nor_harm(self):
        table = {"good": ["fine"], "poor": ["bad"]}
        results = run(steady, ["a film"] * 4 + ["good"] * 5 + ["poor"], table)
        assert results.attacked_accuracy == 0.9
        assert "83.3%, below 90.0%" in shortfall(results, 0.9)
        assert shortfall(results, 0.8) is None

    def test_texts_without_a_swap_give_wrong_answers_no_more_weight(self):
        results = run(steady, ["a film"] * 4 + ["good"] * 6)
        results.examples[-1].outcome = "misclassified"
        assert shortfall(results, 0.9) is None

    def test_an_attack_that_asks_nothing(self):
        class Idle(Attack):
            def search(self, oracle):
                pass

        assert shortfall(run(steady, ["good"], attack=Idle()), 0.9).startswith("Inconclusive")

    @pytest.mark.parametrize("certify", [True, False])
    def test_equal_codes_are_a_real_proof(self, certify):
        model = toy_cnn(encoder={"w1": "w2"})
        assert shortfall(run(model, ["w1 w3"], {"w1": ["w2"]}, PWWS(), certify=certify), 1) is None


def test_scores_sorted_best_first_get_a_warning():
    def best_first(text):
        return sorted([steady(text), 1 - steady(text)], reverse=True)

    (warning,) = run(best_first, ["a good film", "good", "a bad film"]).warnings
    assert "wins on every text and rewrite" in warning


def test_a_model_s_own_findings_are_among_the_warnings():
    model = toy_cnn()
    model.findings = lambda: ["Mind the gap."]
    assert run(model, ["w1"], {"w1": ["w2"]}).warnings == ["Mind the gap."]
