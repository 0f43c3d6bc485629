"""Fetch the published vectors once, into the cache."""

import logging
import zipfile
from pathlib import Path
from typing import IO, NamedTuple

from tqdm import tqdm

from synshield.errors import UserError
from synshield.files import cache_folder, cached, digest

log = logging.getLogger(__name__)

_CACHE = "downloads"


class Published(NamedTuple):
    title: str
    url: str  # of a zip file; it names a commit, so its content cannot change
    key: str  # the setting that takes a copy fetched by hand


GLOVE = Published(
    "the GloVe 840B vectors (2 GB)",
    "https://huggingface.co/stanfordnlp/glove/resolve/"
    "1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.840B.300d.zip",
    "embeddings.path",
)
COUNTER_FITTED = Published(
    "the counter-fitted vectors",
    "https://raw.githubusercontent.com/nmrksic/counter-fitting/"
    "8cf3cf4db1074f2f80ecf728e6af68347c3b3d02/word_vectors/counter-fitted-vectors.txt.zip",
    "synonyms.path",
)


def fetch_glove() -> Path:
    return _fetch(GLOVE)


def fetch_counter_fitted() -> Path:
    return _fetch(COUNTER_FITTED)


def _fetch(source: Published) -> Path:
    name = f"{digest(source.url)}-{source.url.rpartition('/')[2]}"
    return cached(_CACHE, name, lambda stream: _download(source, stream), _whole_zip)


def _whole_zip(path: Path) -> Path:
    with zipfile.ZipFile(path):
        return path


def _download(source: Published, stream: IO[bytes]) -> None:
    import pooch

    log.info(
        "Downloading %s to %s. Set %s to use a file of your own.",
        *(source.title, cache_folder(_CACHE), source.key),
    )
    # Our own bar, since pooch leaves its bar open on a failure. pooch sets the real total.
    bar = tqdm(desc="Downloading", total=1, unit="B", unit_scale=True, leave=False)
    try:
        with bar:
            pooch.HTTPDownloader(progressbar=bar, chunk_size=2**20)(source.url, stream, None)
            zipfile.ZipFile(stream).close()  # a proxy's sign-in page must not enter the cache
    except (OSError, zipfile.BadZipFile) as error:
        raise UserError(
            f"Could not download {source.title}: {_cause(error)}.\n"
            f"Fetch {source.url} another way and set {source.key} to that file."
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, zipfile.BadZipFile):
        return "the reply was not a whole zip file"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    return getattr(error, "strerror", None) or f"the connection failed ({type(error).__name__})"


def embeddings_file(path: Path | str | None) -> Path | None:
    """Return the file of starting vectors that a setting names. None is GloVe."""
    if path == "random":
        return None
    return fetch_glove() if path is None else Path(str(path)).expanduser()
