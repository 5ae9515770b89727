"""An ingested data set, with random access to its frames."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mstm_tf.core.errors import InputError, StorageError
from mstm_tf.core.files import is_remote
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.trajectory import Trajectory, TrajectoryMetadata, select_fields
from mstm_tf.data.gauge_storage import decode_gauge_file
from mstm_tf.data.manifest import GaugeFile, Manifest, RunEntry, SourceFile, read_manifest
from mstm_tf.data.remote_records import read_remote_records
from mstm_tf.data.storage import read_bytes, resolve_location, translate_storage_errors
from mstm_tf.framework import tf

SEGMENT_SPECS = (
    tf.TensorSpec([None], tf.string),
    tf.TensorSpec([None], tf.int64),
    tf.TensorSpec([None], tf.int64),
)
"""The shard, byte offset and frame count of each segment of consecutive frames."""

_MAX_BUFFER_BYTES = 2**22


class Dataset:
    """TFRecord shards and their manifest. All records have one size, so any frame is seekable.

    Attributes:
        location: The absolute path or the URL of the data set's directory.
        manifest: The contents of its `manifest.json`.
    """

    def __init__(self, location: str, manifest: Manifest) -> None:
        self.location = location
        self.manifest = manifest

    @classmethod
    def find_in(cls, location: str | Path) -> Dataset | None:
        """Open the data set at `location`, a path or URL. Return None if there is none.

        Raises:
            InputError: The data set has a newer format, or the URL needs the `io` extra.
            StorageError: The manifest is unreadable or corrupt.
        """
        location = resolve_location(location)
        manifest = read_manifest(location)
        return cls(location, manifest) if manifest else None

    def validate_sources(self) -> None:
        """Raise `InputError` if a source file has been modified. Deleted files are ignored."""
        for source in self.manifest.sources:
            path = Path(source.path)
            if path.exists() and SourceFile.from_path(path) != source:
                raise InputError(
                    f"{path}: has changed since {self.location} was made; run ingest again"
                )

    def locate_segments(
        self, segments: Sequence[tuple[RunEntry, int, int]]
    ) -> tuple[np.ndarray, ...]:
        """Return the arrays of `SEGMENT_SPECS` for each (run, first frame index, frame count)."""
        shards = [f"{self.location}/{run.shard}".encode() for run, _, _ in segments]
        records = [(run.first + start, count) for run, start, count in segments]
        record_indices, counts = np.array(records, np.int64).T
        return np.array(shards, object), record_indices * self.manifest.record_bytes, counts

    def decode_segments(
        self, shards: tf.Tensor, offsets: tf.Tensor, counts: tf.Tensor
    ) -> tf.Tensor:
        """Read the segments that `locate_segments` located, as graph operations.

        Returns:
            Their frames, concatenated, in physical units; shape (frame, x, y, field).
        """
        read_records = self._read_remote if is_remote(self.location) else self._read_local
        examples = read_records(shards, offsets, counts)
        parsed = tf.io.parse_example(examples, {"frame": tf.io.FixedLenFeature([], tf.string)})
        values = tf.io.decode_raw(parsed["frame"], tf.float32)
        frame_shape = [*self.manifest.grid_shape, len(self.manifest.fields)]
        return tf.reshape(values, [tf.reduce_sum(counts), *frame_shape])

    def _read_local(self, shards: tf.Tensor, offsets: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        def open_segment(shard: tf.Tensor, offset: tf.Tensor, count: tf.Tensor) -> tf.data.Dataset:
            # Only the raw op takes an offset.
            variant = tf.raw_ops.TFRecordDatasetV2(
                filenames=[shard],
                compression_type="",
                buffer_size=tf.minimum(count * self.manifest.record_bytes, _MAX_BUFFER_BYTES),
                byte_offsets=[offset],
            )
            records = tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.string))
            return records.take(count)

        segments = tf.data.Dataset.from_tensor_slices((shards, offsets, counts))
        return segments.flat_map(open_segment).batch(tf.reduce_sum(counts)).get_single_element()

    def _read_remote(self, shards: tf.Tensor, offsets: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        def download_records(
            urls: np.ndarray, offsets: np.ndarray, counts: np.ndarray
        ) -> np.ndarray:
            segments = list(zip(map(bytes.decode, urls), offsets.tolist(), counts.tolist()))
            return np.array(read_remote_records(segments, self.manifest.record_bytes), object)

        records = tf.numpy_function(download_records, [shards, offsets, counts], tf.string)
        return tf.ensure_shape(records, [None])

    @cached_property
    def _compiled_decoder(self) -> tf.types.experimental.ConcreteFunction:
        decoder = tf.function(self.decode_segments, autograph=False)
        return decoder.get_concrete_function(*SEGMENT_SPECS)

    def _read_segments(
        self, run: RunEntry, fields: Sequence[str] | None, spans: Sequence[tuple[int, int]]
    ) -> np.ndarray:
        locations = self.locate_segments([(run, start, count) for start, count in spans])
        with translate_storage_errors(f"{self.location}/{run.shard}"):
            frames = self._compiled_decoder(*map(tf.constant, locations)).numpy()
        return select_fields(frames, self.manifest.fields, fields or self.manifest.fields)

    def read_frames(
        self,
        run: RunEntry,
        fields: Sequence[str] | None = None,
        start: int = 0,
        stop: int | None = None,
    ) -> np.ndarray:
        """Read consecutive frames of `run`.

        Args:
            run: An entry of the manifest.
            fields: The fields to return, in order; by default all.
            start: The index of the first frame.
            stop: The index after the last frame; by default the end of the run.

        Returns:
            float32 in physical units, shape (time, x, y, field).

        Raises:
            StorageError: The shard is missing, unreachable or corrupt.
        """
        frame_count = min(stop or run.frame_count, run.frame_count) - start
        return self._read_segments(run, fields, [(start, frame_count)])

    def get_metadata(
        self, run: RunEntry, fields: Sequence[str] | None = None
    ) -> TrajectoryMetadata:
        """Return everything about `run` except its frames, with only `fields` if given.

        Raises:
            StorageError: The file of its gauge histories is missing or corrupt.
        """
        return TrajectoryMetadata(
            name=run.name,
            fields=tuple(fields or self.manifest.fields),
            times=run.start_time + run.parameters["dt"] * np.arange(run.frame_count),
            spacing=(run.grid_spacing.dx, run.grid_spacing.dy),
            origin=run.origin,
            design=run.design,
            description=self.manifest.description,
            gauge_histories=self._read_gauge_file(run.gauge_file) if run.gauge_file else None,
        )

    def _read_gauge_file(self, gauge_file: GaugeFile) -> GaugeHistories:
        path = f"{self.location}/{gauge_file.name}"
        try:
            return decode_gauge_file(read_bytes(path) or b"")
        except (BadZipFile, KeyError, ValueError) as error:
            raise StorageError(f"{path}: missing or corrupt; run ingest again") from error

    def read_trajectory(
        self,
        run: RunEntry,
        fields: Sequence[str] | None = None,
        frame_indices: np.ndarray | None = None,
    ) -> Trajectory:
        """Read `run` with its metadata: all frames and fields, or those that are given."""
        metadata = self.get_metadata(run, fields)
        if frame_indices is None:
            return metadata.with_frames(self.read_frames(run, fields))
        frames = self._read_segments(run, fields, [(index, 1) for index in frame_indices.tolist()])
        return metadata.with_frames(frames, times=metadata.times[frame_indices])
