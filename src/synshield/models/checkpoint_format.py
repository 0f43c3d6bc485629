"""The checkpoint file: plain values and tensors, which are read without running any code."""

import inspect
import io
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from synshield.errors import UserError
from synshield.files import atomic_path
from synshield.models.precision import full_precision
from synshield.presets import given_arguments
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


def saved_settings(model: Any) -> dict[str, Any]:
    """Return the constructor's arguments for a checkpoint, having seen them rebuild the model."""
    model_class, name = type(model), type(model).__name__
    try:
        settings = model.settings()
    except NotImplementedError as error:
        raise UserError(
            f"A {name} has no settings() to rebuild it from. Define one, or save a model that was "
            "trained elsewhere with its own library."
        ) from error
    if kind_of(model_class) in KINDS:
        return settings
    given = given_arguments(model)
    for first in list(inspect.signature(model.__init__).parameters)[:1]:
        given.pop(first, None)  # it takes the classes, even if it is *args
    settings = {key: _read_back(name, key, value) for key, value in (given | settings).items()}
    try:
        with full_precision(), torch.random.fork_rng(devices=[]):
            rebuilt = model_class(**settings)
            rebuilt.load_state_dict(model.state_dict())
        for key, value in rebuilt.settings().items():
            if isinstance(value, int | float | str) and value != settings.get(key):
                raise RuntimeError(f"{key}={settings.get(key)!r} would become {value!r}.")
    except (TypeError, RuntimeError) as error:
        raise UserError(
            f"A checkpoint could not rebuild this {name}: {' '.join(str(error).split())[:300]}\n"
            "Make its settings() return just the arguments that its constructor needs for that."
        ) from error
    return settings


def _read_back(model_name: str, key: str, value: Any) -> Any:
    stream = io.BytesIO()
    try:
        torch.save(value.item() if isinstance(value, np.generic) else value, stream)
        return torch.load(io.BytesIO(stream.getvalue()), weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError) as error:
        raise UserError(
            f"A checkpoint cannot hold {model_name}'s {key}={value!r:.80}. Make its settings() "
            f"return a plain value for {key!r} (a number, string, list, dict or None) from which "
            "the constructor builds the same model."
        ) from error


def write_checkpoint(model: Any, path: Path) -> None:
    contents = {
        "format": FORMAT,
        "kind": kind_of(type(model)),
        "settings": saved_settings(model),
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
