"""Returning freed memory to the operating system."""

import ctypes
import platform

import pyarrow as pa


def release_freed_memory() -> None:
    """
    Call this between the phases of a sweep. Arrow's allocator and glibc's each keep what was freed
    for their own later use, so what one phase has freed would add to the next one's peak.
    """
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
