"""Word vectors from GloVe or word2vec text, or from npz, parsed once and then memory-mapped."""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import IO

import numpy as np
from tqdm import tqdm

from synshield.errors import UserError
from synshield.files import atomic_path, cached_bytes
from synshield.text.tokens import normal_form
from synshield.user_files import DAMAGE, checked_digest, damaged, open_text

_CACHE = "vectors-1"  # count up when a file would be read differently
_OFFSET_BYTES = 8


@dataclass(frozen=True)
class WordVectors:
    """Distinct entries as their file spells them, and a (words, size) array of their vectors."""

    words: list[str]
    vectors: np.ndarray

    @cached_property
    def index(self) -> dict[str, int]:
        """Map each normal form to a row: the entry already in that form, or else the first."""
        rows: dict[str, int] = {}
        for row, word in enumerate(self.words):
            form = normal_form(word)
            if form not in rows or form == word != self.words[rows[form]]:
                rows[word if form == word else form] = row
        return rows


def load_vectors(path: Path, key: str = "embeddings.path") -> WordVectors:
    """Read vectors. Of two equal entries the first wins. Errors name the setting `key`."""
    path = Path(path).expanduser()

    def write(stream: IO[bytes]) -> None:
        read = _npz_entries if path.suffix.lower() == ".npz" else _text_entries
        _store(read(path, key), stream)

    content = cached_bytes(_CACHE, checked_digest(path, key), write)
    end = int.from_bytes(content[-_OFFSET_BYTES:])
    words, dtype = json.loads(bytes(content[end:-_OFFSET_BYTES]))
    return WordVectors(words, np.frombuffer(content[:end], dtype).reshape(len(words), -1))


def save_vectors(path: Path, space: WordVectors) -> None:
    """Write an npz file that `load_vectors` reads."""
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, words=np.array(space.words), vectors=space.vectors)


def _store(entries: Iterator[tuple[str, np.ndarray]], stream: IO[bytes]) -> None:
    """Write the vectors as they come, then the words and where those start."""
    words: dict[str, None] = {}
    for word, vector in tqdm(
        entries, "Reading vectors", unit=" words", delay=3, leave=False, disable=None
    ):
        if word not in words:
            words[word] = None
            stream.write(vector.tobytes())
    end = stream.tell()
    stream.write(json.dumps([list(words), vector.dtype.str]).encode())
    stream.write(end.to_bytes(_OFFSET_BYTES))


def _npz_entries(path: Path, key: str) -> Iterator[tuple[str, np.ndarray]]:
    layout = UserError(
        f"{key}: {path} must hold `words` (strings, not pickled objects) and `vectors` (a row of "
        "numbers for each). Save it with numpy.savez(path, words=list_of_str, vectors=array)."
    )
    try:
        zipfile.ZipFile(path).close()  # numpy would report any other file as pickled data
        with np.load(path, allow_pickle=False) as arrays:
            words, vectors = arrays["words"], arrays["vectors"]
        if words.dtype.kind == "S":
            words = np.char.decode(words, "utf-8")
    except DAMAGE as error:
        raise damaged(path, key, error) from error
    except (KeyError, ValueError) as error:
        raise layout from error
    if words.dtype.kind != "U" or vectors.dtype.kind not in "fiu":
        raise layout
    if vectors.ndim != 2 or words.shape != vectors.shape[:1] or not vectors.size:
        raise layout
    if vectors.dtype != np.float16:
        vectors = vectors.astype(np.float32, copy=False)
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        raise UserError(
            f"{key}: in {path}, the vector of {str(words[finite.argmin()])!r} is not finite. "
            "Correct or remove it."
        )
    return zip(words.tolist(), vectors, strict=True)


def _text_entries(path: Path, key: str) -> Iterator[tuple[str, np.ndarray]]:
    with open_text(path, key) as stream:
        # Bytes split at ASCII spaces only. Published tokens hold, or are, other kinds of space.
        encoded = ((number, line.encode().strip()) for number, line in enumerate(stream, 1))
        lines: Iterator[tuple[int, bytes]] = (pair for pair in encoded if pair[1])
        number, first = next(lines, (1, b""))
        fields = first.split()
        promised = None
        if len(fields) == 2 and all(map(bytes.isdigit, fields)):
            promised, size = map(int, fields)
        else:
            size = len(list(takewhile(_is_number, reversed(fields[1:]))))
            lines = chain([(number, first)], lines)
        if size == 0 or promised == 0:
            raise UserError(
                f"{key}: {path}, line {number}: no word vector here. Each line must be a word and "
                "then its numbers, separated by spaces. (A JSON table's name must end in .json.)"
            )
        count = 0
        for number, line in lines:
            try:
                yield _parse_line(line, size)
            except ValueError as error:
                raise UserError(
                    f"{key}: {path}, line {number}: expected a word and {size} numbers, but "
                    f"{error}. Correct that line, or download the file again if it was cut short."
                ) from error
            count += 1
    if promised not in (None, count):
        raise UserError(
            f"{key}: {path} ends at line {number} after {count:,} vectors, but its header says "
            f"{promised:,}. Download it again, or remove the header if you edited the file."
        )


def _parse_line(line: bytes, size: int) -> tuple[str, np.ndarray]:
    word, *numbers = line.rsplit(None, size)
    if len(numbers) < size:
        raise ValueError(f"found only {len(numbers)}")
    # A token may contain spaces, but one that ends in a number is a row that is too long.
    if len(parts := word.split()) > 1 and _is_number(parts[-1]):
        raise ValueError("found more")
    try:
        vector = np.array(numbers, dtype=np.float32)
    except ValueError:
        wrong = next(field for field in numbers if not _is_number(field))
        raise ValueError(f"{wrong.decode()[:40]!r} is not a number") from None
    if not np.isfinite(vector).all():
        raise ValueError("one is not finite")
    return word.decode(), vector


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
