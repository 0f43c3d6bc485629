import gzip
import json
import math

import numpy as np
import pytest

from synshield.errors import UserError
from synshield.vectors import neighbours, synonyms
from synshield.vectors.synonyms import _warn_once, load_synonyms

TABLE = {
    "Big": ["vast", "large"],
    "big": ["king size", "big", "Large", "jumbo_size", "large", " huge "],
    "won’t": ["shan’t"],
    "ice cream": ["gelato"],
    "tiny": [],
    "!": [],
    "odd": ["odd"],
}
CLEAN = {"big": ["large", "huge", "vast"], "won't": ["shan't"]}


@pytest.fixture(autouse=True)
def forget_earlier_tables():
    synonyms._warn_once.cache_clear()
    synonyms._table.cache_clear()


@pytest.fixture
def circle(write):
    """Words at these angles and of several lengths; squared distance is 2 - 2 cos."""
    angles = {"big": 0, "king-size": 0.05, "BIG": 0.07, "Large": 0.3, "huge": -0.7, "vast": 0.75}
    lines = [
        f"{word} {length * math.cos(angle)} {length * math.sin(angle)}"
        for length, (word, angle) in enumerate(angles.items(), 1)
    ]
    return write("circle.txt", "\n".join([*lines, "small -1 0", "blank 0 0"]))


def test_a_table_is_the_same_from_a_mapping_a_file_and_the_cache(write):
    plain = write("t.json", "\ufeff" + json.dumps(TABLE, ensure_ascii=False))
    packed = write("t.JSON.gz", gzip.compress(json.dumps(TABLE).encode()))
    first, *others = (
        load_synonyms(s, k=None, delta=None) for s in (TABLE, plain, packed, str(plain))
    )
    assert (first.neighbours, first.k, first.delta, first.left_out) == (CLEAN, 3, None, 3)
    assert others == [first] * 3


def test_entries_that_are_left_out_take_up_none_of_the_k_places(circle):
    assert load_synonyms(TABLE, k=2, delta=None).neighbours["big"] == ["large", "huge"]
    assert load_synonyms(circle, k=2, delta=None).neighbours["big"] == ["large", "huge"]


def test_a_word_given_twice_keeps_both_lists(write):
    path = write("t.json", '{"big": ["large"], "big": ["huge"]}')
    assert load_synonyms(path, k=4, delta=None).neighbours == {"big": ["large", "huge"]}


def test_a_short_table_and_left_out_entries_are_each_reported_once(write, caplog):
    _warn_once.cache_clear()  # another test may have loaded the same table
    path = write("t.json", json.dumps(TABLE))
    assert [load_synonyms(path, k=10, delta=None).k for _ in range(2)] == [3, 3]
    left_out, short = caplog.messages
    assert "not single words" in left_out and left_out.endswith(": 3.")
    assert "threat.candidates=10" in short and "is 3" in short


def test_the_fingerprint_follows_content_k_and_delta(circle, write):
    def fingerprint(source, k, delta=None):
        return load_synonyms(source, k=k, delta=delta).fingerprint

    assert fingerprint(TABLE, None) == fingerprint(TABLE, 3) == fingerprint(TABLE, 9)
    assert fingerprint(circle, 1) == fingerprint(circle, 1, 0.5)
    distinct = [fingerprint(TABLE, 2), fingerprint(TABLE, 3), fingerprint(circle, 1)]
    distinct += [fingerprint(circle, 2), fingerprint(circle, 1, 0.6)]
    distinct += [fingerprint(write("t.json", f'{{"a": ["{word}"]}}'), 1) for word in "bc"]
    distinct += [fingerprint(write("circle.txt", "a 1 0\nb 1 0.1"), 1)]
    assert len(set(distinct)) == len(distinct)


def test_delta_is_a_squared_distance_between_unit_vectors(circle):
    table = load_synonyms(circle, k=4, delta=None)  # huge is at 0.47 from big, and vast at 0.54
    assert table.neighbours == {
        "big": ["large", "huge"],
        "large": ["big", "vast"],
        "huge": ["big"],
        "vast": ["large"],
    }
    assert (table.k, table.delta, table.left_out) == (2, 0.5, 1)
    assert load_synonyms(circle, k=4, delta=0).neighbours == {}
    assert load_synonyms(circle, k=9, delta=4).neighbours["big"] == [
        "large",
        "huge",
        "vast",
        "small",
    ]


def test_a_word_at_exactly_delta_is_a_synonym(write):
    path = write("v.txt", "a 1 0 0\nb 0.96 0.28 0")
    assert load_synonyms(path, k=1, delta=0.08).neighbours == {"a": ["b"], "b": ["a"]}


def test_a_sweep_searches_once_and_a_deeper_k_searches_again(write, monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(60, 3))
    path = write("v.txt", "".join(f"w{i} {x} {y} {z}\n" for i, (x, y, z) in enumerate(vectors)))
    load_synonyms(path, k=4, delta=0.1)
    deep = load_synonyms(path, k=50, delta=4)
    assert deep.k == 50
    monkeypatch.delattr(neighbours, "nearest_neighbours")
    for k in (1, 15, 20):
        expected = {word: listed[:k] for word, listed in deep.neighbours.items()}
        assert load_synonyms(path, k=k, delta=4).neighbours == expected


@pytest.mark.parametrize(
    ("k", "delta", "message"),
    [(4, 0.5, "D=0.5 needs distances"), (4, 0, "D=0 needs distances")]
    + [(k, None, f"k={k} must be a whole") for k in (0, -1, 2.5, "four", True)]
    + [(4, delta, f"delta={delta} must be a number") for delta in (-1, math.nan, "half")],
)
def test_wrong_limits_are_named(k, delta, message):
    with pytest.raises(UserError, match=message):
        load_synonyms(TABLE, k=k, delta=delta, keys=("K", "D"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '{"big": ["large"],\n"tiny": ["sm', "line 2"),
        ("t.json", '[["big", "large"]]', "one JSON object"),
        ("t.json", '{"big": "large"}', "'big' are not a list of words"),
        ("t.json", '{"big": {}, "tiny": ["small"]}', "'big' are not a list of words"),
        ("t.json", '{"big": [["large", 0.9]]}', "'big' are not a list of words"),
        ("t.json", '{"big": ["king size"]}', "every model would look robust"),
        ("t.json.gz", gzip.compress(b'{"big": ["large"]}')[:-9], "cut short"),
        ("table.txt", '{"big": ["large"]}', r"line 1.*\.json"),
        ("v.txt", "big 1 0\nblank 0 0", "under two single words"),
    ],
)
def test_a_faulty_file_names_the_key_and_the_cause(write, name, content, message):
    with pytest.raises(UserError, match=rf"^synonyms\.path.*{message}"):
        load_synonyms(write(name, content), k=4, delta=None)


def test_vectors_need_a_k_and_a_searchable_size(circle, monkeypatch):
    with pytest.raises(UserError, match=r"Set threat\.candidates to a number"):
        load_synonyms(circle, k=None, delta=None)
    monkeypatch.setattr(neighbours, "MAX_WORDS", 4)
    with pytest.raises(UserError, match="has 5 words"):
        load_synonyms(circle, k=4, delta=None)
