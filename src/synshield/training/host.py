"""Training without a trace in the process that asked for it."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

NEEDLESS_ADVICE = (
    "many workers|logging interval|LeafSpec|is not empty|GPU available but not used|"
    "dataloader is not resumable|have no logger|`srun` command|sync_dist=True|ranks is zero"
)
LIGHTNING_LOGGERS = ("pytorch_lightning", "lightning_fabric")


@contextmanager
def host_restored(uses_gpu: bool = False) -> Iterator[None]:
    """Quieten Lightning for a while, and put back all that it and our seeding change."""
    loggers = [logging.getLogger(name) for name in LIGHTNING_LOGGERS]
    levels, environment = [logger.level for logger in loggers], dict(os.environ)
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    benchmark, threads = torch.backends.cudnn.benchmark, torch.get_num_threads()
    dtype = torch.get_default_dtype()
    # Reading a GPU's generator starts CUDA, which a run on the CPU must not do.
    gpus = range(torch.cuda.device_count() if uses_gpu else 0)
    try:
        with warnings.catch_warnings(), torch.random.fork_rng(gpus):
            warnings.filterwarnings("ignore", f"(?s).*({NEEDLESS_ADVICE})")
            for logger in loggers:  # its notes on hardware and its tips would bury our few lines
                logger.setLevel(logging.WARNING)
            torch.set_default_dtype(torch.float32)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
        torch.backends.cudnn.benchmark = benchmark
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
