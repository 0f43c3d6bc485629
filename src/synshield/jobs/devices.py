"""Which processors a job may use."""

import itertools
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import BaseFileLock, FileLock, Timeout

from synshield.errors import UserError
from synshield.validation import Count, checked_value

ACCELERATORS = ("auto", "cpu", "gpu", "cuda")
# Names for plain DDP. They differ in who starts the processes, which here is never Lightning.
PLAIN_STRATEGIES = ("auto", "ddp", "ddp_spawn", "ddp_fork")


@dataclass(frozen=True)
class Devices:
    gpus: list[int]  # those that the job may use, its own first; none on the CPU
    per_node: int  # training processes
    nodes: int

    @classmethod
    def described(cls, trainer: dict[str, Any], worker: int = 0) -> "Devices":
        """Read the `trainer` settings. Jobs that share a machine differ in `worker`."""
        accelerator, devices, nodes = (trainer[k] for k in ("accelerator", "devices", "num_nodes"))
        if accelerator not in ACCELERATORS:
            raise UserError(f"trainer.accelerator={accelerator} is unknown. Give auto, cpu or gpu.")
        gpus = [] if accelerator == "cpu" else list(range(torch.cuda.device_count()))
        if accelerator in ("gpu", "cuda") and not gpus:
            raise UserError(
                f"trainer.accelerator={accelerator}, but PyTorch finds no CUDA GPU here. "
                "Leave the key out to use the CPU."
            )
        checked_value("trainer.num_nodes", nodes, Count)
        if isinstance(devices, list) and devices and all(gpu in gpus for gpu in devices):
            return cls(devices, len(devices), nodes)
        if devices in ("auto", -1):
            devices = len(gpus) or 1
        if type(devices) is not int or not 1 <= devices <= (len(gpus) or devices):
            raise UserError(
                f"trainer.devices={devices} does not fit this machine's {len(gpus)} GPUs. Give a "
                "number of GPUs or CPU processes from 1 up, or a list of GPUs such as [0,2]."
            )
        first = worker * devices % (len(gpus) or 1)
        return cls(gpus[first:] + gpus[:first], devices, nodes)

    @property
    def processes(self) -> int:
        return self.per_node * self.nodes

    @property
    def room_for_jobs(self) -> int:
        """How many such jobs can run side by side, each with GPUs or cores of its own."""
        import joblib

        return max(1, (len(self.gpus) or joblib.cpu_count()) // self.per_node)

    def device(self, local_rank: int) -> torch.device:
        if not self.gpus:
            return torch.device("cpu")
        return torch.device("cuda", self.gpus[local_rank % len(self.gpus)])

    def trainer_arguments(self) -> dict[str, Any]:
        return {
            "accelerator": "cuda" if self.gpus else "cpu",
            "devices": self.gpus[: self.per_node] or self.per_node,
            "num_nodes": self.nodes,
        }


@cache  # a worker keeps its number, and with it its GPU, for as long as it lives
def worker_number(folder: Path) -> tuple[int, BaseFileLock]:
    """Return the lowest number that no other living process has taken in this folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        lock = FileLock(folder / f"worker{number}.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            continue
        break
    return number, lock
