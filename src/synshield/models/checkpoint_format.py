"""The checkpoint file: plain values and tensors, which are read without running any code."""

import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from synshield.errors import UserError
from synshield.files import atomic_path
from synshield.threat.filter_types import migrate_threat

FORMAT = 2
# The names in files never change; the classes may move. Other classes go by module and name.
KINDS = {
    "cnn": "synshield.models.cnn:WordCNN",
    "lstm": "synshield.models.lstm:WordLSTM",
    "bilstm": "synshield.models.lstm:WordBiLSTM",
    "transformer": "synshield.models.bert:FineTunedTransformer",
}
_FORMAT_1_KINDS = {
    "synshield.models.cnn:WordCNN": "cnn",
    "synshield.models.lstm:WordLSTM": "lstm",
    "synshield.models.lstm:WordBiLSTM": "bilstm",
    "synshield.models.bert:FineTunedTransformer": "transformer",
}
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pickle.UnpicklingError),
    *(RuntimeError, OSError, EOFError, LookupError, TypeError, ValueError),
)


def kind_of(model_class: type) -> str:
    module, name = model_class.__module__, model_class.__qualname__
    for kind, home in KINDS.items():
        package, _, known = home.partition(":")
        if name == known and f"{module}.".startswith(f"{package}."):
            return kind
    return f"{module}:{name}"


def write_checkpoint(model: Any, path: Path) -> None:
    try:
        settings = model.settings()
    except NotImplementedError as error:
        raise UserError(
            f"A {type(model).__name__} has no settings() to rebuild it from. Save a model that was "
            "trained elsewhere with its own library."
        ) from error
    contents = {
        "format": FORMAT,
        "kind": kind_of(type(model)),
        "settings": settings,
        "origin": model.origin,
        "weights": {name: value.cpu() for name, value in model.state_dict().items()},
    }
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file's name, such as {path / 'model.ckpt'}.")
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        torch.save(contents, stream)


def read_checkpoint(path: Path, *, with_weights: bool = True) -> dict[str, Any]:
    """Return a checkpoint's contents in today's format."""
    if not path.is_file():
        raise UserError(
            f"There is no checkpoint file at {path}. "
            "Give the path that a run's metrics.json lists under 'checkpoint'."
        )
    try:
        contents = load_tensors(path, with_weights=with_weights)
        version, _ = int(contents["format"]), contents["kind"]
    except DAMAGE as error:
        raise UserError(
            f"{path} is not a whole synshield checkpoint. Copy it again, or use victim=hf or "
            "victim=function for a model trained elsewhere."
        ) from error
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, from a later synshield. Upgrade synshield.")
    return _from_format_1(contents) if version == 1 else contents


def load_tensors(path: Path, *, with_weights: bool = True) -> Any:
    """Read what `torch.save` wrote, running no code from it. Damage raises one of `DAMAGE`."""
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.external_attr & 0x10:  # torch would skip a "folder", and use stray memory
                raise zipfile.BadZipFile(f"{entry.filename} is marked as a folder.")
            if with_weights or entry.filename.endswith(".pkl"):
                archive.read(entry)  # tests its checksum, which torch does not
    return torch.load(path, map_location="cpu" if with_weights else "meta", weights_only=True)


def _from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    settings = contents["origin"].get("settings", {})
    if threat := settings.get("threat"):
        settings["threat"] = migrate_threat(threat)
    return contents | {"kind": _FORMAT_1_KINDS.get(contents["kind"], contents["kind"])}
