"""Reading user-written text files, and writing files atomically."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mstm_tf.core.errors import InputError, StorageError

CARD_FILE = "model.json"
"""Marks the directory of a model."""
PARTIAL_PREFIX = ".partial-"
"""Starts the name of every temporary directory beside an output."""
MAX_TEXT_BYTES = 50_000_000
"""The size limit of a table or settings file."""


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `target` on success.

    Raises:
        StorageError: Writing or renaming failed. `target` is unchanged.
    """
    temp_directory = target.parent / f"{PARTIAL_PREFIX}{uuid.uuid4().hex}"
    try:
        temp_directory.mkdir(parents=True)
        yield temp_directory / target.name
        (temp_directory / target.name).replace(target)
    except OSError as error:
        raise StorageError(f"{target}: cannot be written ({error.strerror or error})") from error
    finally:
        shutil.rmtree(temp_directory, ignore_errors=True)


def write_json(target: Path, value: object) -> None:
    """Write `value` to `target` atomically, as indented JSON. Non-finite numbers become null."""
    with write_atomically(target) as path:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def is_remote(location: str | Path) -> bool:
    """Return whether `location` is a URL."""
    return "://" in str(location)


def compute_digest(value: object) -> str:
    """Return a 16-digit hash of a JSON-serializable `value`, independent of key order."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def read_text(path: Path) -> str:
    """Decode a UTF-8, UTF-16 or Windows-1252 file, and normalize its line endings.

    Raises:
        InputError: The file is missing, larger than `MAX_TEXT_BYTES`, or not text.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path}: exceeds the limit of {MAX_TEXT_BYTES:,} bytes")
    # Imported here to keep --help fast.
    from charset_normalizer import from_bytes

    # The high threshold stops the library from rejecting symbol-heavy text, such as a row of units.
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=9)
    # The library's own ranking can prefer Windows-1252 for valid UTF-8.
    decoded = min(matches, key=lambda m: "utf_8" not in m.could_be_from_charset, default=None)
    if decoded is None:
        raise InputError(f"{path}: not UTF-8, UTF-16 or Windows-1252 text")
    return "\n".join(str(decoded).splitlines()) + "\n"


def parse_toml[T](text: str, schema: type[T], source: object) -> T:
    """Parse TOML `text` as an instance of `schema`.

    Raises:
        InputError: The text does not match the schema. The message starts with `source`.
    """
    try:
        return msgspec.toml.decode(text, type=schema)
    except msgspec.DecodeError as error:
        raise InputError(f"{source}: {error}".replace("`$.", "`")) from error
    except RecursionError:
        raise InputError(f"{source}: keys, tables or arrays are nested too deeply") from None


class _VersionHeader(msgspec.Struct):
    format_version: int


def parse_stored_json[T](content: bytes, schema: type[T], max_version: int, source: object) -> T:
    """Parse a JSON file that this package wrote as an instance of `schema`.

    Raises:
        InputError: Its format version is above `max_version`.
        StorageError: It does not match the schema. The message starts with `source`.
    """
    try:
        version = msgspec.json.decode(content, type=_VersionHeader).format_version
        if version > max_version:
            raise InputError(f"{source}: format version {version} needs a newer mstm-tf")
        return msgspec.json.decode(content, type=schema)
    except (msgspec.DecodeError, RecursionError) as error:
        raise StorageError(f"{source}: corrupt ({error})") from error
