import pytest

from synshield.errors import UserError
from synshield.presets import build, inherited, preset
from synshield.threat.filter_types import migrate_threat
from synshield.threat.model import ThreatModel

TABLE = {"good": ["fine", "not"]}
FORMAT_1 = {
    "strict": {
        "fixed_words": "fixed_words.FixedWords",
        "dictionary": "dictionary.SameWordForm",
        "surroundings": "surroundings.Surroundings",
        "context": "context.FitsContext",
    },
    "jin2020": {
        "fixed_words": "fixed_words.FixedWords",
        "dictionary": "dictionary.SamePartOfSpeech",
        "similarity": "fluency.SentenceSimilarity",
    },
    "alzantot2018": {"fluency": "fluency.MostFluent"},
}


@pytest.mark.parametrize("name", FORMAT_1)
def test_a_format_1_node_is_todays_threat_model(name):
    old, new = preset("threat", name), preset("threat", name)
    for key, target in FORMAT_1[name].items():
        del old["filters"][key]["type"]
        old["filters"][key]["_target_"] = f"synshield.threat.{target}"
    assert migrate_threat(old) == inherited("threat", old) == migrate_threat(new) == new
    threat = build(old, synonyms=TABLE)
    assert threat.describe() == build(new, synonyms=TABLE).describe()
    assert list(threat.filters) == list(FORMAT_1[name])


def test_migration_leaves_a_users_own_and_switched_off_filters():
    node = {"filters": {"mine": {"_target_": "my.Filter"}, "context": None}}
    assert migrate_threat(node) == node


def test_a_filter_is_built_from_its_type_and_settings():
    filters = {"mine": {"type": "fixed_words", "kinds": ["negations"]}}
    assert ThreatModel(TABLE, filters=filters).candidates("good") == ["fine"]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"min_fit": 0.5}, "names no filter"),
        ({"type": "os:system"}, "names no filter"),
        ({"type": "fixed_words", "sorts": []}, "refuses its settings.*sorts"),
    ],
)
def test_a_wrong_filter_is_named(node, message):
    with pytest.raises(UserError, match=rf"threat\.filters\.mine {message}"):
        ThreatModel(TABLE, filters={"mine": node})
