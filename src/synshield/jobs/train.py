"""`synshield-train`: train one model with one defense, and measure its clean accuracy."""

import logging
from typing import Any

import numpy as np
import torch

from synshield.evaluation.evaluator import model_labels
from synshield.evaluation.noise import with_random_words
from synshield.evaluation.provenance import provenance
from synshield.evaluation.results import wilson_interval
from synshield.jobs.display import share_with_interval
from synshield.jobs.job import Job
from synshield.jobs.training import trained_model
from synshield.records.folder import write_result
from synshield.records.record import Record
from synshield.text.cache import cached_corpus

log = logging.getLogger(__name__)


def run(job: Job) -> Record:
    noise, split = job["random_words"], job["split"]
    if job.source.split(split).labels is None:  # an unlabelled test file is for attacks
        split = "validation"
    examples = job.source.split(split)
    model, checkpoint, seconds = trained_model(job)
    model.to(job.device)
    labels = torch.tensor(model_labels(model, examples))

    def accuracy_on(texts: list[str]) -> float:
        return int((model.logits(texts).argmax(1) == labels).sum()) / len(texts)

    accuracy = accuracy_on(examples.texts)
    counts = cached_corpus(job.source.split("train").texts).counts()
    falling = list(counts.values())
    ranks = np.unique(np.geomspace(1, max(1, len(falling)), 60).round().astype(int))
    figures: dict[str, Any] = {
        "clean_accuracy": accuracy,
        "intervals": {"clean_accuracy": wilson_interval(accuracy, len(examples))},
        "word_counts": [(rank, falling[rank - 1]) for rank in ranks.tolist() if falling],
    }
    if noise:
        noisy = with_random_words(examples.texts, noise, list(counts), job["seed"])
        figures["noisy_accuracy"] = noisy_accuracy = accuracy_on(noisy)
        log.info("With random_words=%s: %.1f%%", noise, 100 * noisy_accuracy)
    record = Record(
        command="train",
        n=len(examples),
        checkpoint=str(checkpoint),
        train_seconds=seconds,
        data=job.data_info(split, examples),
        **figures,
        **provenance(model, job.axes, job.settings | {"split": split}),
    )
    write_result(job.folder, record)
    shown = share_with_interval(accuracy, len(examples))
    log.info("Clean accuracy on %d %s texts: %s", len(examples), split, shown)
    log.info("Checkpoint: %s", checkpoint)
    return record
