"""Train one model with one defense."""

import itertools
import logging
import signal
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from synshield.data.classes import match_classes
from synshield.data.module import TextDataModule
from synshield.data.source import DataSource, Examples
from synshield.defenses.defense import Defense
from synshield.errors import UserError
from synshield.models.checkpoint_format import saved_settings
from synshield.models.classifier import Classifier
from synshield.models.products import has_fast_bfloat16
from synshield.presets import annotations
from synshield.threat.model import ThreatModel
from synshield.training.host import host_restored
from synshield.training.module import DefendedClassifier, Optimization
from synshield.training.resume import AtomicCheckpointIO, LeaveSigterm, SaveProgress
from synshield.validation import Count, checked_value
from synshield.vectors.reading import WordVectors

log = logging.getLogger(__name__)


def _may_use_gpu(trainer: dict[str, Any]) -> bool:
    return trainer.get("accelerator") != "cpu" and torch.cuda.is_available()


def _fastest_precision(trainer: dict[str, Any]) -> str:
    device = torch.device("cuda" if _may_use_gpu(trainer) else "cpu")
    return "bf16-mixed" if has_fast_bfloat16(device) else "32-true"


def _relabelled(examples: Examples, classes: list[str]) -> Examples:
    outputs = match_classes(classes, examples.classes)
    labels = [outputs[label] for label in examples.labels or ()]
    return replace(examples, labels=labels, classes=classes)


class RunningProcesses(LightningEnvironment):
    """Tells Lightning to start no processes: they are running, and have joined one group."""

    creates_processes_externally = True

    def __init__(self, node: int = 0, local_rank: int = 0) -> None:
        super().__init__()
        self._node, self._local_rank = node, local_rank

    def node_rank(self) -> int:
        return self._node

    def local_rank(self) -> int:
        return self._local_rank

    def teardown(self) -> None:
        """Leave the launcher's environment variables alone."""


@dataclass
class Training:
    """Everything that a training run needs besides the data and the defense.

    Args:
        new_model: makes an untrained model from class names.
        trainer: arguments of Lightning's Trainer.
        work_folder: where progress is saved, so that a stopped run resumes.
        processes: this process's place, if the caller has started them all; else Lightning does.
    """

    new_model: Callable[..., Classifier]
    optimization: Optimization = field(default_factory=Optimization)
    trainer: dict[str, Any] = field(default_factory=lambda: {"max_epochs": 2})
    vectors: WordVectors | None = None
    seed: int = 0
    logger: Logger | None = None
    work_folder: Path | None = None
    processes: RunningProcesses | None = None

    def check(self) -> None:
        """Refuse arguments that Lightning would, before any data is read."""
        counts = dict.fromkeys(("max_epochs", "accumulate_grad_batches"), Count)
        taken = annotations(Trainer) | counts | {"precision": None}  # which may also be auto
        for key, value in self.trainer.items():
            self.trainer[key] = checked_value(f"trainer.{key}", value, taken.get(key))
        with host_restored(), warnings.catch_warnings(action="ignore"):
            self._new_trainer(None)

    def run(
        self,
        source: DataSource,
        defense: Defense,
        threat: ThreatModel | None = None,
        origin: dict[str, Any] | None = None,
    ) -> Classifier:
        """Train a new model. The defense and the process are left as they were.

        Args:
            threat: the rules to train against, for a defense that uses synonyms.
            origin: the settings for the model to carry.
        """
        defense = defense.prepared(threat, self.seed)
        with host_restored(_may_use_gpu(self.trainer)), torch.inference_mode(False):
            unused = [self._seeded_model(source.split("train").classes)]
            defense.check(type(unused[0]))
            # A model that starts from a trained head keeps that head's order of classes.
            train = _relabelled(source.split("train"), unused[0].classes)
            validation = _relabelled(source.split("validation"), train.classes)
            rounds = itertools.count()

            def fit(examples: Examples, strategy: Defense) -> Classifier:
                model = unused.pop() if unused else self._seeded_model(train.classes)
                return self._fit(model, examples, validation, strategy, next(rounds))

            model = defense.train(fit, train)
        data = {"training_texts": len(train), "training_data": source.fingerprint("train")}
        model.origin = (origin or {}) | data
        return model

    def _seeded_model(self, classes: list[str]) -> Classifier:
        # Not torch.manual_seed, which would also seed GPUs that this run does not use.
        torch.default_generator.manual_seed(self.seed)
        return self.new_model(classes)

    def _new_trainer(self, progress: Path | None) -> Trainer:
        callbacks = [LeaveSigterm(), *([SaveProgress(progress)] if progress else [])]
        arguments = {
            "logger": self.logger or False,
            "enable_checkpointing": False,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "inference_mode": False,  # validation runs gradient attacks
            "use_distributed_sampler": False,  # it would pad the validation set with repeats
            "plugins": [AtomicCheckpointIO(), *([self.processes] if self.processes else [])],
            **self.trainer,
            "strategy": deepcopy(self.trainer.get("strategy", "auto")),  # it serves one Trainer
            "callbacks": [*callbacks, *(self.trainer.get("callbacks") or [])],
        }
        if arguments.get("precision") == "auto":
            arguments["precision"] = _fastest_precision(arguments)
        try:
            return Trainer(**arguments)
        except (MisconfigurationException, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise UserError(f"Lightning refuses the trainer.* settings: {cause}") from error

    def _fit(
        self,
        model: Classifier,
        examples: Examples,
        validation: Examples,
        defense: Defense,
        round_number: int,
    ) -> Classifier:
        progress = self.work_folder and self.work_folder / f"round{round_number}.ckpt"
        trainer = self._new_trainer(progress)
        if round_number:  # each process made its own, and on GPUs rounding can set them apart
            examples = trainer.strategy.broadcast(examples)
        resumes = trainer.strategy.broadcast(bool(progress and progress.exists()))
        if resumes:
            log.info("Resuming training from %s", progress)

        data = TextDataModule(examples, validation, self.optimization.batch_size, self.seed)
        model.adapt(replace(defense.words(data.word_counts()), vectors=self.vectors))
        try:
            saved_settings(model)
        except UserError as error:
            if self.work_folder:  # a command uses the model through its checkpoint
                raise
            log.warning("This model will train, but cannot be saved. %s", error)
        data.limit_words(model.word_limits)
        module = DefendedClassifier(model.train(), defense, self.optimization, self.seed)
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            trainer.fit(module, data, ckpt_path=progress if resumes else None)
        except SystemExit as error:
            # Lightning answers Ctrl-C by ignoring the signal from then on, and exiting.
            if isinstance(error.__context__, KeyboardInterrupt):
                signal.signal(signal.SIGINT, on_interrupt)
                raise error.__context__ from None
            raise
        if not all(parameter.isfinite().all() for parameter in model.parameters()):
            raise UserError("Training diverged: the weights are not finite. Lower optimizer.lr.")
        return model.to(trainer.strategy.root_device).eval()  # Lightning leaves it on the CPU
