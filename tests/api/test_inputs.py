"""Texts, labels and settings, as a Python caller holds them."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from toys import toy_cnn, toy_texts, toy_threat

import synshield
from synshield.errors import UserError
from synshield.threat.filters import CandidateFilter
from synshield.threat.fixed_words import FixedWords

TEXTS = toy_texts(0, 6)
POSITIONS = [0, 1, 2, 2, 1, 0]
NAMES = list("abccba")
TABLE = toy_threat().source
MODEL = toy_cnn()


def evaluated(texts=TEXTS, labels=None, model=MODEL, **arguments):
    rules = {"attack": "gsa", "synonyms": TABLE, "threat": "papers"}
    return synshield.evaluate(model, texts, labels, **rules | arguments)


def column(values, feature=None):
    data = datasets.Dataset.from_dict({"x": values})
    return (data.cast_column("x", feature) if feature else data)["x"]


@pytest.mark.parametrize("holder", [tuple, np.array, pd.Series, iter, column])
def test_texts_come_in_any_ordered_column(holder):
    texts = [example.text for example in evaluated(holder(TEXTS)).examples]
    assert texts == TEXTS and {*map(type, texts)} == {str}
    np.testing.assert_array_equal(MODEL.predict_proba(holder(TEXTS)), MODEL.predict_proba(TEXTS))


@pytest.mark.parametrize(
    ("texts", "cure"),
    [
        (pd.DataFrame({"text": TEXTS}), "one column"),
        (datasets.Dataset.from_dict({"text": TEXTS}), "one column"),
        ({"text": TEXTS}, "entries"),
        (set(TEXTS), "no order"),
        (b"w1 w2", "Decode"),
        ([b"w1 w2"], "Decode"),
        (np.array(TEXTS)[:, None], "flat column"),
        (pd.Series(["w1", None]), r"texts\[1\].*fill"),
        (None, "Pass a list"),
    ],
)
def test_what_only_looks_like_texts_is_refused(texts, cure):
    for call in (evaluated, MODEL.predict_proba):
        with pytest.raises(UserError, match=cure):
            call(texts)


@pytest.mark.parametrize(
    "labels",
    [
        torch.tensor(POSITIONS),
        list(torch.tensor(POSITIONS)),
        np.array(POSITIONS, dtype=float),
        np.array(POSITIONS)[:, None],
        np.eye(3)[POSITIONS],
        torch.eye(3, dtype=torch.bool)[POSITIONS],
        pd.Series(POSITIONS, dtype="Int64"),
        pd.Categorical(NAMES, categories=["c", "b", "a"]),
        column([2 - place for place in POSITIONS], datasets.ClassLabel(names=["c", "b", "a"])),
        column(POSITIONS, datasets.ClassLabel(names=["x", "y", "z"])),
    ],
)
def test_labels_are_read_rightly(labels):
    assert [example.label for example in evaluated(labels=labels).examples] == NAMES


@pytest.mark.parametrize(
    ("labels", "cure"),
    [
        (dict(enumerate(POSITIONS)), "values"),
        (set(range(6)), "no order"),
        ("abccba", "one string"),
        (pd.get_dummies(NAMES), "one column"),
        ([0, 1, np.nan, 0, 0, 0], r"labels\[2\].*Drop"),
        (pd.Series([0, None, 0, 0, 0, 0], dtype="Int64"), r"labels\[1\].*Drop"),
        ([0.5] * 6, "whole number"),
        (np.full((6, 3), 1 / 3), "argmax"),
        (np.eye(2)[[0] * 6], "3 classes"),
        (column([-1] * 6, datasets.ClassLabel(names=["a", "b", "c"])), "Count from 0"),
    ],
)
def test_unclear_labels_are_refused(labels, cure):
    with pytest.raises(UserError, match=cure):
        evaluated(labels=labels)


def test_one_hot_rows_are_positions_even_among_numbered_classes():
    model = toy_cnn()
    model.classes = ["1", "2", "3"]
    result = evaluated(labels=np.eye(3)[POSITIONS], model=model)
    assert [example.label for example in result.examples] == list("123321")


def test_series_pair_only_where_their_indexes_agree():
    frame = pd.DataFrame({"text": TEXTS, "label": NAMES})
    shuffled = frame.sample(frac=1, random_state=0)
    with pytest.raises(UserError, match="different indexes"):
        evaluated(shuffled.text, frame.label)
    result = evaluated(shuffled.text, shuffled.label)
    assert {e.text: e.label for e in result.examples} == dict(zip(TEXTS, NAMES, strict=True))


def test_nested_threat_settings_keep_what_they_do_not_name():
    def filters(**changes):
        settings = {"filters": {"context": None, "dictionary": None} | changes}
        return evaluated(threat="strict", threat_settings=settings).threat["filters"]

    assert list(filters()) == ["fixed_words", "surroundings"]
    fewer = FixedWords(["negations"])
    assert filters(fixed_words={"kinds": ["negations"]})["fixed_words"] == fewer.settings()
    assert list(filters(mine=CandidateFilter())) == ["fixed_words", "surroundings", "mine"]
    assert filters()["fixed_words"] != fewer.settings()  # the preset is as it was
    with pytest.raises(UserError, match="no filter 'contxt'"):
        filters(contxt=None)
    with pytest.raises(UserError, match="kind"):
        filters(fixed_words={"kind": []})


def test_a_threat_model_object_is_used_as_it_is():
    threat = toy_threat(max_fraction=0.5)
    assert synshield.evaluate(MODEL, TEXTS, threat=threat).threat == threat.describe()
    with pytest.raises(UserError, match="its own synonyms"):
        evaluated(threat=threat)
