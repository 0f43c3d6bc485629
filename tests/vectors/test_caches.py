import hashlib
import json
import os
import pickle
import time

import pytest

from synshield import files
from synshield.text import cache as corpus_cache
from synshield.vectors import synonyms
from synshield.vectors.reading import load_vectors
from synshield.vectors.synonyms import load_synonyms


def table_of(source, k=4):
    return load_synonyms(source, k=k, delta=None)


def test_an_unchanged_file_is_neither_hashed_nor_parsed_again(write, monkeypatch):
    monkeypatch.setattr(files, "_TIMESTAMP_TICK_NS", 0)
    path = write("t.json", '{"big": ["large"]}')
    first = table_of(path)
    monkeypatch.delattr(hashlib, "file_digest")
    assert table_of(path) is table_of(str(path)) is first


@pytest.mark.parametrize("settled", [False, True])
def test_a_file_rewritten_with_its_old_size_and_date_is_read_again(settled, write, monkeypatch):
    if settled:
        monkeypatch.setattr(files, "_TIMESTAMP_TICK_NS", 10**7)
    path = write("t.json", '{"big": ["aa"]}')
    for word in ("bb", "cc", "dd"):
        os.utime(path, (1e9, 1e9))
        time.sleep(0.03 if settled else 0)
        table_of(path)
        path.write_text(json.dumps({"big": [word]}))
        os.utime(path, (1e9, 1e9))
        assert table_of(path).neighbours == {"big": [word]}


def test_a_mapping_is_read_again_only_after_a_change():
    mapping = {"big": ["large"], "tiny": ("small",)}
    first = table_of(mapping)
    assert table_of(mapping) is table_of(dict(mapping)) is first
    mapping["big"][0] = "huge"
    assert table_of(mapping).neighbours == {"big": ["huge"], "tiny": ["small"]}
    mapping["wee"] = mapping.pop("tiny")
    assert table_of(mapping).neighbours == {"big": ["huge"], "wee": ["small"]}
    assert first.neighbours == {"big": ["large"], "tiny": ["small"]}


def test_no_user_of_a_shared_table_can_change_it():
    mapping = {"big": ["large", "huge"]}
    table_of(mapping).neighbours["big"].clear()
    with pytest.raises(TypeError):
        table_of(mapping).neighbours["big"] = []
    assert table_of(mapping, k=1).neighbours == {"big": ["large"]}
    assert pickle.loads(pickle.dumps(table_of(mapping))).neighbours == mapping


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "one_bit": lambda content: content[:6] + bytes([content[6] ^ 1]) + content[7:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_cache_files_are_rebuilt(damage, write, cache, monkeypatch):
    monkeypatch.setattr(corpus_cache, "MIN_TEXTS_TO_CACHE", 1)
    table, vectors = write("t.json", '{"big": ["large"]}'), write("v.txt", "a 1 0\nb 1 0.25")

    def check():
        synonyms._table.cache_clear()
        assert table_of(table).neighbours == {"big": ["large"]}
        assert table_of(vectors).neighbours == {"a": ["b"], "b": ["a"]}
        assert load_vectors(vectors).vectors.tolist() == [[1, 0], [1, 0.25]]
        assert corpus_cache.cached_corpus(["a b", "b"]).counts() == {"a": 1, "b": 2}
        assert files.cached_json("answers", "0a", lambda: [True, False]) == [True, False]

    check()
    whole = {path: path.read_bytes() for path in cache.glob("*/*.bin")}
    assert len(whole) == 5
    for path, content in whole.items():
        path.write_bytes(DAMAGE[damage](content))
    check()
    assert all(path.stat().st_size == len(content) for path, content in whole.items())
    assert files.cached_json("answers", "0a", pytest.fail) == [True, False]


def test_uncached_texts_stay_off_the_disk(cache, monkeypatch):
    monkeypatch.setattr(corpus_cache, "MIN_TEXTS_TO_CACHE", 1)
    with corpus_cache.uncached():
        assert corpus_cache.cached_corpus(["a b"]).counts() == {"a": 1, "b": 1}
    assert not cache.exists()
    corpus_cache.cached_corpus(["a b"])
    assert list(cache.glob("corpora/*.bin"))
