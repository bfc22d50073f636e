"""When freed memory goes back to the operating system."""

import ctypes
import platform
import time

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES, _MOST_KEPT_BYTES = 4 * 2**20, 32 * 2**20
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_RELEASE_EVERY_CPU_S = 2.0
_released_at = 0.0


def release_freed_memory() -> None:
    """
    Call this between the phases of a sweep. Arrow's allocator and glibc's each keep what was freed
    for their own later use, so what one phase has freed would add to the next one's peak.
    """
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
    reuse_freed_arrays(_LARGE_BYTES)


def release_freed_memory_if_due() -> None:
    """
    Call this often during a stage. A process would otherwise stay as large as it has ever been,
    as a worker is after a burst of calls. The time between releases keeps their cost small.
    """
    global _released_at
    if (now := time.process_time()) > _released_at + _RELEASE_EVERY_CPU_S:
        _released_at = now
        release_freed_memory()


def reuse_freed_arrays(up_to_bytes: int = _MOST_KEPT_BYTES) -> None:
    """Have glibc keep freed arrays of up to this size, which saves time, and return larger ones."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, up_to_bytes)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2 * up_to_bytes)
