"""Output directories, in which a command replaces only what it wrote for the same inputs."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from mstm_tf.core.errors import OutputConflictError
from mstm_tf.core.files import (
    PARTIAL_PREFIX,
    compute_digest,
    is_remote,
    parse_stored_json,
    write_json,
)

FORMAT_VERSION = 1
RECORD_FILE = ".mstm-outputs.json"


class _OutputRecord(msgspec.Struct):
    """For each file name, the hashes of its owner and contents in the last two writes."""

    format_version: int = FORMAT_VERSION
    files: dict[str, list[str]] = {}


def identify_owner(command: str, *inputs: str | Path | None) -> str:
    """Return a string that identifies `command` and the paths or URLs that it reads."""
    locations = [path if is_remote(path) else str(Path(path).resolve()) for path in inputs if path]
    return f"mstm-tf {command} {compute_digest(locations)}"


@dataclass(frozen=True)
class OutputDirectory:
    """A directory for a command's results. A hidden record identifies the files that it wrote.

    Attributes:
        owner: From `identify_owner`.
    """

    path: Path
    owner: str

    def validate_files(self, names: Sequence[str]) -> None:
        """Check that writing the relative paths `names` would lose nothing.

        Raises:
            OutputConflictError: The directory is a file, or one of them exists and has another
                owner, or was edited.
        """
        if self.path.is_file():
            raise OutputConflictError(f"{self.path}: is a file, but --out needs a directory")
        record = self._read_record()
        for name in names:
            path = self.path / name
            if path.exists() and self._hash_file(path) not in record.files.get(name, ()):
                raise OutputConflictError(
                    f"{path}: exists, and is not this command's output for the same inputs; "
                    "use another --out, or delete it"
                )

    @contextmanager
    def stage_files(self) -> Iterator[Path]:
        """Yield a temporary directory, whose files move into this one if the block succeeds.

        Raises:
            OutputConflictError: As `validate_files` does.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=self.path) as temp_name:
            staging = Path(temp_name)
            yield staging
            names = [p.relative_to(staging).as_posix() for p in staging.rglob("*") if p.is_file()]
            self.validate_files(names)
            # The record accepts the old and the new contents, so a crash leaves it valid.
            record = self._read_record()
            for name in names:
                versions = (path for path in (self.path / name, staging / name) if path.exists())
                record.files[name] = list(map(self._hash_file, versions))
            write_json(self.path / RECORD_FILE, record)
            for name in names:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).replace(self.path / name)

    def _read_record(self) -> _OutputRecord:
        path = self.path / RECORD_FILE
        if not path.is_file():
            return _OutputRecord()
        return parse_stored_json(path.read_bytes(), _OutputRecord, FORMAT_VERSION, path)

    def _hash_file(self, path: Path) -> str:
        content = path.read_bytes() if path.is_file() else b""
        return hashlib.sha256(self.owner.encode() + content).hexdigest()[:16]
