"""Keeping freed memory for reuse while tensors come and go."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # option numbers in glibc's malloc.h
_USERS_OWN = {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES"}


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor's pages back, only to fault them in again.

    This lasts as long as the process, so the commands call it and the library does not.
    """
    if platform.libc_ver()[0] == "glibc" and not _USERS_OWN & os.environ.keys():
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 128 << 20)
        mallopt(_TRIM_THRESHOLD, 512 << 20)
