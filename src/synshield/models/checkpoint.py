"""Rebuilding a model from its checkpoint."""

import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from synshield.errors import UserError
from synshield.models.checkpoint_format import KINDS, kind_of, read_checkpoint
from synshield.models.classifier import Classifier
from synshield.models.precision import full_precision


def load_checkpoint(path: Path | str) -> Classifier:
    """Return the model in a checkpoint, on the CPU and ready to predict."""
    path = Path(path).expanduser()
    # A constructor draws starting weights, which must not move the caller's random numbers on.
    with full_precision(), torch.random.fork_rng(devices=[]):
        contents = read_checkpoint(path)
        model_class = _model_class(contents["kind"], path)
        try:
            model = model_class(**contents["settings"])
            model.load_state_dict(contents["weights"])
        except (TypeError, RuntimeError) as error:
            raise UserError(
                f"{path} does not fit {model_class.__name__} as it is now defined: "
                f"{' '.join(str(error).split())[:300]}\nLoad it with the class that it was saved "
                "from, whose settings() must rebuild all its layers."
            ) from error
    model.origin = contents["origin"]
    return model.eval()


def checkpoint_origin(path: Path | str) -> dict[str, Any]:
    """Return a checkpoint's `origin`, without reading its weights."""
    return read_checkpoint(Path(path).expanduser(), with_weights=False)["origin"]


def _descendants(parent: Any) -> Iterator[type[Classifier]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


def _model_class(kind: str, path: Path) -> type[Classifier]:
    if kind in KINDS:
        return pkgutil.resolve_name(KINDS[kind])
    module, _, name = kind.partition(":")
    # Importing runs code, so a file may name only our own models or ones already imported.
    if module.startswith("synshield.models.") and importlib.util.find_spec(module):
        importlib.import_module(module)
    found = [child for child in _descendants(Classifier) if kind_of(child) == kind]
    if not found:
        raise UserError(
            f"{path} holds a {kind}, which is not part of synshield. Import {module} before "
            "loading it; on the command line, select its model config as well."
        )
    # A notebook's cell that is run again defines the class anew, and the old one lives on.
    current = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return next((child for child in found if child is current), found[-1])
