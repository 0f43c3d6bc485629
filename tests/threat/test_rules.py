"""The filters that need no model, the user's own words, and the named configs."""

import pickle
import subprocess
import sys

import pytest
from hydra import compose, initialize_config_dir

from synshield.errors import UserError
from synshield.presets import CONFIG_DIR, build, choices_of, preset
from synshield.text.batch import Corpus
from synshield.threat.dictionary import SamePartOfSpeech, SameWordForm
from synshield.threat.fixed_words import FixedWords
from synshield.threat.model import ThreatModel
from synshield.threat.orthography import Orthography


def strict_rules(table, **settings):
    node = preset("threat", "strict") | settings
    node["filters"]["context"] = None
    return build(node, synonyms=table)


@pytest.mark.parametrize(
    ("word", "candidate"),
    [
        ("not", "scarcely"),
        ("little", "hardly"),
        ("million", "fortune"),
        ("hundreds", "scores"),
        ("days", "times"),
        ("monday", "thursday"),
        ("says", "alleges"),
        ("actor", "actress"),
        ("good", "buena"),
        ("government", "goverment"),
        ("china", "beijing"),
        ("said", "tells"),
        ("company", "firms"),
        ("best", "finer"),
        ("rapid", "quickly"),
        ("film", "films"),
        ("minister", "ministry"),
        ("sad", "lugubrious"),
    ],
)
def test_strict_drops_a_pair(word, candidate):
    assert not strict_rules({word: [candidate]}).candidates(word)


def test_strict_keeps_synonyms_in_every_inflection():
    table = {
        "film": ["movie"],
        "companies": ["firms"],
        "bought": ["purchased"],
        "buying": ["purchasing"],
        "biggest": ["largest"],
        "quickly": ["rapidly"],
    }
    threat = strict_rules(table)
    assert {word: threat.candidates(word) for word in table} == table


def test_kinds_of_fixed_words_are_separate():
    pairs = [("isn't", "lacks"), ("3rd", "last"), ("june", "july")]
    for kind, fixed in zip(["negations", "numbers", "dates"], pairs, strict=True):
        assert [pair for pair in pairs if not FixedWords([kind]).keeps_pair(*pair)] == [fixed]


def test_part_of_speech_alone_lets_other_forms_and_unknown_words_through():
    rule = SamePartOfSpeech()
    assert rule.keeps_pair("company", "firms") and rule.keeps_pair("good", "buena")
    assert not rule.keeps_pair("company", "quickly")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the great war", ["big", "awesome", "unique", "honest"]),
        ("a great war", ["big", "unique"]),
        ('An "great" war', ["awesome", "honest"]),
        ("It ended. Great, I said", ["big", "awesome", "unique", "honest"]),
        ("A GREAT WAR", ["big", "unique"]),
        ("in the Great war", []),
        ("Great Britain won", []),
        ("the GREAT war", []),
        ("my great-aunt", []),
        ("see example.org/great", []),
        ("great@example.org #great <great>", []),
        ("", []),
    ],
)
def test_orthography(text, expected):
    table = {"great": ["big", "awesome", "unique", "honest"]}
    space = ThreatModel(table, filters={"rule": Orthography()}).space(Corpus.read([text]).batch())
    assert [space.batch.lexicon.words[n] for n in space.options[space.allowed]] == expected


def test_protected_words_neither_go_nor_come_and_change_the_fingerprint():
    table = {"acme": ["peak"], "peak": ["acme", "top"], "wi": ["we"], "top": ["peak"]}
    threat = ThreatModel(table, protected=["ACME", "Wi-Fi", 7])
    assert [list(threat.candidates(word)) for word in table] == [[], ["top"], [], ["peak"]]
    assert ThreatModel(table, protected="acme").protected == {"acme"}
    plain, empty = ThreatModel(table).describe(), ThreatModel(table, protected=[]).describe()
    assert plain["fingerprint"] == empty["fingerprint"] != threat.describe()["fingerprint"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ThreatModel({"a": ["b"]}, protected=[False]), "threat.protected holds False"),
        (lambda: FixedWords(["colours"]), "a list drawn from negations"),
        (lambda: FixedWords("dates"), "kinds=dates"),
        (lambda: SameWordForm("high"), "min_zipf=high"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ([], "papers"),
        (["dataset=imdb"], "papers"),
        (["dataset=file"], "strict"),
        (["dataset=hub"], "strict"),
        (["threat=papers", "dataset=file"], "papers"),
    ],
)
def test_own_data_defaults_to_strict(overrides, name):
    with initialize_config_dir(str(CONFIG_DIR), version_base=None):
        config = compose("attack", [*overrides, "threat.protected=[acme,widget]"])
    assert (config.threat.name, config.threat.protected) == (name, ["acme", "widget"])


@pytest.mark.parametrize("name", choices_of("threat"))
def test_every_config_stands_alone_and_pickles(name):
    threat = build(preset("threat", name), synonyms={"film": ["movie"]})
    assert threat.name == name and threat.candidates("film") == ["movie"]
    assert pickle.loads(pickle.dumps(threat)).describe() == threat.describe()


def test_training_and_describing_touch_no_language_model():
    script = """
import sys
from synshield.presets import build, choices_of, preset
from synshield.text.batch import Corpus
for name in choices_of("threat"):
    threat = build(preset("threat", name), synonyms={"film": ["movie"]})
    threat.describe()
    assert threat.space(Corpus.read(["my film"]).batch(), in_context=False).allowed.sum() == 1
assert not {"transformers", "huggingface_hub"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
