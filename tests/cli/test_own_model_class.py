"""A user's model class, which the commands use through its checkpoint."""

from pathlib import Path

from commands import TINY

import synshield

MODEL = """
from synshield.models.cnn import WordCNN

class Shifted(WordCNN):
    def __init__(self, classes, shift=0.0, **words):
        super().__init__(classes, **words)
        self.shift = shift
"""


def test_its_own_arguments_are_kept_or_refused_before_training(run):
    Path("shifted_model.py").write_text(MODEL)
    settings = [*TINY, "model._target_=shifted_model.Shifted"]
    assert (
        synshield.load(run("train", *settings, "+model.shift=2").metrics["checkpoint"]).shift == 2
    )
    refused = run("train", *settings, "+model.shift={_target_:torch.nn.Tanh}", fails=True)
    assert "cannot hold Shifted's shift" in refused.exit
    assert not (refused.folder / "metrics.csv").exists()
