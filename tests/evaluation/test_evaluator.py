import pytest
import torch
from scipy.stats import binomtest
from toys import CLASSES, WORDS, self_labelled, toy_cnn, toy_texts, toy_threat

from synshield.attacks.attack import Attack
from synshield.attacks.auto import Auto
from synshield.attacks.fgpm import FGPM
from synshield.attacks.gsa import GSA
from synshield.data.source import Examples
from synshield.errors import SoundnessError
from synshield.evaluation import evaluator
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.gate import shortfall
from synshield.evaluation.noise import with_random_words
from synshield.evaluation.results import wilson_interval
from synshield.evaluation.transfer import transfer
from synshield.models.cnn.scorer import CNNScorer
from synshield.models.function import FunctionClassifier
from synshield.records.verdicts import read_verdicts, write_verdicts
from synshield.text.tokens import Swap, word_spans
from synshield.threat.model import ThreatModel

TEXTS = toy_texts(0, 60, longest=16)


def run(model, attack, threat=None, examples=None, **limits):
    examples = examples or self_labelled(model, TEXTS)
    return Evaluator(model, attack, threat or toy_threat(), **limits).run(examples)


@pytest.mark.parametrize(
    ("words", "fraction", "budget"), [(1, 0.25, 1), (4, 0.25, 1), (5, 0.25, 2), (30, 0.1, 3)]
)
def test_the_budget_rounds_up(words, fraction, budget):
    assert toy_threat(max_fraction=fraction).budget(words) == budget


@pytest.mark.parametrize(
    "swaps",
    [
        [Swap(0, 4, "good", "bad")],  # no synonym
        [Swap(0, 4, "good", "grand")],  # a synonym of a synonym
        [Swap(5, 9, "good", "fine")],  # part of a word
        [Swap(14, 17, "the", "this")],  # a stop word
        [Swap(0, 4, "good", "fine"), Swap(18, 22, "good", "fine")],  # over the budget
    ],
)
def test_an_illegal_claim_is_caught(swaps):
    text = "good goodness the good"
    threat = ThreatModel({"good": ["fine"], "fine": ["grand"], "the": ["this"]})
    threat.verify(text, word_spans(text), [Swap(0, 4, "good", "fine")])
    with pytest.raises(SoundnessError):
        threat.verify(text, word_spans(text), swaps)


def test_a_flip_over_the_budget_does_not_count():
    class Everything(Attack):
        def search(self, oracle):
            choices = oracle.allowed.to(torch.uint8).argmax(2)
            rows = ((choices != 0).sum(1) > oracle.space.budget).nonzero().squeeze(1)
            self.most_harm = oracle.score(rows, choices[rows]).max()

    attack = Everything()
    assert not run(toy_cnn(), attack).having("broken")
    assert attack.most_harm > 1


def test_a_flip_that_the_plain_model_does_not_repeat_is_not_reported(monkeypatch):
    monkeypatch.setattr(evaluator, "shortcuts_agree", lambda _: True)  # a fault that it missed
    fast = CNNScorer.score_edits
    monkeypatch.setattr(CNNScorer, "score_edits", lambda *arguments: -fast(*arguments))
    model = toy_cnn()
    results = run(model, GSA(), certify=False)
    for verdict in results.having("broken"):
        assert model.classes[model.logits([verdict.adversarial]).argmax()] != verdict.label
    assert any("did not repeat" in warning for warning in results.warnings)


def test_breaking_a_certified_text_fails_loudly():
    class Boastful(GSA):
        def search(self, oracle):
            super().search(oracle)
            oracle.prove(torch.arange(len(oracle.labels)))

    with pytest.raises(SoundnessError, match="certified text was broken"):
        run(toy_cnn(), Boastful())


def test_bounds_that_prove_too_much_fail_loudly(monkeypatch):
    monkeypatch.setattr(evaluator, "shortcuts_agree", lambda _: True)  # a fault that it missed
    monkeypatch.setattr(CNNScorer, "margin_bounds", lambda _, rows, __: torch.ones(len(rows), 3))
    with pytest.raises(SoundnessError, match="certified text was broken"):
        run(toy_cnn(), GSA())


def test_proving_first_saves_queries_and_changes_no_outcome():
    after, first = (run(toy_cnn(), GSA(), certify=when) for when in (True, "first"))
    assert [v.outcome for v in first.examples] == [v.outcome for v in after.examples]
    assert first.queries < after.queries


def test_misclassified_texts_count_against_both_accuracies():
    model = toy_cnn()
    examples = self_labelled(model, TEXTS)
    examples.labels[:15] = [(label + 1) % 3 for label in examples.labels[:15]]
    results = run(model, GSA(), examples=examples)
    assert results.clean_accuracy == 0.75
    assert results.attacked_accuracy == (45 - len(results.having("broken"))) / 60
    for curve in (results.accuracy_by_swaps(), results.accuracy_by_queries()):
        assert (curve[0], curve[-1][1]) == ((0, 0.75), results.attacked_accuracy)


def test_classes_are_matched_by_name_not_by_position():
    model = toy_cnn()
    labels = [2 - label for label in self_labelled(model, TEXTS).labels]
    examples = Examples(TEXTS, labels, list(range(60)), CLASSES[::-1])
    assert run(model, GSA(), examples=examples).clean_accuracy == 1


def test_words_past_the_limit_are_neither_attacked_nor_counted():
    results = run(toy_cnn(max_words=4), GSA())
    assert [v.truncated for v in results.examples] == [len(word_spans(t)) > 4 for t in TEXTS]
    assert "longer than the model reads" in results.summary()
    assert results.having("broken")
    for verdict in results.having("broken"):
        (swap,) = verdict.swaps
        assert (swap.start, swap.end) in word_spans(verdict.text, 4)


def test_verdicts_survive_a_round_trip(tmp_path):
    model = toy_cnn()
    verdicts = run(model, GSA(), examples=self_labelled(model, [*TEXTS, "w1\u2028\ud800"])).examples
    write_verdicts(tmp_path / "examples.jsonl", verdicts)
    assert read_verdicts(tmp_path / "examples.jsonl") == verdicts


@pytest.mark.parametrize(("right", "count"), [(0, 10), (7, 10), (915, 1000), (5, 5)])
def test_intervals_equal_scipy(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(right / count, count) == pytest.approx(tuple(expected), abs=1e-12)


def test_transfer_scores_the_same_texts_on_another_model():
    source, other = toy_cnn(0), toy_cnn(1)
    made = run(source, GSA())
    assert transfer(source, made.examples, made.threat).attacked_accuracy == made.attacked_accuracy
    labels = source.logits(TEXTS).argmax(1)
    changed = [verdict.adversarial or verdict.text for verdict in made.examples]
    holds = (other.logits(TEXTS).argmax(1) == labels) & (other.logits(changed).argmax(1) == labels)
    assert transfer(other, made.examples, made.threat).attacked_accuracy == int(holds.sum()) / 60


def test_random_words_replace_their_share():
    (noisy,) = with_random_words(["a, " * 20], 0.1, ["z"], seed=0)
    assert (noisy.count("z, "), noisy.count("a, ")) == (2, 18)


class TestWarnings:
    def test_a_sound_evaluation_has_none(self):
        assert run(toy_cnn(), Auto()).warnings == []

    def test_random_output_is_named_and_certifies_nothing(self):
        generator = torch.Generator().manual_seed(0)
        model = FunctionClassifier(
            lambda t: torch.rand(len(t), generator=generator) / 4, ["a", "b"]
        )
        results = run(model, Auto(), examples=self_labelled(model, toy_texts()))
        assert "output is random" in results.warnings[0]
        assert results.certified_accuracy == 0
        assert shortfall(results, 0.5).startswith("Inconclusive")

    @pytest.mark.parametrize(("factor", "finding"), [(0, "zero"), (-1, "do not predict")])
    def test_useless_gradients(self, monkeypatch, factor, finding):
        real = CNNScorer.gradients

        def spoiled(*arguments):
            logits, gradient = real(*arguments)
            return logits, factor * gradient

        monkeypatch.setattr(CNNScorer, "gradients", spoiled)
        assert finding in run(toy_cnn(), FGPM()).warnings[0]
        assert any("Black-box search broke" in w for w in run(toy_cnn(), Auto()).warnings)

    def test_synonyms_that_miss_the_data(self):
        (warning,) = run(toy_cnn(), GSA(), ThreatModel({"gut": ["fein"]})).warnings
        assert "Only 0.0% of the words" in warning
        assert "synonyms.path" in warning

    def test_rules_that_leave_no_swap(self):
        threat = ThreatModel(toy_threat().source, name="tight", stop_words=WORDS)
        (warning,) = run(toy_cnn(), GSA(), threat).warnings
        assert "threat=tight rules most synonyms out" in warning

    def test_mismatched_labels(self):
        model = toy_cnn()
        examples = self_labelled(model, TEXTS)
        examples.labels[:] = [(label + 1) % 3 for label in examples.labels]
        assert "no better than chance" in run(model, GSA(), examples=examples).warnings[-1]
