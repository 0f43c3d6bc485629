import json
import random
import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch
from toys import toy_cnn, toy_texts

from synshield.errors import UserError
from synshield.models.checkpoint import checkpoint_origin, load_checkpoint
from synshield.models.function import FunctionClassifier

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format1/checkpoints"
RECORDED = json.loads((FORMAT_1 / "probabilities.json").read_text())
KINDS = {"cnn_sem": "cnn", "bert": "transformer", "own": "own_model:BagOfWords"}


@pytest.mark.parametrize("name", RECORDED["probabilities"])
def test_format_1_gives_the_same_probabilities(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(FORMAT_1)
    __import__("own_model")
    model = load_checkpoint(FORMAT_1 / f"{name}.ckpt")
    model.save(str(tmp_path / "again.ckpt"))
    written = torch.load(tmp_path / "again.ckpt")
    assert (written["format"], written["kind"]) == (2, KINDS.get(name, name))
    assert checkpoint_origin(FORMAT_1 / f"{name}.ckpt") == model.origin == written["origin"]
    for loaded in (model, load_checkpoint(tmp_path / "again.ckpt")):
        found = loaded.predict_proba(RECORDED["texts"]).tolist()
        torch.testing.assert_close(found, RECORDED["probabilities"][name], atol=1e-6, rtol=0)
        assert loaded.has_encoder == (name == "cnn_sem")


def test_format_1_s_filters_get_their_stable_names():
    threat = load_checkpoint(FORMAT_1 / "cnn.ckpt").origin["settings"]["threat"]
    assert threat["filters"]["dictionary"] == {"type": "same_word_form", "min_zipf": 3.0}


def test_a_flipped_bit_is_refused_by_name_or_changes_nothing(tmp_path):
    model, path, rng, refused = toy_cnn(), tmp_path / "model.ckpt", random.Random(0), 0
    model.save(path)
    whole, expected = path.read_bytes(), model.logits(toy_texts())
    for bit in rng.sample(range(8 * len(whole)), 400):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            assert torch.equal(load_checkpoint(path).logits(toy_texts()), expected)
        except UserError as error:
            refused += f"{path} is not a whole" in str(error)
    assert refused > 200


def test_a_class_that_was_defined_twice_loads_as_the_latest(tmp_path, monkeypatch):
    notebook = ModuleType("notebook_main")
    monkeypatch.setitem(sys.modules, notebook.__name__, notebook)
    cell = "from synshield.models.cnn import WordCNN\nclass Mine(WordCNN): pass"
    exec(cell, vars(notebook))
    earlier = notebook.Mine(["a", "b"], embedding_size=2, filters=1)
    earlier.save(tmp_path / "model.ckpt")
    exec(cell, vars(notebook))
    assert type(load_checkpoint(tmp_path / "model.ckpt")) is notebook.Mine is not type(earlier)


def test_what_cannot_be_rebuilt_gets_a_clear_error(tmp_path):
    with pytest.raises(UserError, match="its own library"):
        FunctionClassifier(lambda texts: [0.5] * len(texts), ["a", "b"]).save(tmp_path / "a.ckpt")
    model = toy_cnn()
    model.output = torch.nn.Sequential(model.output)
    model.save(tmp_path / "b.ckpt")
    with pytest.raises(UserError, match="does not fit WordCNN"):
        load_checkpoint(tmp_path / "b.ckpt")
