import numpy as np
import pytest
import torch
from toys import toy_cnn, toy_texts, toy_threat

import synshield
from synshield.errors import UserError
from synshield.presets import preset

TEXTS = toy_texts(0, 20)
RULES = {"synonyms": toy_threat().source, "threat": "papers"}


@pytest.fixture
def checkpoint(tmp_path):
    model = toy_cnn(encoder={"u0": "w1"})
    model.origin = {"settings": {"threat": preset("threat", "papers") | {"max_fraction": 0.5}}}
    model.save(tmp_path / "model.ckpt")
    return tmp_path / "model.ckpt"


def tampered(checkpoint, change):
    contents = torch.load(checkpoint, weights_only=True)
    change(contents)
    torch.save(contents, checkpoint)
    return checkpoint


def test_a_loaded_model_predicts_the_same_and_keeps_its_encoder(checkpoint):
    model = synshield.load(checkpoint)
    assert model.classes == ["a", "b", "c"]
    expected = toy_cnn(encoder={"u0": "w1"}).predict_proba(TEXTS)
    np.testing.assert_array_equal(model.predict_proba(TEXTS), expected)
    np.testing.assert_array_equal(model.predict_proba(["U0"]), model.predict_proba(["w1"]))
    assert model.predict_proba([]).shape == (0, 3)


def test_a_checkpoint_brings_its_threat_model_and_explicit_settings_win(checkpoint):
    def fraction(**arguments):
        model, table = synshield.load(checkpoint), RULES["synonyms"]
        return synshield.evaluate(model, TEXTS, synonyms=table, **arguments).threat["max_fraction"]

    assert fraction() == 0.5
    assert fraction(threat="papers") == 0.25
    assert fraction(threat_settings={"max_fraction": 0.1}) == 0.1


def test_a_checkpoint_cannot_name_code_to_run(checkpoint, tmp_path):
    trap = {"_target_": "os.mkdir", "path": str(tmp_path / "ran")}
    tampered(checkpoint, lambda c: c["origin"]["settings"]["threat"].update(filters={"x": trap}))
    with pytest.raises(UserError, match="not part of synshield"):
        synshield.evaluate(synshield.load(checkpoint), TEXTS, synonyms=RULES["synonyms"])
    assert not (tmp_path / "ran").exists()
    with pytest.raises(UserError, match="not part of synshield"):
        synshield.load(tampered(checkpoint, lambda c: c.update(kind="this:Model")))


def test_damaged_missing_and_later_checkpoints_are_named(checkpoint):
    with pytest.raises(UserError, match="Upgrade"):
        synshield.load(tampered(checkpoint, lambda c: c.update(format=99)))
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    with pytest.raises(UserError, match="not a whole"):
        synshield.load(checkpoint)
    with pytest.raises(UserError, match="no checkpoint file"):
        synshield.load(checkpoint.with_name("other"))


def test_names_positions_and_a_function_give_one_result():
    model = toy_cnn()
    positions = model.predict_proba(TEXTS).argmax(1)
    names = [model.classes[position].upper() for position in positions]
    runs = [
        synshield.evaluate(model, TEXTS, positions, **RULES),
        synshield.evaluate(model, TEXTS, names, **RULES),
        synshield.evaluate(model, TEXTS, **RULES),
        synshield.evaluate(lambda texts: model.predict_proba(texts), TEXTS, positions, **RULES),
        synshield.evaluate(model.predict_proba, TEXTS, names, classes=model.classes, **RULES),
    ]
    assert len({tuple(example.outcome for example in run.examples) for run in runs}) == 1
    assert 0 < runs[0].attacked_accuracy < runs[0].clean_accuracy == 1
    assert "own prediction" in runs[2].summary()


def test_numbers_are_names_where_the_classes_are_numbers():
    model = toy_cnn()
    labels = model.predict_proba(TEXTS).argmax(1) + 1
    model.classes = ["1", "2", "3"]
    assert synshield.evaluate(model, TEXTS, labels, attack="gsa", **RULES).clean_accuracy == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "one text"}, "one string"),
        ({"texts": ["a", None]}, r"texts\[1\]"),
        ({"texts": []}, "no texts"),
        ({"labels": [0]}, "20 texts and 1 labels"),
        ({"labels": [3] * 20}, "Count from 0"),
        ({"labels": ["good"] * 20}, "classes"),
        ({"attack": "gas"}, "Choose from"),
        ({"threat_settings": {"fraction": 1}}, "max_fraction"),
        ({"threat_settings": {"delta": 0.5}}, "needs distances"),
        ({"model": lambda texts: 1 / 0, "attack": "fgpm"}, "needs gradients"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(UserError, match=message):
        synshield.evaluate(**{"model": toy_cnn(), "texts": TEXTS} | RULES | arguments)
