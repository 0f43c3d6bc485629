"""Adversarial training on examples that FGPM makes afresh for each batch."""

from typing import Any

import torch
from torch import Tensor

from synshield.attacks.fgpm import FGPM
from synshield.attacks.oracle import Oracle
from synshield.defenses import losses
from synshield.defenses.defense import Defense, Step
from synshield.defenses.swap_training import SwapTraining, WordDropout
from synshield.models.classifier import Classifier
from synshield.text.batch import TextBatch
from synshield.threat.model import ThreatModel
from synshield.threat.space import SwapSpace
from synshield.validation import Count, Share, Weight, Whole, checked


def clean_and_adversarial(model: Classifier, space: SwapSpace, choices: Tensor) -> list[Tensor]:
    """Return both sets of logits from one pass, in which the two share their word table."""
    rows = torch.arange(len(space), device=choices.device).repeat(2)
    logits = model.forward_choices(space, rows, torch.cat([space.unchanged(), choices]))
    return list(logits.float().chunk(2))


@checked("defense")
class AdversarialTraining(SwapTraining):
    """The FGPM step that the losses share.

    With synonyms started close together, one gradient a batch does the work of several. A
    transformer's gradients rank swaps poorly, so its own estimate takes their place.

    Args:
        k: candidates per word in training; None keeps the threat model's.
        steps: gradients per batch, between which each text's swap budget is shared.
    """

    def __init__(
        self,
        *,
        k: Count | None = None,
        steps: Count = 1,
        smoothing: Whole = 1,
        word_dropout: WordDropout = 0.2,
        **words: Any,
    ) -> None:
        super().__init__(smoothing=smoothing, word_dropout=word_dropout, **words)
        self.k, self.steps = k, steps

    @property
    def steps(self) -> int:
        return self.attack.steps

    @steps.setter
    def steps(self, steps: int) -> None:
        self.attack = FGPM(steps=steps, swaps_per_step=None)

    def prepare(self, threat: ThreatModel, seed: int) -> None:
        super().prepare(threat.widened(self.k), seed)

    def loss(self, clean: Tensor, adversarial: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def step(self, model: Classifier, batch: TextBatch, labels: Tensor, progress: float) -> Step:
        space = self.space(model, batch)
        device = model.device.type
        dtype = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device)
        with model.evaluating():
            oracle = Oracle(model, space, labels)
            oracle.scorer.rough_gradients = dtype == torch.bfloat16
            choices = self.attack.perturb(oracle, priced=oracle.scorer.estimates_edits)
        clean, adversarial = clean_and_adversarial(model, space, choices)
        return Step(self.loss(clean, adversarial, labels), clean, adversarial)


@checked("defense")
class Standard(AdversarialTraining):
    name = "standard"

    def __init__(self, *, alpha: Share = 0.5, **attack: Any) -> None:
        super().__init__(**attack)
        self.alpha = alpha

    def loss(self, clean: Tensor, adversarial: Tensor, labels: Tensor) -> Tensor:
        return losses.standard_loss(clean, adversarial, labels, alpha=self.alpha)


@checked("defense")
class ATFL(Standard):
    name = "atfl"

    def __init__(self, *, lam: Weight = 0.5, norm: losses.Norm = "mse", **standard: Any) -> None:
        super().__init__(**standard)
        self.lam, self.norm = lam, norm

    def loss(self, clean: Tensor, adversarial: Tensor, labels: Tensor) -> Tensor:
        return losses.alp_loss(
            clean, adversarial, labels, alpha=self.alpha, lam=self.lam, norm=self.norm
        )


@checked("defense")
class TRADES(AdversarialTraining):
    name = "trades"

    def __init__(self, *, lam: Weight = 0.5, norm: losses.Norm = "l2", **attack: Any) -> None:
        super().__init__(**attack)
        self.lam, self.norm = lam, norm

    def loss(self, clean: Tensor, adversarial: Tensor, labels: Tensor) -> Tensor:
        return losses.trades_loss(clean, adversarial, labels, lam=self.lam, norm=self.norm)


class MMA(AdversarialTraining):
    name = "mma"

    def loss(self, clean: Tensor, adversarial: Tensor, labels: Tensor) -> Tensor:
        return losses.mma_loss(clean, adversarial, labels)


@checked("defense")
class MART(AdversarialTraining):
    name = "mart"

    def __init__(self, *, lam: Weight = 0.5, **attack: Any) -> None:
        super().__init__(**attack)
        self.lam = lam

    def loss(self, clean: Tensor, adversarial: Tensor, labels: Tensor) -> Tensor:
        return losses.mart_loss(clean, adversarial, labels, lam=self.lam)


@checked("defense")
class CLP(Defense):
    """The papers' control: its loss pairs clean texts only, so it needs no attack."""

    name = "clp"

    def __init__(self, *, lam: Weight = 0.5, norm: losses.Norm = "mse") -> None:
        self.lam, self.norm = lam, norm

    def step(self, model: Classifier, batch: TextBatch, labels: Tensor, progress: float) -> Step:
        logits = model(batch).float()
        return Step(losses.clp_loss(logits, labels, lam=self.lam, norm=self.norm), logits)
