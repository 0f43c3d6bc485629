"""Train text classifiers that withstand synonym substitution, and measure any that claim to."""

import importlib
import random
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synshield.api.augmenting import augment
    from synshield.api.evaluating import evaluate
    from synshield.api.training import train
    from synshield.evaluation.comparison import compare
    from synshield.models.checkpoint import load_checkpoint as load

__all__ = ["augment", "compare", "evaluate", "load", "train"]
_HOMES = {
    "augment": ("api.augmenting", "augment"),
    "compare": ("evaluation.comparison", "compare"),
    "evaluate": ("api.evaluating", "evaluate"),
    "load": ("models.checkpoint", "load_checkpoint"),
    "train": ("api.training", "train"),
}


def __getattr__(name: str) -> Any:
    # On first use, so that the commands can answer `--help` without importing torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'synshield' has no attribute {name!r}")
    module, function = _HOMES[name]
    if "rich.style" not in sys.modules:
        # Lightning, transformers and spaCy import it later, and that draws from Python's generator.
        state = random.getstate()
        importlib.import_module("rich.style")
        random.setstate(state)
    return getattr(importlib.import_module(f"synshield.{module}"), function)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
