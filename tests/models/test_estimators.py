from types import SimpleNamespace

import numpy as np
import pytest
import toys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from synshield.attacks.auto import Auto
from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.models.victims import as_classifier

TEXTS = toys.toy_texts(1, 90)


def labels(classes):
    return [f"c{sum(text.encode()) % classes}" for text in TEXTS]


def fitted(head, targets):
    return make_pipeline(TfidfVectorizer(), head).fit(TEXTS, targets)


def thresholded():
    return FixedThresholdClassifier(LogisticRegression(C=9), threshold=0.35)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("head", "classes"),
    [
        (LinearSVC, 2),
        (LinearSVC, 3),
        (lambda: SGDClassifier(random_state=0), 2),
        (thresholded, 2),
        (lambda: SVC(probability=True, random_state=0), 2),
        (lambda: SVC(decision_function_shape="ovo"), 3),
        (lambda: SVC(decision_function_shape="ovo"), 4),
        (lambda: OneVsOneClassifier(LinearSVC()), 4),
    ],
)
def test_verdicts_agree_with_the_estimators_own_predict(head, classes):
    estimator, threat = fitted(head(), labels(classes)), toys.toy_threat()
    model, texts = as_classifier(estimator), toys.toy_texts(2, 30, longest=4)
    predicted = list(estimator.predict(texts))
    examples = Examples(
        texts, [model.classes.index(p) for p in predicted], range(30), model.classes
    )
    results = Evaluator(model, Auto(), threat).run(examples)

    def flips(text, label):
        return any(estimator.predict(toys.all_rewrites(text, threat)) != label)

    expected = ["broken" if flip else "certified" for flip in map(flips, texts, predicted)]
    assert [verdict.outcome for verdict in results.examples] == expected
    assert len(set(expected)) == 2


def test_a_search_keeps_its_slope_between_the_threshold_and_a_half():
    estimator, texts = fitted(thresholded(), labels(2)), toys.toy_texts(3, 200)
    own = estimator.predict_proba(texts)[:, 1]
    between = np.flatnonzero((own > 0.35) & (own < 0.5))
    logits = as_classifier(estimator.predict_proba).logits(texts).numpy()[between]
    leads = (logits[:, 1] - logits[:, 0])[own[between].argsort()]
    assert leads.min() > 0
    assert (np.diff(leads) >= 0).all()
    assert leads[-1] > leads[0]


@pytest.mark.parametrize(("answer", "expected"), [("spam", 1), ([0.6, 0.4], 0)])
def test_another_librarys_predict_counts_if_it_gives_classes(answer, expected):
    victim = SimpleNamespace(
        classes_=["ham", "spam"],
        predict_proba=lambda texts: [0.4] * len(texts),
        predict=lambda texts: [answer] * len(texts),
    )
    assert as_classifier(victim).logits(TEXTS[:2]).argmax(1).tolist() == [expected] * 2


def test_a_grid_search_and_numbered_classes():
    search = GridSearchCV(make_pipeline(TfidfVectorizer(), "passthrough", LinearSVC()), {}, cv=2)
    search.fit(TEXTS, [float(name[1]) * 2 - 1 for name in labels(2)])
    model = as_classifier(search, {-1: "ham", 1: "spam"})
    assert model.classes == ["ham", "spam"]
    scores = search.decision_function(TEXTS)
    np.testing.assert_allclose(model.predict_proba(TEXTS)[:, 1], 1 / (1 + np.exp(-scores)), 1e-5)


@pytest.mark.parametrize(
    ("victim", "cure"),
    [
        (lambda: make_pipeline(TfidfVectorizer(), LogisticRegression()), "Fit one first"),
        (LinearSVC, "Fit one first"),
        (lambda: TfidfVectorizer().fit(TEXTS), "not a fitted classifier"),
        (lambda: fitted(LinearRegression(), range(90)), "not a fitted classifier"),
        (lambda: fitted(LinearSVC(), labels(2))[-1], r"make_pipeline\(vectorizer, classifier\)"),
        (lambda: tuple(fitted(LinearSVC(), labels(2))), r"make_pipeline\(vectorizer, classifier\)"),
        (lambda: fitted(OneVsRestClassifier(LinearSVC()), np.eye(90)[:, :3]), "multi-label"),
        (lambda: "model.joblib", r"joblib\.load"),
        (lambda: None, "Give a model"),
    ],
)
def test_an_estimator_that_cannot_work_is_told_the_cure(victim, cure):
    with pytest.raises(UserError, match=cure):
        as_classifier(victim())
