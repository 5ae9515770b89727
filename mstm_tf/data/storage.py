"""Access to the files of a data set, which are local or at a URL that fsspec supports."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import fsspec

from mstm_tf.core.errors import InputError, MstmError, StorageError
from mstm_tf.core.files import is_remote, write_atomically
from mstm_tf.core.formatting import format_cause

_SCHEME_MODULES = {"s3": "s3fs", "http": "aiohttp", "https": "aiohttp"}
"""The module of the `io` extra that implements each URL scheme."""


def is_read_only(location: str) -> bool:
    """Return whether `location` is a URL whose protocol cannot write."""
    return location.startswith(("http://", "https://"))


def resolve_location(location: str | Path) -> str:
    """Return `location` as an absolute path, or as a URL without a trailing slash.

    Raises:
        InputError: `location` is a URL, and the `io` extra is not installed.
    """
    location = str(location).removeprefix("file://")
    if not is_remote(location):
        return str(Path(location).resolve())
    scheme = location.partition("://")[0]
    if not all(map(find_spec, ["google_crc32c", _SCHEME_MODULES.get(scheme, "fsspec")])):
        raise InputError(f"{location}: {scheme}:// needs the io extra: pip install '.[io]'")
    return location.rstrip("/")


@contextmanager
def translate_storage_errors(location: str) -> Iterator[None]:
    """Convert TensorFlow's errors, also from a tf.data pipeline, to a one-line `StorageError`."""
    # Imported here so that `ingest` validates its input before it loads TensorFlow.
    from mstm_tf.framework import tf

    try:
        yield
    except tf.errors.OpError as error:
        # Inside a graph, the cause is between a stack trace and the names of nodes.
        cause = error.message.split("[[")[0].strip().rpartition("\n")[2].split("}} ")[-1]
        _, is_translated, message = cause.partition(f"{StorageError.__name__}: ")
        raise StorageError(
            message if is_translated else f"{location}: cannot be read or written ({cause})"
        ) from error


@contextmanager
def open_filesystem(path: str) -> Iterator[fsspec.AbstractFileSystem]:
    """Yield the file system that holds `path`.

    Raises:
        StorageError: Any operation in the block failed.
    """
    try:
        yield fsspec.url_to_fs(path, **_get_s3_options() if path.startswith("s3://") else {})[0]
    except MstmError:
        raise
    # The backends share no exception class: botocore and aiohttp each have their own.
    except Exception as error:
        raise StorageError(f"{path}: cannot be read or written ({format_cause(error)})") from error


def _get_s3_options() -> dict[str, Any]:
    """Return the settings that botocore does not read from the environment itself."""
    endpoint = os.environ.get("S3_ENDPOINT") or None
    if endpoint and not is_remote(endpoint):
        endpoint = f"https://{endpoint}"
    return {
        "endpoint_url": endpoint,
        "client_kwargs": {"region_name": os.environ.get("AWS_REGION") or None},
        # Another process may replace the data set.
        "use_listings_cache": False,
    }


def read_bytes(path: str) -> bytes | None:
    """Return the contents of a file, or None if it does not exist."""
    with open_filesystem(path) as filesystem, suppress(FileNotFoundError, NotADirectoryError):
        return filesystem.cat_file(path)
    return None


def read_byte_ranges(path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    """Request the (start, stop) `ranges` of a file concurrently, and return the responses."""
    starts, stops = map(list, zip(*ranges))
    with open_filesystem(path) as filesystem:
        responses = filesystem.cat_ranges([path] * len(ranges), starts, stops, on_error="return")
        for response in responses:
            if isinstance(response, FileNotFoundError):
                raise StorageError(f"{path}: no such file; run ingest again") from response
            if isinstance(response, Exception):
                raise response
    return responses


def get_file_size(path: str) -> int:
    """Return the size of a file in bytes, or 0 if it does not exist."""
    with open_filesystem(path) as filesystem, suppress(FileNotFoundError):
        return filesystem.size(path)
    return 0


def write_bytes(path: str, content: bytes) -> None:
    """Write a file atomically."""
    if is_remote(path):
        # An object store publishes an object only when its upload is complete.
        with open_filesystem(path) as filesystem:
            filesystem.pipe_file(path, content)
    else:
        with write_atomically(Path(path)) as temp_path:
            temp_path.write_bytes(content)


def remove_file(path: str) -> None:
    """Delete a file if possible. A failure is ignored, since no manifest refers to the file."""
    with suppress(StorageError), open_filesystem(path) as filesystem:
        filesystem.rm_file(path)
