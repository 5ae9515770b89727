"""Keeping BLAS on one thread for the small matrix products that resample a frame.

After each product, idle BLAS threads would busy-wait on the cores that other runs need.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """The limit is process-wide, so the first thread to enter sets it, and the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder_count = 0
        self._stack = ExitStack()

    @cached_property
    def _pools(self) -> ThreadpoolController:
        """The loaded BLAS libraries. Finding them takes milliseconds."""
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def hold_limit(self) -> Iterator[None]:
        """Limit BLAS to one thread in the block."""
        with self._lock:
            if not self._holder_count:
                self._stack.enter_context(self._pools.limit(limits=1))
            self._holder_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._holder_count -= 1
                if not self._holder_count:
                    self._stack.close()


limit_blas_threads = _SharedLimit().hold_limit
