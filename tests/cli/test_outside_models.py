"""Models trained elsewhere, through the commands."""

import csv

import pytest
import toys
from commands import write_synonyms
from tiny_transformers import tiny_transformer

from synshield.models.hf import HuggingFaceClassifier


@pytest.fixture
def data(tmp_path):
    """Keys for texts that the model in `./model` gets right. Its outputs are `pos`, then `neg`."""
    model = HuggingFaceClassifier(tiny_transformer(tmp_path / "model", classes=["pos", "neg"]))
    for split, seed in ("train", 1), ("test", 2):
        examples = toys.self_labelled(model, toys.toy_texts(seed, 40))
        labels = [model.classes[label] for label in examples.labels]
        with (tmp_path / f"{split}.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows(
                [("text", "label"), *zip(examples.texts, labels, strict=True)]
            )
    synonyms = write_synonyms(tmp_path / "synonyms.json")
    return ["dataset=file", "dataset.test=test.csv", "threat=papers", f"synonyms.path={synonyms}"]


@pytest.mark.parametrize(("mapping", "accuracy"), [("null", 1), ("{pos:neg,neg:pos}", 0)])
def test_further_training_starts_from_the_models_own_answers(run, data, mapping, accuracy):
    keys = ["model=bert", "model.name=./model", f"model.head_classes={mapping}"]
    brief = ["optimizer.lr=1e-9", "trainer.max_epochs=1", "trainer.precision=32-true"]
    done = run("train", *data, "dataset.train=train.csv", *keys, *brief)
    assert done.metrics["clean_accuracy"] == accuracy


def test_classes_can_be_a_mapping(run, data):
    keys = ["victim=hf", "victim.name=./model", "victim.classes={neg:pos,pos:neg}"]
    metrics = run("attack", *data, *keys).metrics
    assert metrics["clean_accuracy"] == 0
    assert "reorders" in " ".join(metrics["warnings"])
