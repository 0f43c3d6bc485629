"""Showing, saving and comparing results, and augmenting texts."""

import copy
import pickle
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from toys import all_rewrites, toy_cnn, toy_texts, toy_threat

import synshield
from synshield.cli.report import main as report
from synshield.errors import UserError
from synshield.evaluation.results import Results
from synshield.report.build import write_report

TEXTS = toy_texts(0, 30)
LABELS = toy_cnn().predict_proba(TEXTS).argmax(1)


def evaluated(model=None, texts=TEXTS, labels=LABELS, **arguments):
    rules = {"attack": "gsa", "threat": toy_threat()}
    return synshield.evaluate(model or toy_cnn(), texts, labels, **rules | arguments)


def with_outcomes(result, outcomes):
    pairs = zip(result.examples, outcomes, strict=False)
    return replace(result, examples=[replace(old, outcome=new) for old, new in pairs])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.cells = set(), [""]
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag != "mark":
            self.cells.append("")

    def handle_data(self, data):
        self.cells[-1] += data


def test_a_result_shows_itself_briefly_and_its_texts_stay_text():
    result = evaluated(texts=[f"{text} <script>&amp;</script>" for text in TEXTS], labels=None)
    assert len(repr(result)) < 120 and f"attacked={result.attacked_accuracy:.1%}" in repr(result)
    page, flips = Page(result._repr_html_()), result.having("broken")[:10]
    assert "mark" in page.tags and "script" not in page.tags
    assert flips and all({flip.text, flip.adversarial} <= set(page.cells) for flip in flips)
    frame = result.to_pandas()
    assert list(frame.outcome) == [example.outcome for example in result.examples]
    assert list(frame.adversarial.dropna()) == [e.adversarial for e in result.having("broken")]


def test_saved_results_load_whole_and_make_a_report(tmp_path):
    results = {"before": evaluated(), "after": evaluated(toy_cnn(1))}
    for name, result in results.items():
        loaded = Results.load(result.save(tmp_path / name))
        assert (loaded.examples, loaded.summary()) == (result.examples, result.summary())
    report([str(tmp_path)])
    page = (tmp_path / "report.html").read_text()
    for name, result in results.items():
        assert re.search(rf">{name}\b.*?{100 * result.attacked_accuracy:.1f}", page, re.DOTALL)
    paired = synshield.compare(tmp_path / "before", str(tmp_path / "after"))
    assert repr(paired) == repr(synshield.compare(*results.values()))
    with pytest.raises(UserError, match="no finished attack"):
        synshield.compare(tmp_path, tmp_path / "after")


def test_a_model_that_is_changed_after_training_gets_its_own_row(tmp_path):
    model = toy_cnn()
    model.origin = {"key": "stored", "choices": {"model": "cnn", "defense": "normal"}}
    evaluated(model).save(tmp_path / "trained")
    evaluated(copy.deepcopy(model), attack="pwws").save(tmp_path / "same")
    weight = next(model.parameters())
    weight.detach().mul_(1 + 1e-6)  # which changes no prediction
    evaluated(model).save(tmp_path / "tuned")
    weight.data.neg_()  # which torch does not count as a change
    evaluated(model).save(tmp_path / "pruned")
    assert len(write_report(tmp_path).tables[0].rows) == 3


def test_saving_never_replaces_a_different_result(tmp_path):
    model = toy_cnn()

    def steady(texts):  # with the model's clean predictions, and no flips
        return model.predict_proba([min(TEXTS, key=lambda t: t != text) for text in texts])

    first, second = evaluated(lambda t: model.predict_proba(t)), evaluated(steady)
    first.save(tmp_path)
    pickle.loads(pickle.dumps(first)).save(tmp_path)
    assert not (tmp_path / "earlier").exists()
    second.save(tmp_path)
    assert Results.load(tmp_path / "earlier" / "1").examples == first.examples != second.examples
    assert Results.load(tmp_path).examples == second.examples


def test_a_comparison_counts_changes_and_tests_them_exactly():
    result = evaluated()
    before = with_outcomes(result, ["broken"] * 7 + ["misclassified"] + ["survived"] * 4)
    after = with_outcomes(result, ["certified"] * 8 + ["misclassified"] + ["survived"] * 3)
    paired = synshield.compare(before, replace(after, examples=after.examples[::-1]))
    assert (len(paired.fixed), len(paired.newly_broken)) == (8, 1)
    assert paired.difference == pytest.approx(7 / 12)
    assert paired.p_value == pytest.approx(2 * (1 + 9) / 2**9)
    assert list(paired.to_pandas().change) == ["fixed"] * 8 + ["newly_broken"] + ["same"] * 3
    assert "8 fixed and 1 newly broken" in paired._repr_html_()
    assert synshield.compare(result, result).p_value == 1


def test_only_like_is_compared_with_like():
    result = evaluated()
    for other, cause in [
        (evaluated(texts=[*TEXTS[1:], "w1 w2 w3"]), "different texts"),
        (evaluated(threat=toy_threat(max_fraction=0.5)), "differ in max_fraction"),
        (evaluated(labels=(LABELS + 1) % 3), "different labels"),
        (evaluated(labels=None), "different labels"),
    ]:
        with pytest.raises(UserError, match=cause):
            synshield.compare(result, other)
    renamed = evaluated(toy_cnn().predict_proba, classes=["x", "y", "z"])
    assert synshield.compare(result, renamed).difference == 0
    weaker = synshield.compare(result, evaluated(max_queries=2))
    assert re.search("differ in max_queries.*cut short", " ".join(weaker.warnings))


def test_augment_adds_distinct_legal_rewrites():
    threat, rows = toy_threat(), list(range(len(TEXTS)))
    texts, labels = synshield.augment(TEXTS, rows, threat=threat, copies=2)
    assert (texts[:30], labels[:30]) == (TEXTS, rows)
    for row, text in enumerate(TEXTS):
        added = [new for new, label in zip(texts[30:], labels[30:], strict=True) if label == row]
        legal = all_rewrites(text, threat)[1:]
        assert set(added) <= set(legal) and len(set(added)) == len(added) == min(2, len(legal))
    alone, none = synshield.augment(TEXTS[-1:], threat=threat, copies=2)
    assert (alone[1:], none) == (texts[-2:], None)
    assert synshield.augment(TEXTS, threat=threat, copies=2, seed=1)[0] != texts
