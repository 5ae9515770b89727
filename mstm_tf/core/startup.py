"""Process-wide settings that suit a command, and that a library must not impose on its caller."""

import gc
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

IS_COMMAND_LINE = ContextVar("IS_COMMAND_LINE", default=False)
"""Whether this process belongs to an `mstm` command."""


def get_import_context() -> AbstractContextManager[None]:
    """Return the context in which to import TensorFlow. Outside a command it does nothing."""
    return _import_quietly() if IS_COMMAND_LINE.get() else nullcontext()


@contextmanager
def _import_quietly() -> Iterator[None]:
    with _buffer_stderr(), _freeze_new_objects():
        yield
    logging.getLogger("tensorflow").setLevel(logging.ERROR)


@contextmanager
def _buffer_stderr() -> Iterator[None]:
    """Capture the start-up lines that no log level silences, and print them only on failure."""
    sys.stderr.flush()
    original_descriptor = os.dup(2)
    with tempfile.TemporaryFile() as buffer:
        os.dup2(buffer.fileno(), 2)
        try:
            yield
        except Exception:
            buffer.seek(0)
            os.write(original_descriptor, buffer.read())
            raise
        finally:
            os.dup2(original_descriptor, 2)
            os.close(original_descriptor)


@contextmanager
def _freeze_new_objects() -> Iterator[None]:
    """Exempt the objects that the block creates from garbage collection.

    TensorFlow creates a million permanent objects, and traversing them takes seconds in all.
    """
    gc.collect()
    with pause_garbage_collection():
        yield
        gc.freeze()


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable the cyclic collector for a block that creates many objects and frees few."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
