"""Writing runs to TFRecord shards chunk by chunk, and computing their statistics."""

import uuid
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache

import numpy as np

from mstm_tf.core.files import is_remote
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.statistics import combine_statistics, compute_statistics
from mstm_tf.core.trajectory import select_fields
from mstm_tf.data.gauge_storage import encode_gauge_file
from mstm_tf.data.manifest import GaugeFile, RunEntry, update_checksums
from mstm_tf.data.preprocessing import read_chunks
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.remote_records import FRAMING_BYTES, RemoteRecordWriter
from mstm_tf.data.storage import write_bytes
from mstm_tf.framework import tf

SHARD_BYTES = 2**28
"""The size above which the next run starts a new shard."""

type RecordWriter = tf.io.TFRecordWriter | RemoteRecordWriter


@cache
def _encode_header(byte_count: int) -> bytes:
    """Return the bytes of a serialized `tf.train.Example` that precede its frame."""
    example = tf.train.Example()
    example.features.feature["frame"].bytes_list.value.append(bytes(byte_count))
    return example.SerializeToString()[:-byte_count]


def _write_frames(writer: RecordWriter, frames: np.ndarray) -> int:
    """Write a record for each frame, and return the size of one record in the file."""
    record = np.empty(frames.shape[1:], np.float32)
    for frame in frames:
        # Interleaving a field at a time is faster than NumPy's transposing copy.
        for index in range(frame.shape[-1]):
            record[..., index] = frame[..., index]
        payload = _encode_header(record.nbytes) + record.data.cast("B")
        writer.write(payload)
    return len(payload) + FRAMING_BYTES


class ShardWriter:
    """Appends runs to shards. Their names are unique, so an older data set stays intact.

    Args:
        location: The data set's directory or URL.
        fields: The field order of the stored frames.

    Attributes:
        file_names: The names of the files that have been created so far.
        record_bytes: The size of each record; final after `close`.
    """

    def __init__(self, location: str, fields: Sequence[str]) -> None:
        self._location = location
        self._fields = list(fields)
        self._token = uuid.uuid4().hex[:8]
        self._writer: RecordWriter | None = None
        self._executor = ThreadPoolExecutor(1)
        self._pending_write: Future[int] | None = None
        self._record_count = 0
        self._shards: list[str] = []
        self.file_names: list[str] = []
        self.record_bytes = 0

    def close(self) -> None:
        """Finish the current shard, and raise any error from writing it."""
        writer = self._writer
        self._writer = None
        if writer:
            with closing(writer):
                self._wait_for_write()

    def _wait_for_write(self) -> None:
        pending_write = self._pending_write
        self._pending_write = None
        if pending_write:
            self.record_bytes = pending_write.result()

    def _select_shard(self) -> RecordWriter:
        """Return the writer of the current shard, or of a new one if it is full."""
        if not self._writer or self._record_count * self.record_bytes >= SHARD_BYTES:
            self.close()
            self._shards.append(f"frames-{self._token}-{len(self._shards):05d}.tfrecord")
            self.file_names.append(self._shards[-1])
            path = f"{self._location}/{self._shards[-1]}"
            writer_class = RemoteRecordWriter if is_remote(path) else tf.io.TFRecordWriter
            self._writer = writer_class(path)
            self._record_count = 0
        return self._writer

    def _write_gauge_file(self, histories: GaugeHistories) -> GaugeFile:
        name = f"gauges-{self._token}-{len(self.file_names):05d}.npz"
        content = encode_gauge_file(histories)
        self.file_names.append(name)
        write_bytes(f"{self._location}/{name}", content)
        return GaugeFile(name, len(content))

    def write_run(self, run: LazyTrajectory) -> RunEntry:
        """Write the frames and gauges of `run`, and return its entry, in the training split.

        Raises:
            InputError: The run's source is unreadable, or holds non-finite values.
        """
        writer = self._select_shard()
        first_record = self._record_count
        density_index = run.description.get_field_index("density", self._fields)
        volumes = run.description.compute_volume_fractions(run.grid_shape)
        chunk_statistics = []
        masses = []
        previous_frame = None
        checksums = dict.fromkeys(self._fields, 0)
        for chunk in read_chunks(run):
            frames = select_fields(chunk, run.fields, self._fields)
            # Each chunk is written while its statistics are computed and the next one is read.
            self._wait_for_write()
            self._pending_write = self._executor.submit(_write_frames, writer, frames)
            self._record_count += len(frames)
            field_arrays = np.ascontiguousarray(np.moveaxis(frames, -1, 0))
            update_checksums(checksums, field_arrays)
            chunk_statistics.append(compute_statistics(field_arrays, previous_frame))
            previous_frame = field_arrays[:, -1:]
            if density_index is not None and volumes is not None:
                masses += np.einsum("txy,xy", field_arrays[density_index], volumes).tolist()
        return RunEntry(
            name=run.name,
            split="train",
            shard=self._shards[-1],
            first=first_record,
            start_time=float(run.times[0]),
            origin=run.origin,
            parameters=run.parameters,
            statistics=combine_statistics(chunk_statistics),
            checksums=checksums,
            mass_drift=float(np.ptp(masses) / masses[0]) if masses and masses[0] > 0 else None,
            gauge_file=self._write_gauge_file(run.gauge_histories) if run.gauge_histories else None,
        )
