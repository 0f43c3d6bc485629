"""Adversarial training by adding attacked texts to the training set: the SEM paper's baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.attacks.pwws import PWWS
from synshield.data.source import Examples
from synshield.defenses.defense import Defense, Fit, Step
from synshield.models.classifier import Classifier
from synshield.text.batch import TextBatch, length_buckets
from synshield.validation import Share, checked


@checked("defense")
class Augmentation(Defense):
    """Trains normally, attacks a share of the training set, adds the flips and trains anew.

    Args:
        each_epoch: train once instead, attacking that share of every batch as it comes.
    """

    name = "at"
    uses_synonyms = uses_threat = True

    def __init__(
        self, *, share: Share = 0.1, each_epoch: bool = False, attack: Attack | None = None
    ) -> None:
        self.share = share
        self.each_epoch = each_epoch
        self.attack = attack or PWWS()

    def train(self, fit: Fit, examples: Examples) -> Classifier:
        if self.each_epoch:
            return fit(examples, self)
        model = fit(examples, Defense())
        attacked = examples.sample(round(self.share * len(examples)), self.seed)
        corpus, labels = model.read(attacked.texts), torch.tensor(attacked.labels)
        texts: list[str] = []
        sources: list[int] = []
        for chunk in length_buckets(corpus.lengths, model.tokens_per_search):
            batch = corpus.batch(chunk).to(model.device)
            oracle, rows = self._flips(model, batch, labels[chunk].to(model.device))
            texts += oracle.space.texts(rows, oracle.adversarial[rows])
            sources += chunk[rows.cpu().numpy()].tolist()
        added = attacked.take(sources)
        both = Examples(
            examples.texts + texts,
            [*(examples.labels or ()), *(added.labels or ())],
            examples.rows + added.rows,
            examples.classes,
        )
        return fit(both, self)

    def step(self, model: Classifier, batch: TextBatch, labels: Tensor, progress: float) -> Step:
        if not self.each_epoch:
            return super().step(model, batch, labels, progress)
        everyone = torch.arange(len(batch), device=labels.device)
        spared = torch.rand(len(batch), device=labels.device) >= self.share
        oracle, rows = self._flips(model, batch, labels, spared)
        choices = torch.cat([oracle.space.unchanged(), oracle.adversarial[rows]])
        logits = model.forward_choices(oracle.space, torch.cat([everyone, rows]), choices)
        clean, flipped = logits.split([len(batch), len(rows)])
        loss = F.cross_entropy(logits, torch.cat([labels, labels[rows]]))
        return Step(loss, clean, clean.index_copy(0, rows, flipped))

    def _flips(
        self, model: Classifier, batch: TextBatch, labels: Tensor, spared: Tensor | None = None
    ) -> tuple[Oracle, Tensor]:
        """Attack the texts that the model gets right, and return the rows that flipped."""
        with model.evaluating():
            wanted = model(batch).argmax(1) == labels
            if spared is not None:
                wanted &= ~spared
            space = self.threat.space(batch, in_context=False).keep(wanted[:, None, None])
            oracle = Oracle(model, space, labels, seed=self.seed)
            self.attack.search(oracle)
        return oracle, oracle.broken.nonzero().squeeze(1)
