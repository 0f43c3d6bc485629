"""The one LightningModule. A defense plugs into it as a strategy."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import MeanMetric

from synshield.defenses.defense import Defense, Step
from synshield.models.classifier import Classifier
from synshield.text.batch import TextBatch
from synshield.training.optimizer import RowAdam, mean_over_processes
from synshield.validation import Count, Weight, checked

FIGURES = ("loss", "clean_loss", "clean_accuracy", "adversarial_loss", "adversarial_accuracy")


@checked("optimizer")
@dataclass(frozen=True)
class Optimization:
    """Adam. Its rate rises over the share `warmup` of training, and falls to 0 over `decay`."""

    batch_size: Count = 64
    lr: Weight = 1e-3
    embedding_lr: Weight | None = None  # for word vectors; None is `lr`
    weight_decay: Weight = 0.0
    warmup: Weight = 0.0
    decay: Weight = 1.0

    def rate_factor(self, step: int, steps: int) -> float:
        rising = (step + 1) / max(self.warmup * steps, 1)
        falling = (steps - step) / max(self.decay * steps, 1)
        return max(0.0, min(1.0, rising, falling))


class DefendedClassifier(LightningModule):
    def __init__(
        self, model: Classifier, defense: Defense, optimization: Optimization, seed: int
    ) -> None:
        super().__init__()
        self.model, self.defense, self.optimization, self.seed = model, defense, optimization, seed
        self.means = nn.ModuleDict(
            {
                f"{stage}/{figure}": MeanMetric(nan_strategy="disable")
                for stage in ("train", "validation")
                for figure in FIGURES
            }
        )

    def setup(self, stage: str) -> None:
        # A process that trains alone may still belong to a group, for a sharded attack.
        shared = self.trainer.world_size > 1
        for mean in self.means.values():
            mean.distributed_available_fn = lambda: shared  # type: ignore[assignment]
        # NCCL cannot reduce sparse gradients, and dense ones would update rows that no text used.
        self.sparse_weights = {
            f"{name}.weight": module.weight
            for name, module in self.named_modules()
            if shared and isinstance(module, nn.Embedding) and module.sparse
            if module.weight.requires_grad
        }
        self._ddp_params_and_buffers_to_ignore = list(self.sparse_weights)

    def on_after_backward(self) -> None:
        for weight in self.sparse_weights.values():
            weight.grad = mean_over_processes(weight)

    def configure_optimizers(self) -> Any:
        settings = self.optimization
        self.steps = int(self.trainer.estimated_stepping_batches)
        vectors = [m.weight for m in self.model.modules() if isinstance(m, nn.Embedding)]
        rest = [p for p in self.model.parameters() if all(p is not v for v in vectors)]
        embedding_lr = settings.lr if settings.embedding_lr is None else settings.embedding_lr
        groups = [{"params": rest}, {"params": vectors, "lr": embedding_lr}]
        optimizer = RowAdam(groups, settings.lr, settings.weight_decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: settings.rate_factor(step, self.steps)
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def on_train_batch_start(self, batch: Any, index: int) -> None:
        # A seed per batch makes a resumed run draw the same dropout as an unbroken one.
        seed = hash((self.seed, self.global_step, index, self.global_rank))
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def training_step(self, batch: tuple[TextBatch, Tensor], index: int) -> Tensor:
        step = self.defense.step(self.model, *batch, self.global_step / self.steps)
        self._measure("train", step, batch[1])
        return step.loss

    def validation_step(self, batch: tuple[TextBatch, Tensor], index: int) -> None:
        self._measure("validation", self.defense.step(self.model, *batch, 1.0), batch[1])

    @torch.no_grad()
    def _measure(self, stage: str, step: Step, labels: Tensor) -> None:
        figures = {"loss": step.loss}
        for kind, logits in (("clean", step.logits), ("adversarial", step.adversarial_logits)):
            if logits is not None:
                figures[f"{kind}_loss"] = F.cross_entropy(logits.float(), labels)
                figures[f"{kind}_accuracy"] = (logits.argmax(1) == labels).float().mean()
        for figure, value in figures.items():
            # One entry a text, since MeanMetric drops weights when it does not look for NaN.
            mean: Any = self.means[f"{stage}/{figure}"]
            mean.update(value.detach().float().expand(len(labels)))
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if stage == "train" and interval and (self.global_step + 1) % interval == 0:
            self.log_dict({f"batch/{name}": value for name, value in figures.items()}, batch_size=1)

    def on_validation_epoch_end(self) -> None:
        self._log_means("validation")

    def on_train_epoch_end(self) -> None:
        self._log_means("train")

    def _log_means(self, stage: str) -> None:
        for figure in FIGURES:
            mean: Any = self.means[f"{stage}/{figure}"]
            if mean.update_called:
                shown = stage == "validation" and figure.endswith("accuracy")
                self.log(f"{stage}/{figure}", mean.compute(), prog_bar=shown)
                mean.reset()
