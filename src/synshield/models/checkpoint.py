"""One self-contained file per model, which loads without running any code from it."""

import importlib.util
import pickle
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from synshield.errors import UserError
from synshield.files import atomic_path
from synshield.models.classifier import Classifier

FORMAT = 1
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pickle.UnpicklingError),
    *(RuntimeError, OSError, EOFError, LookupError, TypeError, ValueError),
)


def save_checkpoint(model: Classifier, path: Path) -> None:
    contents = {
        "format": FORMAT,
        "kind": _kind(type(model)),
        "settings": model.settings(),
        "origin": model.origin,
        "weights": {name: value.cpu() for name, value in model.state_dict().items()},
    }
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        torch.save(contents, stream)


def load_checkpoint(path: Path | str) -> Classifier:
    """Return the model in a checkpoint, on the CPU and ready to predict."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise UserError(
            f"There is no checkpoint file at {path}. "
            "Give the path that a run's metrics.json lists under 'checkpoint'."
        )
    try:
        contents = load_tensors(path)
        version, kind = contents["format"], contents["kind"]
    except DAMAGE as error:
        raise UserError(
            f"{path} is not a whole synshield checkpoint. Copy it again, or use victim=hf or "
            "victim=function for a model trained elsewhere."
        ) from error
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, from a later synshield. Upgrade synshield.")
    model = _model_class(kind, path)(**contents["settings"])
    model.load_state_dict(contents["weights"])
    model.origin = contents["origin"]
    return model.eval()


def load_tensors(path: Path) -> Any:
    """Read what `torch.save` wrote, running no code from it. Damage raises one of `DAMAGE`."""
    with zipfile.ZipFile(path) as archive:
        if name := archive.testzip():  # torch does not look at the checksums
            raise zipfile.BadZipFile(f"The checksum of {name} is wrong.")
    return torch.load(path, map_location="cpu", weights_only=True)


def _kind(model_class: type) -> str:
    module = model_class.__module__
    if module.startswith("synshield.models."):
        module = module.removesuffix(".model")
    return f"{module}:{model_class.__qualname__}"


def _descendants(parent: type[Classifier]) -> Iterator[type[Classifier]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


def _model_class(kind: str, path: Path) -> type[Classifier]:
    module = kind.partition(":")[0]
    # Importing runs code, so a file may name only our own models or ones already imported.
    if module.startswith("synshield.models.") and importlib.util.find_spec(module):
        importlib.import_module(module)
    for model_class in _descendants(Classifier):
        if _kind(model_class) == kind:
            return model_class
    raise UserError(
        f"{path} holds a {kind}, which is not part of synshield. Import {module} before loading "
        "it; on the command line, select its model config as well."
    )
