"""Models that users construct or subclass: what a checkpoint keeps, and what is refused."""

import numpy as np
import pytest
import torch

import synshield
from synshield.errors import UserError
from synshield.models.cnn import WordCNN
from synshield.models.lstm import WordLSTM
from synshield.report.build import write_report

CLASSES, TEXTS, LABELS = ["negative", "positive"], ["bad film", "good film"] * 10, [0, 1] * 10
RULES = {"threat": "papers", "synonyms": {"good": ["fine"]}}
SMALL = {"embedding_size": 4, "vocabulary": ["good", "bad"]}


class Shifted(WordCNN):
    def __init__(self, classes, shift=0.0, squash=None, **words):
        super().__init__(classes, **words)
        self.shift, self.squash = shift, squash or torch.nn.Identity()

    def classify(self, vectors, index):
        return self.squash(super().classify(vectors, index)) + torch.tensor([0, float(self.shift)])


class PassingOn(Shifted):
    def __init__(self, *positional, **named):
        super().__init__(*positional, **named)


class Narrow(WordCNN):
    def __init__(self, classes, **words):
        super().__init__(classes, filters=2, **words)


class Doubled(WordCNN):
    def __init__(self, classes, max_words=5, **words):
        super().__init__(classes, max_words=2 * max_words, **words)


@pytest.mark.parametrize(
    "new",
    [
        lambda: Shifted(CLASSES, shift=2.0, **SMALL),
        lambda: Shifted(CLASSES, np.float32(2), **SMALL),
        lambda: PassingOn(CLASSES, shift=2.0, **SMALL),
    ],
)
def test_a_checkpoint_keeps_the_arguments_that_settings_leaves_out(new, tmp_path):
    model = new()
    expected, state = model.predict_proba(TEXTS), torch.get_rng_state()
    for _ in range(2):
        model.save(tmp_path / "model.ckpt")
        model = synshield.load(tmp_path / "model.ckpt")
        assert model.predict_proba(TEXTS) == pytest.approx(expected)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (lambda: Shifted(CLASSES, squash=torch.nn.Tanh()), "cannot hold Shifted's squash"),
        (lambda: Shifted(CLASSES, squash=lambda x: x), "cannot hold Shifted's squash"),
        (lambda: Narrow(CLASSES), "could not rebuild this Narrow.*filters"),
        (lambda: Doubled(CLASSES), "max_words=10 would become 20"),
    ],
)
def test_a_model_that_cannot_be_rebuilt_trains_with_a_warning_and_is_not_saved(
    new, cause, tmp_path, caplog
):
    model = synshield.train(new(), TEXTS, LABELS, embeddings="random", **RULES)
    assert "cannot be saved" in caplog.text
    with pytest.raises(UserError, match=cause):
        model.save(tmp_path / "model.ckpt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("model_class", [WordCNN, WordLSTM])
def test_a_model_that_knows_no_words_is_not_certified(model_class):
    with pytest.raises(UserError, match=r"knows no words.*synshield\.train"):
        synshield.evaluate(model_class(CLASSES), TEXTS, **RULES)


def test_a_report_takes_its_folders_as_strings(tmp_path):
    synshield.evaluate(WordCNN(CLASSES, **SMALL), TEXTS, **RULES).save(tmp_path / "runs/first")
    assert write_report(str(tmp_path / "runs"), str(tmp_path)).page == tmp_path / "report.html"
