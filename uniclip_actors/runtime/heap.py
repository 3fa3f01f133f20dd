"""Gives the memory of large clips back to the system. glibc would keep it for good."""

import ctypes
import sys

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


def use_one_heap() -> None:
    """For a process of our own, before it starts threads: their heaps cannot be trimmed fully."""
    if mallopt := getattr(_libc, "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """For idle moments, since the next large clip must fault those pages in again."""
    if malloc_trim := getattr(_libc, "malloc_trim", None):
        malloc_trim(ctypes.c_size_t(0))
