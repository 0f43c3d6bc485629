"""`synshield-fetch`: download all that a job needs, for machines that have no network."""

import logging
from typing import Any

import torch

from synshield.cli.inherited import inherit
from synshield.cli.job import Job
from synshield.cli.trained import embeddings_file
from synshield.files import cache_folder
from synshield.models.checkpoint import load_checkpoint
from synshield.presets import build, target_class

log = logging.getLogger(__name__)


def run(job: Job) -> dict[str, Any]:
    """Load each thing as the job would, so that just the files that it asks for are cached."""
    checkpoint, victim = job.settings["checkpoint"], job.choices.get("victim")
    if checkpoint:
        inherit(job, load_checkpoint(str(checkpoint)).origin)
    job.source.check()
    for rule in job.threat.filters.values():
        for language_model in getattr(rule, "models", {}).values():
            language_model.load(torch.device("cpu"))
    if victim:
        if target_class(job.node("victim")).pretrained_fingerprint(job.node("victim")):
            build(job.node("victim"))
    elif not checkpoint:
        model = job.node("model")
        if target_class(model).uses_word_vectors:
            embeddings_file(job)
        if target_class(model).pretrained_fingerprint(model):
            build(model, classes=["a", "b"])
    log.info(
        "Ready. Give the offline machines %s and the Hugging Face cache, and set HF_HUB_OFFLINE=1.",
        cache_folder(""),
    )
    return {}
