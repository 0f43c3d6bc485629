"""Open a user's file, plain, gzipped or zipped, and say what is wrong when that fails.

`key` is the setting that names the file, for messages.
"""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

from synshield.errors import UserError
from synshield.files import file_digest

DAMAGE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)


def checked_digest(path: Path, key: str) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise _unreadable(path, key, error) from error


@contextmanager
def open_bytes(path: Path, key: str) -> Iterator[IO[bytes]]:
    """Open a file's content. A `.gz` or `.zip` name says how it is packed."""
    try:
        with ExitStack() as stack:
            yield _unpack(path, key, stack)
    except DAMAGE as error:
        raise damaged(path, key, error) from error


@contextmanager
def open_text(
    path: Path,
    key: str,
    encoding: str = "UTF-8",
    cure: str = "Save it as UTF-8 text; if it is packed, its name must end in .gz, .zip or .npz.",
) -> Iterator[Iterator[str]]:
    """Open a file's lines, without a byte-order mark, and with `\\n` for every kind of line end."""
    with open_bytes(path, key) as stream, io.TextIOWrapper(stream, encoding) as text:
        try:
            yield chain([text.readline().removeprefix("\ufeff")], text)
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f" near {error.object[max(0, error.start - 20) : error.end + 20]!r}"
            raise UserError(f"{key}: {path} is not {encoding} text{near}.\n{cure}") from error


def damaged(path: Path, key: str, error: Exception) -> UserError:
    return UserError(
        f"{key}: {path} cannot be read ({' '.join(str(error).split())}). "
        "It is cut short, or is not what its extension says. Save, copy or download it again."
    )


def _unreadable(path: Path, key: str, error: OSError) -> UserError:
    return UserError(f"{key}: cannot read {path} ({error.strerror}). Give the path of a file.")


def _unpack(path: Path, key: str, stack: ExitStack) -> Any:
    try:
        raw = stack.enter_context(path.open("rb"))
    except OSError as error:
        raise _unreadable(path, key, error) from error
    if path.suffix.lower() == ".gz":
        return gzip.GzipFile(fileobj=raw)
    if path.suffix.lower() != ".zip":
        return raw
    archive = stack.enter_context(zipfile.ZipFile(raw))
    # macOS adds hidden companions to each file that it zips.
    names = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(names) != 1:
        raise UserError(
            f"{key}: {path} holds {len(names)} files ({', '.join(names[:5])}). "
            f"Unzip it and give {key} the one that you want."
        )
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a compression method that Python lacks
        raise UserError(
            f"{key}: cannot unpack {path} ({error}). Unzip it and give {key} the file inside."
        ) from error
