"""The language models that filters consult, and a disk cache of what they said."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from synshield.errors import UserError
from synshield.files import cached_json, digest
from synshield.pretrained import Pretrained, brief
from synshield.text.tokens import Swap, encodable
from synshield.threat.filters import TextFilter

log = logging.getLogger(__name__)

_CACHE = "filters-1"  # count up when the same question would get another answer


@dataclass(frozen=True)
class FilterModel:
    """A Hugging Face name or folder. It holds no weights, so it is free to build and to pickle."""

    name: str
    causal: bool

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise UserError(
                f"A model in threat.filters is {self.name!r}. Give a Hugging Face name or a folder."
            )

    @property
    def folder(self) -> Path | None:
        path = Path(self.name).expanduser()
        return path if path.is_dir() else None

    def describe(self) -> str:
        """Name the model without loading it or using the network."""
        return _content(self) if self.folder else self.name

    def load(self, device: torch.device) -> tuple[Any, Any]:
        """Return the tokeniser and the model, loaded once per process and device."""
        return _load(self, device)


class PretrainedFilter(TextFilter):
    """Asks its models once per text: a sweep over models and attacks reads the answer from disk."""

    models: dict[str, FilterModel]
    rules: dict[str, object]  # whatever else decides the answer

    def judge(self, text: str, swaps: list[Swap], device: torch.device) -> Tensor:
        """Return one truth value per swap."""
        raise NotImplementedError

    def keeps_in_text(self, text: str, swaps: list[Swap], device: torch.device) -> list[bool]:
        key = digest(type(self).__name__, self.contents(), self.rules, text, swaps)

        def ask() -> list[bool]:
            whole = encodable(text)
            # A caller's mixed precision would move scores across the threshold.
            with torch.no_grad(), torch.autocast(device.type, enabled=False):
                return self.judge(whole, swaps, device).tolist()

        return cached_json(_CACHE, key, ask)

    def contents(self) -> list[str]:
        return [_content(model) for model in self.models.values()]

    def settings(self) -> dict[str, object]:
        return {key: model.describe() for key, model in self.models.items()} | self.rules


@contextmanager
def _opened(model: FilterModel) -> Iterator[Pretrained]:
    try:
        yield Pretrained(model.name, kind="AutoModelForCausalLM" if model.causal else "AutoModel")
    except UserError as error:
        raise UserError(
            f"threat.filters needs the model {model.name}, which could not be loaded "
            f"({brief(error.__cause__ or error)}). Connect once to download it, name a folder "
            "that holds it, or switch its filter off."
        ) from error


@cache
def _content(model: FilterModel) -> str:
    with _opened(model) as source:
        return source.fingerprint()


@cache
def _load(model: FilterModel, device: torch.device) -> tuple[Any, Any]:
    log.info("Loading %s to choose swaps. Its answers are cached for later runs.", model.name)
    # An encoder's files may lack a pooler, which is then drawn at random, and never used.
    with _opened(model) as source, torch.random.fork_rng(devices=[]):
        network, _ = source.network(source.config())
        return source.tokenizer(), network.to(device).eval()
