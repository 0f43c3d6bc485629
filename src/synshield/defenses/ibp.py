"""Certified training by interval bound propagation (Jia et al., 2019)."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from synshield.defenses.defense import Step, checked_share, checked_weight
from synshield.defenses.swap_training import SwapTraining
from synshield.errors import ImpossibleError
from synshield.models.classifier import Classifier
from synshield.text.batch import TextBatch


def ibp_loss(
    logits: Tensor, bounds: Tensor, labels: Tensor, *, kappa: float, width_penalty: float
) -> Tensor:
    """Return the batch's mean loss, for (B, C) clean logits and lower bounds on their margins."""
    clean, worst = F.cross_entropy(logits, labels), F.cross_entropy(-bounds, labels)
    margins = logits.gather(1, labels[:, None]) - logits
    width = (margins - bounds).sum(1).mean() / (logits.shape[1] - 1)
    return (1 - kappa) * clean + kappa * worst + width_penalty * width


class IBP(SwapTraining):
    """Trains on (1 − κ) CE(x) + κ CE(worst-case logits).

    Args:
        kappa: the final κ.
        ramp: the share of training over which κ and the size of the swaps rise from 0.
        width_penalty: the weight of the mean distance from a clean margin down to its bound.
    """

    name = "ibp"

    def __init__(
        self,
        *,
        kappa: float = 0.8,
        ramp: float = 0.5,
        width_penalty: float = 0.0,
        **words: Any,
    ) -> None:
        super().__init__(**words)
        self.kappa = checked_share("kappa", kappa)
        self.ramp = checked_share("ramp", ramp)
        self.width_penalty = checked_weight("width_penalty", width_penalty)

    def check(self, model_class: type[Classifier]) -> None:
        if not model_class.has_bounds:
            raise ImpossibleError(
                "defense=ibp needs interval bounds for every layer, and this model has none. "
                "Set model to cnn, lstm or bilstm, or choose another defense."
            )

    def step(self, model: Classifier, batch: TextBatch, labels: Tensor, progress: float) -> Step:
        scale = min(1.0, progress / self.ramp) if self.ramp else 1.0
        space = self.space(model, batch)
        logits, bounds = model.logits_and_bounds(space, labels, scale)
        loss = ibp_loss(
            logits, bounds, labels, kappa=self.kappa * scale, width_penalty=self.width_penalty
        )
        return Step(loss, logits, -bounds)
