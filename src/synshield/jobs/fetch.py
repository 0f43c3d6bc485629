"""`synshield-fetch`: download all that a job needs, for machines that have no network."""

import logging

import torch

from synshield.files import cache_folder
from synshield.jobs.job import Job
from synshield.presets import build, target_class

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    """Load each thing as the job would, so that just the files that it asks for are cached."""
    job.source.check()
    for rule in job.threat.filters.values():
        for language_model in getattr(rule, "models", {}).values():
            language_model.load(torch.device("cpu"))
    if victim := job.settings.get("victim"):
        if target_class(victim).pretrained_fingerprint(victim):
            build(victim)
    elif not job["checkpoint"]:
        job.embeddings_file()
        if target_class(job["model"]).pretrained_fingerprint(job["model"]):
            build(job["model"], classes=["a", "b"])
    log.info(
        "Ready. Give the offline machines %s and the Hugging Face cache, and set HF_HUB_OFFLINE=1.",
        cache_folder(""),
    )
