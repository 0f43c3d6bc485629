"""Hugging Face models from the Hub, a folder or a checkpoint, with none of their code run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from synshield.errors import UserError
from synshield.hub_files import model_content

# All that rebuilds a model besides its weights. A checkpoint holds the text of each.
DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
USE_A_FUNCTION = "Load it in a function of your own, and attack that with victim=function."


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide progress bars and load reports. What matters in those is checked here instead."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class Pretrained:
    """A model's name on the Hub, or its folder, as the user gave it under `key`."""

    def __init__(self, name: str | Path | None, key: str, revision: str | None = None) -> None:
        if name is None or name == "":
            raise UserError(f"{key} is missing. Give a Hugging Face model's name, or its folder.")
        self.given = f"{key}={name}"
        self.revision = None if revision is None else str(revision)
        path = Path(str(name)).expanduser()
        self.is_folder = path.is_dir()
        self.name = str(path if self.is_folder else name)
        if self.is_folder:
            readable = (path / "config.json").is_file()
        else:
            readable = not (path.exists() or path.is_absolute() or self.name.startswith("."))
        if not readable:
            raise UserError(
                f"{self.given} is not a folder with a config.json. Give the folder that "
                "save_pretrained wrote, or checkpoint=PATH for a model that synshield trained."
            )

    def fingerprint(self) -> str:
        """Name the content: a folder's files, or the Hub commit that the name stands for now."""
        with self._reading():
            return model_content(self.name, self.revision)

    def config(self) -> Any:
        from transformers import AutoConfig, PreTrainedConfig

        with self._reading():
            written, _ = PreTrainedConfig.get_config_dict(self.name, revision=self.revision)
        # Transformers would put its own class in the place of the custom one, and so another model.
        if "AutoModelForSequenceClassification" in (written.get("auto_map") or {}):
            raise UserError(
                f"{self.given} needs code of its own, which synshield never runs. {USE_A_FUNCTION}"
            )
        return self._load(AutoConfig)

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        tokenizer = self._load(AutoTokenizer)
        if not tokenizer.is_fast:
            raise UserError(
                f"{self.given} has a tokeniser that gives no character offsets. {USE_A_FUNCTION}"
            )
        # Without its files a tokeniser still loads, and then reads every word as unknown.
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise UserError(
                f"{self.given} has no tokeniser files. Add them with tokenizer.save_pretrained."
            )
        return tokenizer

    def network(self, config: Any) -> tuple[Any, set[str]]:
        """Return a float32 sequence classifier, and the names of the weights that start random."""
        from transformers import AutoModelForSequenceClassification

        network, report = self._load(
            AutoModelForSequenceClassification,
            config=config,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        return network, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}

    def _load(self, auto_class: Any, **options: Any) -> Any:
        with self._reading(), quiet_transformers():
            return auto_class.from_pretrained(
                self.name, revision=self.revision, trust_remote_code=False, **options
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        from safetensors import SafetensorError

        try:
            yield
        except (OSError, ValueError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0][:200]
            if "custom code" in str(error):
                cause, cure = (
                    "it needs code of its own, which synshield never runs.",
                    USE_A_FUNCTION,
                )
            elif self.is_folder:
                cure = "Save the model and its tokeniser again with save_pretrained."
            else:
                cure = "Check the name and the connection. A private model needs HF_TOKEN."
            raise UserError(f"{self.given} cannot be loaded: {cause}\n{cure}") from error


def describe(config: Any, tokenizer: Any) -> dict[str, str]:
    """Return the text of each of DESCRIPTION_FILES."""
    with TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return {name: Path(folder, name).read_text(encoding="utf-8") for name in DESCRIPTION_FILES}


def rebuild(description: Mapping[str, str]) -> tuple[Any, Any]:
    """Return the network, its weights still to be loaded, and the tokeniser, offline."""
    from transformers import AutoModelForSequenceClassification
    from transformers.initialization import no_init_weights

    with TemporaryDirectory() as folder:
        for name in DESCRIPTION_FILES:
            Path(folder, name).write_text(description[name], encoding="utf-8")
        source = Pretrained(folder, "checkpoint")
        config, tokenizer = source.config(), source.tokenizer()
    with no_init_weights():
        network = AutoModelForSequenceClassification.from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )
    return network, tokenizer
