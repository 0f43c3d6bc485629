"""Keeping freed memory for reuse while tensors come and go."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # option numbers in glibc's malloc.h
# The most that glibc's own adjustment reaches, and so the setting to leave behind.
_USUAL = {_MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}
_GENEROUS = {_MMAP_THRESHOLD: 128 << 20, _TRIM_THRESHOLD: 512 << 20}
_USERS_OWN = {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES"}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Stop glibc from handing each large tensor's pages back, only to fault them in again."""
    if platform.libc_ver()[0] != "glibc" or _USERS_OWN & os.environ.keys():
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    for setting in _GENEROUS.items():
        mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            mallopt(*setting)
