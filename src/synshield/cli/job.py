"""One job's settings, checked and turned into the objects that they describe."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from synshield.cli import team
from synshield.cli.config import key_owners, plain
from synshield.cli.hardware import Hardware, taken_seat
from synshield.cli.value_types import check_value
from synshield.data.demo import DemoSource, demo_synonyms
from synshield.data.source import DataSource
from synshield.errors import UserError, checked_count
from synshield.presets import annotations, build, target_class
from synshield.threat.model import SynonymSource, ThreatModel
from synshield.vectors.download import fetch_counter_fitted

log = logging.getLogger(__name__)

SECTIONS = ("synonyms", "embeddings", "optimizer", "trainer")
# The keys that no class takes, and so no annotation describes.
TYPES: dict[str, Any] = {
    "synonyms.path": str | None,
    "embeddings.path": str | None,
    "checkpoint": str | None,
    "transfer": str | None,
    "store": str,
    "split": Literal["test", "validation", "train"],
    "samples": int | Literal["all"],
    "max_queries": int | None,
    "max_seconds": float | None,
    "fail_under": float | None,
    "certify": bool | Literal["first"],
    "reuse": bool,
}


@dataclass
class Job:
    settings: dict[str, Any]
    choices: dict[str, str]  # the config chosen from each group
    explicit: list[str]  # the keys that the user typed
    folder: Path
    in_sweep: bool = False
    sweep_folder: Path | None = None
    seat: int = 0  # tells apart the jobs that share this machine's GPUs
    synonyms_of_demo: bool = False  # whether a null synonyms.path means the demo's table

    @classmethod
    def from_hydra(cls, config: DictConfig) -> "Job":
        hydra = HydraConfig.get()
        job = cls(
            plain(config),
            dict(hydra.runtime.choices),
            [override.partition("=")[0].lstrip("+") for override in hydra.overrides.task],
            Path(hydra.runtime.output_dir),
            in_sweep=hydra.mode is RunMode.MULTIRUN,
        )
        job._check_types()
        if job.in_sweep:
            job.sweep_folder = Path(hydra.runtime.cwd, hydra.sweep.dir)
            if "joblib" in hydra.launcher._target_:
                job.seat, _ = taken_seat(job.sweep_folder / ".cells")
        return job

    def _check_types(self) -> None:
        for name in SECTIONS:
            if not isinstance(value := self.settings[name], dict):
                example = next(key for key in key_owners() if key.startswith(f"{name}."))
                raise UserError(f"{name}={value}: {name} is a section. Set a key, like {example}.")
        for key, annotation in TYPES.items():
            section, _, name = key.rpartition(".")
            if name in (node := self.settings[section] if section else self.settings):
                check_value(key, node[name], annotation)
        if self.whole_number("seed") >= 2**63:
            raise UserError(f"seed={self.settings['seed']} is too large. Give one below 2**63.")

    def fresh_copy(self) -> "Job":
        """Return the settings without the objects made from them, for another process."""
        return replace(self)

    def node(self, group: str) -> dict[str, Any]:
        """Return a group's settings, checked, less the keys that its choice does not take.

        The root config declares some keys for every choice, so that one sweep can set them.
        """
        node = self.settings[group]
        taken = annotations(target_class(node)) | {"_target_": None}
        for key, value in list(node.items()):
            if key in taken:
                if value is None and f"{group}.{key}" not in self.explicit:
                    continue  # the root's declaration, for which the choice has no value
                check_value(f"{group}.{key}", value, taken[key])
            elif node.pop(key) is not None:
                self._unused(group, key)
        return node

    def _unused(self, group: str, key: str) -> None:
        unused = f"{group}={self.choices.get(group)} does not use {group}.{key}"
        if not self.in_sweep:
            users = " or ".join(key_owners().get(f"{group}.{key}", [])) or f"another {group}"
            raise UserError(f"{unused}. Leave the key out, or choose {users}.")
        log.warning("%s, so its value makes no difference to this job.", unused)

    @cached_property
    def source(self) -> DataSource:
        source: DataSource = build(self.node("dataset"))
        source.check()
        return source

    @cached_property
    def synonyms(self) -> SynonymSource:
        if path := self.settings["synonyms"]["path"]:
            return Path(str(path)).expanduser()
        if self.synonyms_of_demo or isinstance(self.source, DemoSource):
            return demo_synonyms()
        return fetch_counter_fitted()

    @cached_property
    def threat(self) -> ThreatModel:
        return build(self.node("threat"), synonyms=self.synonyms)

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.described(self.settings["trainer"], self.seat)

    @property
    def device(self) -> torch.device:
        return self.hardware.device(team.current.place.local_rank)

    @property
    def store(self) -> Path:
        return Path(str(self.settings["store"]))

    def whole_number(self, key: str, minimum: int = 0) -> int:
        return checked_count(key, self.settings[key], minimum)
