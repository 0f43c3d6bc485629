"""Files that are whole or absent, the digests that name them, and the disk cache."""

import hashlib
import io
import json
import mmap
import os
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import platformdirs

T = TypeVar("T")

_BLOCK = 2**18
_CHECKSUM_BYTES = 4
# A file can change twice within one tick of its timestamps. The coarsest tick, FAT's, is 2 s.
_TIMESTAMP_TICK_NS = 2 * 10**9
_digests: dict[tuple[int, int], tuple[tuple[int, ...], str]] = {}  # by device and inode


def cache_folder(name: str) -> Path:
    """Return a subfolder of the cache, which SYNSHIELD_CACHE relocates."""
    folder = Path(os.environ.get("SYNSHIELD_CACHE") or platformdirs.user_cache_dir("synshield"))
    (folder / name).mkdir(parents=True, exist_ok=True)
    return folder / name


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once the block has written all of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def file_digest(path: Path) -> str:
    """Name a file by its content, so that a changed file can never meet a stale cache.

    As in git, a file is read again only if its size or times have changed, or are too recent to
    show a change.
    """
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        file = status.st_dev, status.st_ino
        state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        known_state, content = _digests.get(file, (None, ""))
        if known_state != state:
            settled = max(state[1:]) < time.time_ns() - _TIMESTAMP_TICK_NS
            content = hashlib.file_digest(stream, "sha256").hexdigest()[:20]
            if settled and status.st_ino:  # some network drives number every file 0
                _digests[file] = state, content
        return content


def digest(*values: object) -> str:
    """Name plain (JSON) values by their content."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def cached(
    folder: str, name: str, write: Callable[[IO[bytes]], object], read: Callable[[Path], T]
) -> T:
    """Read a file of the cache, first writing it if it is absent or `read` finds it damaged.

    Of the processes that want one file, one writes it and the others wait.
    """
    from filelock import FileLock

    path = cache_folder(folder) / name
    with suppress(Exception):  # damage shows as a dozen unrelated types
        return read(path)
    # Names start with a digest, so a folder of many files has at most 256 locks.
    with FileLock(path.with_name(f".{name[:2]}.lock")):
        with suppress(Exception):
            return read(path)
        with atomic_path(path) as scratch, scratch.open("w+b") as stream:
            write(stream)
        return read(path)


def cached_bytes(folder: str, key: str, write: Callable[[IO[bytes]], object]) -> memoryview:
    """Return what `write` wrote, under a checksum. The file is mapped, and copied on writing."""

    def write_with_checksum(stream: IO[bytes]) -> None:
        write(stream)
        stream.write(_checksum(stream, stream.seek(0, os.SEEK_END)))

    def read(path: Path) -> memoryview:
        with path.open("rb") as stream:
            size = path.stat().st_size - _CHECKSUM_BYTES
            if _checksum(stream, size) != stream.read():
                raise ValueError(f"{path} is damaged")
            return memoryview(mmap.mmap(stream.fileno(), size, access=mmap.ACCESS_COPY))

    return cached(folder, f"{key}.bin", write_with_checksum, read)


def cached_json(folder: str, key: str, compute: Callable[[], object]) -> Any:
    """Return plain values from the cache."""
    content = cached_bytes(folder, key, lambda stream: stream.write(json.dumps(compute()).encode()))
    return json.loads(bytes(content))


def cached_arrays(folder: str, key: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return named NumPy arrays from the cache."""
    import numpy as np

    content = cached_bytes(folder, key, lambda stream: np.savez(stream, **compute()))
    return dict(np.load(io.BytesIO(content)))


def _checksum(stream: IO[bytes], size: int) -> bytes:
    """Sum a stream's first bytes, and leave it just after them."""
    stream.seek(0)
    total = 1  # not 0, which is also the sum of nothing
    for start in range(0, size, _BLOCK):
        total = zlib.crc32(stream.read(min(_BLOCK, size - start)), total)
    return total.to_bytes(_CHECKSUM_BYTES)
