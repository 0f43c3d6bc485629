"""Saving a run as it goes, so that a stopped one carries on to the very same weights."""

import signal
import threading
import time
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from synshield.errors import UserError
from synshield.files import atomic_path
from synshield.models.checkpoint_format import DAMAGE, load_tensors

SECONDS_BETWEEN_SAVES = 600  # within an epoch
STEPS_BETWEEN_LOOKS = 20  # at the clock, on which the processes have to agree


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own version writes to the temporary folder, then copies from disk to disk."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with atomic_path(Path(path)) as scratch, scratch.open("wb") as stream:
            torch.save(checkpoint, stream)

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> Any:
        try:
            return load_tensors(Path(path))
        except DAMAGE as error:
            raise UserError(
                f"The saved progress is not as synshield wrote it. Delete {path} to train anew."
            ) from error


class SaveProgress(Callback):
    """Saves after each epoch but the last, and every so often within a long one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.batches_done = 0  # of the present epoch
        self._saved_at = time.monotonic()

    def state_dict(self) -> dict[str, Any]:
        return {"batches_done": self.batches_done}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.batches_done = state_dict["batches_done"]

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        # Lightning would start the epoch's batches from the first again.
        loader: Any = trainer.train_dataloader
        loader.sampler.skip = self.batches_done

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self.batches_done = index + 1
        looks = self.batches_done % (STEPS_BETWEEN_LOOKS * trainer.accumulate_grad_batches) == 0
        if looks and not trainer.is_last_batch:
            due = time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES
            if trainer.strategy.broadcast(due):
                self._save(trainer)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.batches_done = 0
        if trainer.current_epoch + 1 != trainer.max_epochs:
            self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)  # False keeps the optimiser's state
        self._saved_at = time.monotonic()


class LeaveSigterm(Callback):
    """Undoes Lightning's SIGTERM handler, which ends an unfinished run with exit code 0.

    Under submitit the signal comes before a requeue, which a job that has ended would miss.
    """

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)
