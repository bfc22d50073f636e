"""Returning freed memory to the operating system."""

import ctypes
import platform

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES = 4 * 2**20


def release_freed_memory() -> None:
    """
    Call this between the phases of a sweep. Arrow's allocator and glibc's each keep what was freed
    for their own later use, so what one phase has freed would add to the next one's peak.
    """
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.malloc_trim(0)
        # From now on it returns a large array at once. It would keep those of up to 32 MB.
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)
