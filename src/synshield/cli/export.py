"""The `synshield-export` command: a fine-tuned transformer as an ordinary Hugging Face folder."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from synshield.errors import UserError


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="synshield-export",
        description="Write a transformer trained with model=bert as a Hugging Face folder, which "
        "the transformers library loads without synshield.",
    )
    parser.add_argument("checkpoint", type=Path, help="'checkpoint' in the run's metrics.json")
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    arguments = parser.parse_args(argv)
    try:
        export(arguments.checkpoint, arguments.folder.expanduser())
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"Wrote {arguments.folder}. Tokenise with truncation=True, as in training.")


def export(checkpoint: Path, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is there already. Give a new or empty folder.")

    from synshield.models.bert import FineTunedTransformer
    from synshield.models.checkpoint import load_checkpoint
    from synshield.pretrained import quiet_transformers

    model = load_checkpoint(checkpoint)
    instead = "Serve it with synshield.load(CHECKPOINT).predict_proba(texts)"
    if not isinstance(model, FineTunedTransformer):
        raise UserError(
            f"{checkpoint} holds a {type(model).__name__}, and only model=bert has a Hugging Face "
            f"form.\n{instead}."
        )
    if model.has_encoder:
        raise UserError(
            f"{checkpoint} has SEM's encoder in front, which a Hugging Face folder cannot hold, "
            f"and without it the model is undefended.\n{instead}, or train with defense=atfl."
        )
    tokenizer = model.reader.tokenizer
    tokenizer.model_max_length = model.reader.max_tokens
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".export.") as scratch, quiet_transformers():
        whole = Path(scratch, "model")
        model.network.save_pretrained(whole)
        tokenizer.save_pretrained(whole)
        whole.replace(folder)  # whole or absent
