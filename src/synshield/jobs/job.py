"""One job's settings, and the objects that they describe."""

from copy import deepcopy
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from synshield.data.demo import DemoSource, demo_synonyms
from synshield.data.source import DataSource, Examples
from synshield.files import digest
from synshield.jobs import processes
from synshield.jobs.devices import Devices
from synshield.presets import build, target_class
from synshield.records.record import Axes, DataInfo
from synshield.threat.model import SynonymSource, ThreatModel
from synshield.vectors.download import embeddings_file, fetch_counter_fitted


@dataclass(frozen=True)
class Job:
    """Settings that are complete and checked, a checkpoint's included. Nothing changes them."""

    command: str  # train, attack or fetch
    _settings: dict[str, Any]
    axes: Axes
    folder: Path
    typed: tuple[str, ...] = ()  # the keys that the user gave, for messages
    uses_wandb: bool = False
    sweep_folder: Path | None = None
    worker: int = 0  # tells apart the jobs that share this machine's GPUs
    default_synonyms: SynonymSource | None = None  # a table that its checkpoint brings

    def __getitem__(self, key: str) -> Any:
        """Return a copy of a setting, or of a section of them."""
        return deepcopy(self._settings[key])

    @property
    def settings(self) -> dict[str, Any]:
        return deepcopy(self._settings)

    def __reduce__(self) -> tuple[Any, ...]:
        """Send another process the settings alone, and not the objects made from them."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def source(self) -> DataSource:
        source: DataSource = build(self["dataset"])
        source.check()
        return source

    @cached_property
    def synonyms(self) -> SynonymSource:
        if path := self["synonyms"]["path"]:
            return Path(str(path)).expanduser()
        if self.default_synonyms is not None:
            return self.default_synonyms
        return demo_synonyms() if isinstance(self.source, DemoSource) else fetch_counter_fitted()

    @cached_property
    def threat(self) -> ThreatModel:
        return build(self["threat"], synonyms=self.synonyms)

    def embeddings_file(self) -> Path | None:
        """Return the file of the model's starting vectors, if it takes any."""
        path = self["embeddings"]["path"]
        if path is None and isinstance(self.source, DemoSource):
            return None
        return embeddings_file(path) if target_class(self["model"]).uses_word_vectors else None

    @cached_property
    def devices(self) -> Devices:
        return Devices.described(self["trainer"], self.worker)

    @property
    def device(self) -> torch.device:
        return self.devices.device(processes.group.world.local_rank)

    @property
    def store(self) -> Path:
        return Path(str(self["store"])).expanduser().resolve()

    def sample(self, samples: int | str | None = None) -> Examples:
        """Return the texts to attack, or as many of them as `samples` says."""
        samples = samples or self["samples"]
        count = None if samples == "all" else int(samples)
        return self.source.split(self["split"]).sample(count, self["sample_seed"])

    def data_info(self, split: str, examples: Examples) -> DataInfo:
        fingerprint = digest(self.source.fingerprint(split), examples.rows)
        return DataInfo(name=self.source.name, split=split, fingerprint=fingerprint)
