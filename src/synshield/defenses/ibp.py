"""Certified training by interval bound propagation (Jia et al., 2019)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.data.source import Examples
from synshield.defenses.defense import Fit, Step
from synshield.defenses.swap_training import SwapTraining
from synshield.defenses.teacher import NgramTeacher
from synshield.defenses.text_noise import with_texts_spliced
from synshield.errors import ImpossibleError
from synshield.models.classifier import Classifier
from synshield.models.shortcuts import require_bounds
from synshield.text.batch import TextBatch
from synshield.validation import Share, Weight, Whole, checked


def ibp_losses(
    logits: Tensor, bounds: Tensor, labels: Tensor, *, kappa: float, width_penalty: float
) -> Tensor:
    """Return the (..., B) losses of (..., B) labels.

    Args:
        logits: (B, C), of the clean texts.
        bounds: (..., B, C) lower bounds on each label's margins.
    """
    margins = logits.expand_as(bounds).gather(-1, labels[..., None]) - logits
    clean, worst = (-margins).logsumexp(-1), (-bounds).logsumexp(-1)
    width = (margins - bounds).sum(-1) / (logits.shape[1] - 1)
    return (1 - kappa) * clean + kappa * worst + width_penalty * width


@checked("defense")
class IBP(SwapTraining):
    """Trains on (1 − κ) CE(x) + κ CE(worst-case logits).

    Args:
        kappa: the final κ.
        ramp: the share of training over which κ and the size of the swaps rise from 0.
        width_penalty: the weight of the mean distance from a clean margin down to its bound.
        distillation: the share of each label that an n-gram teacher's soft label replaces.
        splicing: the share of texts replaced by pieces of two, which the teacher alone labels.
    """

    name = "ibp"

    def __init__(
        self,
        *,
        kappa: Share = 0.8,
        ramp: Share = 0.5,
        width_penalty: Weight = 0.0,
        distillation: Share = 0.0,
        splicing: Share = 0.0,
        smoothing: Whole = 2,
        **words: Any,
    ) -> None:
        super().__init__(smoothing=smoothing, **words)
        self.kappa = kappa
        self.ramp = ramp
        self.width_penalty = width_penalty
        self.distillation = distillation
        self.splicing = splicing
        self.teacher: NgramTeacher | None = None

    def check(self, model_class: type[Classifier]) -> None:
        if not model_class.has_bounds:
            raise ImpossibleError(
                "defense=ibp needs interval bounds for every layer, and this model has none. "
                "Set model to cnn, lstm or bilstm, or choose another defense."
            )

    def train(self, fit: Fit, examples: Examples) -> Classifier:
        if self.distillation or self.splicing:
            self.teacher = NgramTeacher(examples)
        return fit(examples, self)

    def step(self, model: Classifier, batch: TextBatch, labels: Tensor, progress: float) -> Step:
        require_bounds(model)
        scale = min(1.0, progress / self.ramp) if self.ramp else 1.0
        # Each text's loss is a weighted sum over labels: its own, or else every class.
        taken, weights = labels[None], torch.ones_like(labels)[None]
        if self.teacher and model.training:
            batch, weights = self._taught(self.teacher, batch, labels)
            taken = torch.arange(len(weights), device=labels.device)[:, None].expand_as(weights)
        logits, bounds = model.logits_and_bounds(self.space(model, batch), taken, scale)
        losses = ibp_losses(
            logits.float(),
            bounds,
            taken,
            kappa=self.kappa * scale,
            width_penalty=self.width_penalty,
        )
        likeliest = bounds.take_along_dim(weights.argmax(0)[None, :, None], 0)[0]
        return Step((weights * losses).sum(0).mean(), logits, -likeliest)

    def _taught(
        self, teacher: NgramTeacher, batch: TextBatch, labels: Tensor
    ) -> tuple[TextBatch, Tensor]:
        """Return the batch with some texts spliced, and its (C, B) soft labels."""
        spliced = torch.rand(len(batch), device=labels.device) < self.splicing
        batch = with_texts_spliced(batch, spliced)
        soft = teacher.probabilities(batch)
        own = F.one_hot(labels, soft.shape[1]).to(soft)
        return batch, own.lerp(soft, torch.where(spliced, 1.0, self.distillation)[:, None]).T
