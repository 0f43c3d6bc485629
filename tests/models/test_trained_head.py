"""Fine-tuning a model that has a trained head already."""

import pytest
import torch
import toys
from tiny_transformers import KINDS, tiny_transformer
from transformers import AutoModel

from synshield.errors import UserError
from synshield.models.bert import FineTunedTransformer
from synshield.models.checkpoint import load_checkpoint
from synshield.models.hf import HuggingFaceClassifier

TEXTS = toys.toy_texts(1)


def trained(folder, classes, kind="bert"):
    return HuggingFaceClassifier(tiny_transformer(folder, kind, classes)).logits(TEXTS)


def started(folder, classes, **settings):
    model = FineTunedTransformer(classes, name=folder, **settings)
    assert model.classes == list(model.network.config.id2label.values()) == classes
    return model.logits(TEXTS)


@pytest.mark.parametrize("kind", KINDS)
def test_each_class_keeps_the_output_with_its_name(kind, tmp_path, caplog):
    own, seed = trained(tmp_path, ["POS", "NEUTRAL", "NEG"], kind), torch.get_rng_state()
    torch.testing.assert_close(started(tmp_path, ["neg", "pos", "neutral"]), own[:, [2, 0, 1]])
    torch.testing.assert_close(started(tmp_path, ["neg", "pos"]), own[:, [2, 0]])
    assert not caplog.text
    assert torch.equal(torch.get_rng_state(), seed)


def test_a_new_class_gets_a_new_output_which_a_checkpoint_keeps(tmp_path, caplog):
    own = trained(tmp_path, ["pos", "neg"])
    model = FineTunedTransformer(["mixed", "neg", "pos"], name=tmp_path)
    assert "the outputs for [mixed] start at random" in caplog.text
    model.save(tmp_path / "model.ckpt")
    logits = load_checkpoint(tmp_path / "model.ckpt").logits(TEXTS)
    torch.testing.assert_close(logits[:, 1:], own.flip(1))


def test_outputs_with_other_names_are_kept_only_if_the_user_maps_them(tmp_path, caplog):
    own = trained(tmp_path, ["LABEL_0", "LABEL_1"])
    for mapping in (["pos", "neg"], {"LABEL_1": "neg", "LABEL_0": "pos"}):
        logits = started(tmp_path, ["neg", "pos"], head_classes=mapping)
        torch.testing.assert_close(logits, own.flip(1))
    assert not caplog.text
    logits = started(tmp_path, ["neg", "pos"])
    assert not (logits[:, :, None] == own[:, None]).any()
    assert "[LABEL_0,LABEL_1], and the data has [neg,pos]" in caplog.text
    assert "model.head_classes" in caplog.text
    with pytest.raises(UserError, match=r"head_classes.*has 3 names"):
        started(tmp_path, ["neg", "pos"], head_classes=["a", "b", "c"])


def test_a_sigmoid_output_becomes_two(tmp_path):
    own = trained(tmp_path, ["toxic"])
    torch.testing.assert_close(started(tmp_path, ["toxic", "not toxic"]), own.flip(1))
    logits = started(tmp_path, ["bad", "good"], head_classes=["good", "bad"])
    torch.testing.assert_close(logits, own.flip(1))


def test_a_bare_encoder_gets_a_new_head_from_the_seed(tmp_path, caplog):
    AutoModel.from_pretrained(tiny_transformer(tmp_path)).save_pretrained(tmp_path)
    caplog.clear()

    def seeded(seed):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            return started(tmp_path, ["x", "y"])

    assert torch.equal(seeded(0), seeded(0))
    assert not torch.equal(seeded(0), seeded(1))
    assert not caplog.text
    with pytest.raises(UserError, match="no trained head"):
        started(tmp_path, ["x", "y"], head_classes=["x", "y"])
