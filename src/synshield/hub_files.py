"""Naming a Hugging Face model by its content."""

from pathlib import Path

from synshield.files import digest, file_digest


def model_content(name: str, revision: str | None = None) -> str:
    """Digest a folder's files, or return the Hub commit that a name stands for now."""
    if (folder := Path(name).expanduser()).is_dir():
        return digest({path.name: file_digest(path) for path in folder.iterdir() if path.is_file()})
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
