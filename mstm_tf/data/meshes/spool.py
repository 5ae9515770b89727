"""Keeping decoded arrays in a temporary file, so that each simulation file is parsed only once.

Libraries read a frame's metadata together with its values, but the metadata of all runs are needed
before the first frame is used, and the frames may not fit in memory.
"""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

import numpy as np

MAX_SPOOL_BYTES = 2**34
_MAX_DISK_FRACTION = 0.25


class _SpoolFile:
    """An anonymous file. It is deleted when no stored array refers to it, or the process ends."""

    def __init__(self) -> None:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        self._descriptor = file.fileno()
        free_bytes = shutil.disk_usage(tempfile.gettempdir()).free
        self._capacity = min(MAX_SPOOL_BYTES, _MAX_DISK_FRACTION * free_bytes)
        self._size = 0
        self._lock = threading.Lock()

    def append_array(self, array: np.ndarray) -> Callable[[], np.ndarray] | None:
        with self._lock:
            offset = self._size
            if offset + array.nbytes > self._capacity:
                return None
            self._size += array.nbytes
        # The memory layout is kept, since transposing would take longer than writing.
        order = np.argsort(array.strides)[::-1]
        contiguous = np.ascontiguousarray(array.transpose(order))
        if os.pwrite(self._descriptor, contiguous.data, offset) < array.nbytes:
            return None
        shape = contiguous.shape
        dtype = contiguous.dtype

        def read_array() -> np.ndarray:
            stored = np.empty(shape, dtype)
            os.preadv(self._descriptor, [stored.data], offset)
            return stored.transpose(np.argsort(order))

        return read_array


_OPEN_FILES: weakref.WeakValueDictionary[int, _SpoolFile] = weakref.WeakValueDictionary()
"""The spool of each process, since a forked one must not append to its parent's."""


def spool_array(array: np.ndarray, recompute: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
    """Return a function that returns a copy of `array`; `recompute` if the spool has no room."""
    with suppress(OSError):
        spool = _OPEN_FILES.get(os.getpid()) or _OPEN_FILES.setdefault(os.getpid(), _SpoolFile())
        return spool.append_array(array) or recompute
    return recompute
