"""The schema of a data set's `manifest.json`, which is written after its shards."""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.files import compute_digest, parse_stored_json
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.statistics import Statistics
from mstm_tf.core.trajectory import GridSpacing, split_parameters
from mstm_tf.data.readers import SUFFIXES
from mstm_tf.data.splits import Split
from mstm_tf.data.storage import read_bytes
from mstm_tf.data.tables.gauges import GAUGE_DIRECTORY

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CONTACT_SHEET = "contact_sheet.png"

_MANIFEST_SIGNATURE = re.compile(rb'^\s*{\s*"format_version"|"record_bytes"')
"""Distinguishes a manifest, even a truncated one, from another program's file of that name."""


def get_default_window(frame_counts: Sequence[int]) -> int:
    """Return the paper's window of 5 frames, or less if the median run is too short for it."""
    return max(2, min(5, int(np.median(frame_counts)) - 1))


def update_checksums(checksums: dict[str, int], field_arrays: np.ndarray) -> None:
    """Extend each field's CRC-32 in place, with `field_arrays` of shape (field, time, x, y)."""
    for name, array in zip(checksums, field_arrays):
        checksums[name] = zlib.crc32(np.ascontiguousarray(array), checksums[name])


class GaugeFile(msgspec.Struct, frozen=True):
    """The file in a data set that holds one run's gauge histories, and its size in bytes."""

    name: str
    size: int


class RunEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    """One run of a data set.

    Attributes:
        shard: The name of the TFRecord file that holds its frames, one record each.
        first: The index of its first record in the shard.
        parameters: Its design parameters, with `dx`, `dy` and `dt`.
        checksums: The CRC-32 of each field's values, by field name.
        mass_drift: The range of its total mass, relative to the initial mass; None without a
            density field and a geometry.
        gauge_file: The file of its gauge histories, if it has any.
    """

    name: str
    split: Split
    shard: str
    first: int
    start_time: float
    origin: tuple[float, float]
    parameters: dict[str, float]
    statistics: Statistics
    checksums: dict[str, int]
    mass_drift: float | None
    gauge_file: GaugeFile | None = None

    @property
    def frame_count(self) -> int:
        """The number of frames."""
        return self.statistics.frame_count

    @property
    def design(self) -> dict[str, float]:
        """The design parameters, without the grid spacing."""
        return split_parameters(self.parameters)[0]

    @property
    def grid_spacing(self) -> GridSpacing:
        """The cell size and the mean time between frames."""
        return split_parameters(self.parameters)[1]

    def compute_fingerprint(self, fields: Sequence[str]) -> str:
        """Return a hash of the values of `fields`, independent of their order and the run name."""
        return compute_digest({name: self.checksums[name] for name in fields})


class SourceFile(msgspec.Struct, frozen=True):
    """An input file of a data set: its real path, size in bytes and modification time in ns."""

    path: str
    size: int
    modified: int

    @classmethod
    def from_path(cls, path: Path) -> SourceFile:
        """Record the current state of the file at `path`."""
        status = path.stat()
        return cls(str(path.resolve()), status.st_size, status.st_mtime_ns)


class Manifest(msgspec.Struct, frozen=True):
    """The index of a data set.

    Attributes:
        minimum: The minimum of each field over the training runs, in field order.
        maximum: The maximum, likewise.
        record_bytes: The size of each record in the shards.
        skipped: The error message of each run that `--skip-bad` excluded.
        former_splits: The splits of runs that have been removed, in case they return.
        notes: The number of runs to which each note about reading them applies.
        design_table: The path of the `--designs` table, or None. `read_manifest` supplies it for a
            manifest that does not record it.
    """

    format_version: int
    fields: list[str]
    grid_shape: tuple[int, int] = msgspec.field(name="cells")
    minimum: list[float]
    maximum: list[float]
    record_bytes: int
    description: Description
    read_options: ReadOptions = msgspec.field(name="reading")
    runs: list[RunEntry]
    skipped: list[str]
    sources: list[SourceFile]
    former_splits: dict[str, Split] = {}
    notes: dict[str, int] = {}
    design_table: str | msgspec.UnsetType | None = msgspec.UNSET

    def get_runs(self, split: Split) -> list[RunEntry]:
        """Return the runs of one split."""
        return [run for run in self.runs if run.split == split]

    def get_distinct_runs(
        self, fields: Sequence[str], excluded_split: Split | None = None
    ) -> dict[str, RunEntry]:
        """Return one run for each fingerprint of `fields`, except those of `excluded_split`."""
        return {r.compute_fingerprint(fields): r for r in self.runs if r.split != excluded_split}

    @property
    def file_sizes(self) -> dict[str, int]:
        """The minimum size in bytes of each file that the manifest refers to, by name."""
        sizes = {run.shard: (run.first + run.frame_count) * self.record_bytes for run in self.runs}
        gauge_files = [run.gauge_file for run in self.runs if run.gauge_file]
        return sizes | {file.name: file.size for file in gauge_files}

    @property
    def identity(self) -> str:
        """A hash that is equal for two data sets exactly when they would train the same model."""
        runs = [(run.name, run.split, run.checksums, run.parameters) for run in self.runs]
        return compute_digest([self.fields, self.grid_shape, self.description, runs])


def read_manifest(location: str) -> Manifest | None:
    """Read the manifest of the data set at `location`. Return None if there is none.

    Raises:
        InputError: Its format is newer than `FORMAT_VERSION`.
        StorageError: It is unreadable or corrupt.
    """
    path = f"{location}/{MANIFEST}"
    content = read_bytes(path)
    if not content or not _MANIFEST_SIGNATURE.search(content):
        return None
    manifest = parse_stored_json(content, Manifest, FORMAT_VERSION, path)
    if manifest.design_table is msgspec.UNSET:
        return msgspec.structs.replace(manifest, design_table=_infer_design_table(manifest))
    return manifest


def _infer_design_table(manifest: Manifest) -> str | None:
    """A manifest without the key lists the table as its last source, after any gauge tables."""
    path = Path(manifest.sources[-1].path)
    is_table = path.suffix.lower() not in SUFFIXES and path.parent.name != GAUGE_DIRECTORY
    return str(path) if is_table else None
