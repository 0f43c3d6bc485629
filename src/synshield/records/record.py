"""The contents of `metrics.json`."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from synshield.files import digest
from synshield.records.roles import deciding

FORMAT = 2
LIBRARIES = (
    *("synshield", "torch", "pytorch-lightning", "transformers"),
    *("lemminflect", "wordfreq", "regex", "scipy", "numpy"),  # under the filters and the solver
)

Command = Literal["attack", "transfer", "train"]
Axes = dict[str, str | None]  # the name chosen for dataset, threat, attack, model and defense
Count = Annotated[int, Field(strict=True, ge=0)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Share = Annotated[Amount, Field(le=1)]


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class ModelInfo(_Section):
    """Which model was measured."""

    # Equal for one model in every run. Of a function, which shows no weights, it digests the
    # name and the predictions, and so holds only between runs on the same texts.
    weights: str
    # Equal for models whose training differed in the seed alone. None if that is not known.
    training: str | None = None
    training_texts: Count | None = None
    training_data: str | None = None  # their fingerprint
    training_inputs: dict[str, Any] = {}  # the dataset, threat and synonyms settings in training


class DataInfo(_Section):
    """Which texts were measured."""

    name: str | None = None
    split: str
    fingerprint: str


class SourceInfo(_Section):
    """The attack that made a transfer's texts."""

    axes: Axes
    model_key: str | None
    seed: int | None
    weights: str | None = None


class _Job(_Section):
    format: int = FORMAT  # of the file that it was read from
    command: Command
    axes: Axes = {}
    seed: int | None = None  # of training
    settings: dict[str, Any] = {}


class Failure(_Job):
    """A job of a sweep that gave no result."""

    status: Literal["skipped", "failed"]
    reason: str = ""
    overrides: list[str] = []


class Record(_Job):
    """A finished run. Figures that nothing reads back, such as `intervals`, pass as they are."""

    status: Literal["done"] = "done"
    n: Annotated[Count, Field(ge=1)]
    clean_accuracy: Share
    model: ModelInfo
    data: DataInfo
    model_key: str | None = None  # its folder in the store
    checkpoint: str | None = None
    train_seconds: Amount | None = None
    versions: dict[str, str] = Field(default_factory=versions)

    # Of training.
    noisy_accuracy: Share | None = None
    word_counts: list[tuple[Count, Count]] = []

    # Of an attack or a transfer.
    threat: dict[str, Any] = {}  # the rules, with their `name` and `fingerprint`
    attacked_accuracy: Share | None = None
    certified_accuracy: Share | None = None
    queries: Count | None = None
    attack_seconds: Amount | None = None
    cut_short: Count | None = None
    reused_texts: Count | None = None
    shards: Count | None = None
    labelled: bool = True
    accuracy_by_swaps: list[tuple[Count, Share]] = []
    warnings: list[str] = []
    source: SourceInfo | None = None

    @model_validator(mode="after")
    def _whole(self) -> "Record":
        if self.command != "train" and self.attacked_accuracy is None:
            raise ValueError("it has no attacked_accuracy")
        if self.command != "train" and not isinstance(self.threat.get("fingerprint"), str):
            raise ValueError("its threat has no fingerprint")
        if self.command == "transfer" and self.source is None:
            raise ValueError("it has no source")
        return self

    def repeats(self, other: "Record") -> bool:
        """Whether both measured the same model, in the same way, on the same texts and rules."""
        # Format 1 did not digest the weights, so its accuracy has to stand for them.
        by_weights = self.format == other.format
        return self._identity(by_weights) == other._identity(by_weights)

    def _identity(self, by_weights: bool) -> str:
        return digest(
            self.command,
            self.axes,
            deciding(self.settings),
            self.model.weights if by_weights else (self.model_key, self.clean_accuracy),
            self.data.fingerprint,
            self.threat.get("fingerprint"),
            self.source and self.source.model_dump(exclude=set() if by_weights else {"weights"}),
        )
