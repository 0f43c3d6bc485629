"""Hugging Face models from the Hub or a folder, with no code fetched or run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from synshield.errors import UserError
from synshield.files import digest, file_digest

CLASSIFIER = "AutoModelForSequenceClassification"
ADAPTER_CONFIG = "adapter_config.json"
USE_A_FUNCTION = (
    "Give a function from texts to class probabilities instead (victim=function in a command)."
)
_OWN_CODE = f"needs code of its own, which synshield never loads. {USE_A_FUNCTION}"


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide progress bars and load reports. What matters in those is checked here instead."""
    from transformers.utils.logging import get_logger, set_tqdm_hook

    # The library's own switches cannot be put back as they were, and also set the Hub client's.
    logger = get_logger()
    level = logger.level
    hook = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
        set_tqdm_hook(hook)


class Pretrained:
    """A model's name on the Hub, or its folder.

    Args:
        kind: the name of the transformers class that loads the network.
    """

    config_file = "config.json"

    def __init__(self, name: str | Path, revision: str | None = None, kind: str = CLASSIFIER):
        self.title, self.kind = f"The model {name}", kind
        self.revision = None if revision is None else str(revision)
        path = Path(str(name)).expanduser()
        self.is_folder = path.is_dir()
        self.name = str(path if self.is_folder else name)
        if self.is_folder:
            readable = (path / "config.json").is_file() or (path / ADAPTER_CONFIG).is_file()
        else:
            readable = not (path.exists() or path.is_absolute() or self.name.startswith("."))
        if not readable:
            raise UserError(
                f"{name} is not a folder with a config.json. Give the folder that save_pretrained "
                "wrote, or the checkpoint file of a model that synshield trained "
                "(checkpoint=PATH in a command)."
            )

    def file(self, name: str) -> Path | None:
        """Return one of the model's files, downloaded if need be, or None if it has none such."""
        from transformers.utils import cached_file

        with self.reading():
            found = cached_file(
                self.name,
                name,
                revision=self.revision,
                _raise_exceptions_for_missing_entries=False,
                _raise_exceptions_for_connection_errors=False,
            )
        return Path(found) if found else None

    def fingerprint(self) -> str:
        """Name the content: a folder's files, or the Hub commit that the name stands for now."""
        if self.is_folder:
            files = (path for path in Path(self.name).iterdir() if path.is_file())
            return digest({path.name: file_digest(path) for path in files})
        from huggingface_hub import hf_hub_download

        with self.reading():
            config = hf_hub_download(self.name, self.config_file, revision=self.revision)
        return Path(config).parent.name

    def config(self) -> Any:
        config = self._load("AutoConfig")
        # Transformers would put its own class in the place of the custom one, and so another model.
        if self.kind in (getattr(config, "auto_map", None) or {}):
            raise UserError(f"{self.title} {_OWN_CODE}")
        config._attn_implementation = None  # config.json can name a kernel on the Hub for it
        return config

    def tokenizer(self) -> Any:
        tokenizer = checked_tokenizer(self._load("AutoTokenizer"), self.title)
        # Without its files a tokeniser still loads, and then reads every word as unknown.
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise UserError(
                f"{self.title} has no tokeniser files. Add them with tokenizer.save_pretrained."
            )
        return tokenizer

    def network(self, config: Any) -> tuple[Any, set[str]]:
        """Return the network in float32, and the names of the weights that its files lack.

        Those weights are drawn from torch's global generator.
        """
        network, report = self._load(
            self.kind,
            config=config,
            dtype=torch.float32,
            use_kernels=False,  # on CUDA the default fetches native code from the Hub
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        return network, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}

    def _load(self, kind: str, **options: Any) -> Any:
        import transformers

        with self.reading(), torch.inference_mode(False):  # or the weights could give no gradients
            return getattr(transformers, kind).from_pretrained(
                self.name, revision=self.revision, trust_remote_code=False, **options
            )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep the libraries quiet, and turn their errors into one that names a cure."""
        from safetensors import SafetensorError

        try:
            with quiet_transformers():
                yield
        except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
            if "custom code" in str(error):
                raise UserError(f"{self.title} {_OWN_CODE}") from error
            if isinstance(error, ImportError):
                cure = "Install the package that it needs."
            elif self.is_folder:
                cure = "Save the model and its tokeniser again with save_pretrained."
            else:
                cure = "Check the name and the connection. A private model needs HF_TOKEN."
            raise UserError(f"{self.title} cannot be loaded: {brief(error)}\n{cure}") from error


def checked_tokenizer(tokenizer: Any, title: str) -> Any:
    if not getattr(tokenizer, "is_fast", False):
        raise UserError(
            f"{title} has a tokeniser that gives no character offsets. {USE_A_FUNCTION}"
        )
    return tokenizer


def brief(error: BaseException) -> str:
    """Return the start of a library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:200]
