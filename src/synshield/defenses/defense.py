"""The interface of a defense, which is also normal training."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import ClassVar, NamedTuple, Self

import torch.nn.functional as F
from torch import Tensor

from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.models.classifier import Classifier, TrainingWords
from synshield.presets import RecordsArguments
from synshield.text.batch import TextBatch
from synshield.threat.model import ThreatModel


class Step(NamedTuple):
    loss: Tensor
    logits: Tensor
    adversarial_logits: Tensor | None = None  # of attacked texts, or worst-case bounds


# Trains a new model on some examples with some defense.
Fit = Callable[[Examples, "Defense"], Classifier]


class Defense(RecordsArguments):
    """A training strategy: it may prepare the model, change the batch and give the loss."""

    name: ClassVar[str] = "normal"
    # Whether the weights depend on the synonyms, and on the rest of the threat model.
    uses_synonyms: ClassVar[bool] = False
    uses_threat: ClassVar[bool] = False

    threat: ThreatModel
    seed: int

    def check(self, model_class: type[Classifier]) -> None:
        """Refuse, before any data is loaded, a model that this defense cannot train."""

    def prepare(self, threat: ThreatModel, seed: int) -> None:
        """Take the threat model. Called only where `uses_synonyms` is set."""
        self.threat, self.seed = threat, seed

    def prepared(self, threat: ThreatModel | None, seed: int) -> Self:
        """Return a copy that is ready to train, so that one defense can serve many runs."""
        ready = copy(self)
        if self.uses_synonyms:
            if threat is None:
                raise UserError(f"The defense {self.name} trains against a threat model. Give one.")
            ready.threat = threat  # for `fingerprint`, even if a subclass's `prepare` keeps none
            ready.prepare(threat, seed)
        return ready

    def fingerprint(self) -> object:
        """Name whatever decides the weights besides this defense's own settings."""
        return self.threat.describe()["fingerprint"] if self.uses_synonyms else None

    def train(self, fit: Fit, examples: Examples) -> Classifier:
        """Return the trained model. A defense with several rounds calls `fit` for each."""
        return fit(examples, self)

    def words(self, counts: Mapping[str, int]) -> TrainingWords:
        """Say which words the new model will meet."""
        substitutes = self.threat.candidates if self.uses_threat else None
        return TrainingWords(counts, substitutes=substitutes)

    def step(self, model: Classifier, batch: TextBatch, labels: Tensor, progress: float) -> Step:
        """Return the loss on a batch. `progress` runs from 0 to 1, and is 1 in validation."""
        logits = model(batch)
        return Step(F.cross_entropy(logits, labels), logits)
