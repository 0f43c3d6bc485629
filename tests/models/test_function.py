import sys

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from synshield.attacks.fgpm import FGPM
from synshield.attacks.gsa import GSA
from synshield.attacks.pwws import PWWS
from synshield.data.source import Examples
from synshield.errors import ImpossibleError, UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.models import strings
from synshield.models.function import FunctionClassifier
from synshield.threat.space import DELETED, MASKED, Edits

TEXTS = ["w1 w2", "w3", "w4 w5 w6"]


@pytest.fixture(scope="module")
def pipeline():
    texts = toys.toy_texts(1, 80)
    labels = ["spam" if "w1" in text.lower() else "ham" for text in texts]
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=30)).fit(texts, labels)


def constant(row):
    return lambda texts: [row] * len(texts)


@pytest.mark.parametrize("as_method", [False, True])
def test_a_pipeline_brings_its_classes_and_probabilities(pipeline, as_method):
    model = FunctionClassifier(pipeline.predict_proba if as_method else pipeline, batch_size=5)
    texts = toys.toy_texts(2)
    assert model.classes == ["ham", "spam"]
    np.testing.assert_allclose(model.predict_proba(texts), pipeline.predict_proba(texts), atol=1e-6)


def test_classes_are_matched_to_the_data_by_name(pipeline):
    texts = toys.toy_texts(2)
    labels = [int(name == "ham") for name in pipeline.predict(texts)]
    examples = Examples(texts, labels, list(range(len(texts))), ["Spam", "Ham"])
    results = Evaluator(FunctionClassifier(pipeline), PWWS(), toys.toy_threat()).run(examples)
    assert results.clean_accuracy == 1
    assert results.having("broken")
    for verdict in results.having("broken"):
        assert pipeline.predict([verdict.adversarial])[0] != verdict.label


def test_unnamed_outputs_are_never_matched_by_position():
    evaluator = Evaluator(FunctionClassifier(constant([0.2, 0.8])), GSA(), toys.toy_threat())
    with pytest.raises(UserError, match=r"victim\.classes=\[0,1\]"):
        evaluator.run(Examples(TEXTS, [0, 1, 1], [0, 1, 2], ["0", "1"]))
    assert evaluator.run(Examples(TEXTS, None, [0, 1, 2], [])).examples[0].label == "output_1"


def test_a_function_finds_what_the_model_behind_it_does():
    cnn, threat = toys.toy_cnn(), toys.toy_threat()
    examples = toys.self_labelled(cnn, toys.toy_texts(3, 30))
    direct, wrapped = (
        Evaluator(model, GSA(), threat, certify=False).run(examples).having("broken")
        for model in (cnn, FunctionClassifier(cnn.predict_proba, toys.CLASSES))
    )
    assert direct
    assert [verdict.adversarial for verdict in wrapped] == [v.adversarial for v in direct]


@pytest.mark.parametrize("row", [0.9, [0.9], torch.tensor(0.9)])
def test_one_output_is_the_probability_of_the_second_class(row):
    model = FunctionClassifier(constant(row), ["ham", "spam"])
    np.testing.assert_allclose(model.predict_proba(TEXTS), [[0.1, 0.9]] * 3, atol=1e-6)


def test_a_narrow_lead_and_a_zero_survive_as_logits():
    logits = FunctionClassifier(constant([0.5 - 1e-12, 0.5 + 1e-12, 0.0]), ["a", "b", "c"])
    assert logits.logits(TEXTS).isfinite().all()
    assert logits.logits(TEXTS).argmax(1).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: [[0.5, 0.5]], r"shape \(1, 2\) for a list of 3"),
        (lambda texts: np.full((2, len(texts)), 0.5), r"shape \(2, 3\)"),
        (lambda texts: np.zeros(len(texts), dtype=int), "predict_proba, not predict"),
        (lambda texts: {"ids": [[1], [2, 3], [4]]}, "not an array of numbers"),
        (lambda texts: {"ham": 0.1, "spam": 0.9}, "not an array of numbers"),
        (lambda texts: None, "not an array of numbers"),
        (lambda texts: [[0.5, 0.5], [1.0], [1.0]], "not an array of numbers"),
        (constant("spam"), "not an array of numbers"),
        (constant({"label": "spam", "score": 0.9}), "top_k=None"),
        (constant([np.nan, 0.5]), "NaN.*'w3'"),
        (constant([-2.0, 3.0]), "apply softmax"),
        (constant([0.9, 0.8]), "Multi-label"),
        (constant([0.2, 0.3, 0.5]), "3 classes.*victim.classes"),
    ],
)
def test_what_is_not_probabilities_is_refused(function, message):
    with pytest.raises(UserError, match=message):
        FunctionClassifier(function, ["ham", "spam"]).logits(TEXTS)


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("ham", "must be a list"),
        (["ham"], "two names"),
        (["a", "a"], "different"),
        ([0, 1, 2], "has 2"),
    ],
)
def test_bad_class_lists_are_refused(pipeline, classes, message):
    with pytest.raises(UserError, match=message):
        FunctionClassifier(pipeline, classes)


def warnings_of(model):
    examples = Examples(toys.toy_texts(0, 6), None, list(range(6)), [])
    return " ".join(Evaluator(model, GSA(), toys.toy_threat()).run(examples).warnings)


def test_doubtful_answers_and_orders_are_in_the_warnings_of_every_run(pipeline):
    def hard(texts):
        return pipeline.predict_proba(texts).round()

    def best_first(texts):
        return np.sort(pipeline.predict_proba(texts))[:, ::-1]

    for warning, model in {
        "only 0 and 1": FunctionClassifier(hard, ["ham", "spam"]),
        "not best first": FunctionClassifier(best_first, ["ham", "spam"]),
        "reorders": FunctionClassifier(pipeline, ["spam", "ham"]),
    }.items():
        assert warning in warnings_of(model)
        assert warning in warnings_of(model)
    sound = FunctionClassifier(lambda texts: pipeline.predict_proba(texts), ["ham", "spam"])
    warnings_of(sound)
    assert not sound.findings()


@pytest.mark.parametrize("row", [[1e-5, 1.00001], 1.00001])
def test_a_probability_may_be_a_little_over_one(row):
    model = FunctionClassifier(constant(row), ["ham", "spam"])
    np.testing.assert_allclose(model.predict_proba(TEXTS), [[0, 1]] * 3, atol=1e-4)


def spam(texts):
    return np.array([0.9 if "w1" in text else 0.2 for text in texts])


def frame(texts):
    return pd.DataFrame({"SPAM": spam(texts), "HAM": 1 - spam(texts)})


def label_lists(texts):
    rows = (row.sort_values(ascending=False) for _, row in frame(texts).iterrows())
    return [[{"label": label, "score": score} for label, score in row.items()] for row in rows]


@pytest.mark.parametrize(
    "function",
    [
        frame,
        label_lists,
        lambda texts: frame(texts).astype("Float64"),
        lambda texts: frame(texts).to_dict("records"),
        lambda texts: frame(texts).to_dict("list"),
        lambda texts: [row for _, row in frame(texts).iterrows()],
    ],
)
@pytest.mark.parametrize(
    "classes", [None, ["ham", "spam"], ["spam", "ham"], {"HAM": "ok", "SPAM": "spam"}]
)
def test_named_scores_are_read_by_name(function, classes):
    model = FunctionClassifier(function, classes)
    column = [name.lower() for name in model.classes].index("spam")
    np.testing.assert_allclose(model.predict_proba(TEXTS)[:, column], [0.9, 0.2, 0.2], atol=1e-6)
    assert not model.findings()


@pytest.mark.parametrize(
    ("columns", "classes", "expected"),
    [
        ({"spam": 0.9}, ["spam", "ham"], [0.9, 0.1]),
        ({"spam": 0.9}, None, [0.1, 0.9]),
        ({1: 0.9, 0: 0.1}, [0, 1], [0.1, 0.9]),
        ({0: 0.1, 1: 0.9}, [1, 0], [0.9, 0.1]),
        ({0: 0.1, 1: 0.9}, ["ham", "spam"], [0.1, 0.9]),  # numbered, as a frame with no names is
        ({0: 0.9}, [0, 1], [0.1, 0.9]),
    ],
)
def test_a_single_or_numbered_column(columns, classes, expected):
    model = FunctionClassifier(lambda texts: pd.DataFrame([columns] * len(texts)), classes)
    np.testing.assert_allclose(model.predict_proba(TEXTS), [expected] * 3, atol=1e-6)


@pytest.mark.parametrize(
    "function", [frame, label_lists, lambda texts: pd.DataFrame({"p": spam(texts)})]
)
def test_scores_under_other_names_are_never_read_by_position(function):
    with pytest.raises(UserError, match="map every name"):
        FunctionClassifier(function, ["ok", "junk"]).logits(TEXTS)


@pytest.mark.parametrize("classes", [[1, 0], [1, 2]])
def test_columns_that_were_given_no_names_are_read_in_order(classes):
    model = FunctionClassifier(lambda texts: pd.DataFrame([[0.9, 0.1]] * len(texts)), classes)
    np.testing.assert_allclose(model.predict_proba(TEXTS), [[0.9, 0.1]] * 3, atol=1e-6)


def test_a_gradient_attack_is_refused():
    with pytest.raises(ImpossibleError, match="needs gradients"):
        FGPM().check(FunctionClassifier)


def test_a_target_is_imported_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "own_filter.py").write_text("predict = lambda texts: [0.75] * len(texts)\nn = 3\n")
    monkeypatch.chdir(tmp_path)
    path = list(sys.path)
    model = FunctionClassifier("own_filter:predict", ["ham", "spam"])
    assert model.predict_proba(["w1"])[0, 1] == pytest.approx(0.75)
    for target, message in {
        None: "not module:name",
        "own_filter.py:predict": "not module:name",
        "no_such_filter:predict": "cannot be imported",
        "own_filter:other": "has no other",
        "own_filter:n": "gives no probabilities",
    }.items():
        with pytest.raises(UserError, match=message):
            FunctionClassifier(target, ["ham", "spam"])
    assert sys.path == path


def test_a_users_torch_module_keeps_its_mode():
    class Service(torch.nn.Module):
        def forward(self, texts):
            return torch.full((len(texts),), 0.25)

    service = Service().eval()
    FunctionClassifier(service, ["ham", "spam"]).train().logits(TEXTS)
    assert not service.training


@pytest.mark.parametrize("max_words", [None, 3])
def test_quick_rebuilding_equals_the_plain_one(max_words):
    model = FunctionClassifier(constant(0.5), ["ham", "spam"], max_words=max_words)
    space = toys.toy_threat().space(model.read(toys.toy_texts(4, 20)).batch())
    rows, choices = toys.random_choices(space, torch.Generator().manual_seed(0))
    rewriter = strings.Rewriter(space, "<?>")
    assert rewriter.texts(rows, choices) == space.texts(rows, choices)
    swaps = Edits.where(space.allowed[rows])
    for option in (swaps.option, 0, MASKED, DELETED):
        edits = swaps._replace(option=torch.zeros_like(swaps.base) + option)
        expected = space.texts(rows[edits.base], edits.applied(choices), "<?>")
        assert rewriter.edited(rows, choices, edits) == expected


def test_a_repeated_query_reaches_the_function_once(pipeline, monkeypatch):
    asked = []

    def predict(texts):
        asked.extend(texts)
        return pipeline.predict_proba(texts)

    model = FunctionClassifier(predict, ["ham", "spam"])
    space = toys.toy_threat().space(model.read(toys.toy_texts(4, 20)).batch())
    rows, choices = toys.random_choices(space, torch.Generator().manual_seed(0), copies=5)
    scorer = model.scorer(space)
    first, second = scorer.logits(rows, choices), scorer.logits(rows, choices)
    assert len(asked) == len(set(asked)) < len(rows)
    monkeypatch.setattr(strings, "REMEMBERED_CHARACTERS", 300)
    monkeypatch.setattr(strings, "CHARACTERS_PER_ROUND", 200)
    for logits in (first, second, scorer.logits(rows, choices), scorer.plain_logits(rows, choices)):
        torch.testing.assert_close(logits, model.logits(space.texts(rows, choices)))
