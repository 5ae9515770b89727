"""The tf.data pipeline of training batches. Its memory does not grow with the data set."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mstm_tf.analysis.coarse_runs import PairedRuns
from mstm_tf.data.dataset import SEGMENT_SPECS, Dataset
from mstm_tf.data.manifest import RunEntry
from mstm_tf.framework import tf
from mstm_tf.training.sampler import InputMode, WindowSampler


class Batch(NamedTuple):
    """One replica's rows of a step, in physical units.

    Attributes:
        frames: Each frame that the rows need, once; shape (frame, x, y, field).
        coarse_frames: The same frames of the coarse runs; empty without those.
        windows: Indices into `frames`, with the target last; shape (row, unroll, input + 1).
        first_frame: The index in its run of each window's first frame, shape (row, unroll).
        row_index: The index of each row among those of all replicas, shape (row,).
        design: Shape (row, unroll, parameter).
        input_mode: `InputMode` values, shape (row, unroll).
        weight: Shape (row, unroll). It sums to 1 over all replicas.
    """

    frames: tf.Tensor
    coarse_frames: tf.Tensor
    windows: tf.Tensor
    first_frame: tf.Tensor
    row_index: tf.Tensor
    design: tf.Tensor
    input_mode: tf.Tensor
    weight: tf.Tensor


def build_input_pipeline(
    dataset: Dataset,
    runs: Sequence[RunEntry],
    sampler: WindowSampler,
    fields: Sequence[str],
    parameter_names: Sequence[str],
    first_step: int = 0,
    replica_count: int = 1,
    local_replicas: Sequence[int] = (0,),
    coarse: PairedRuns | None = None,
) -> tf.data.Dataset:
    """Build an endless pipeline of `Batch`es: for each step, one for each local replica.

    Args:
        runs: The runs of `dataset` that `sampler` indexes.
        fields: The fields to read, in the model's order.
        parameter_names: The columns of `Batch.design`.
        first_step: The step to start from.
        replica_count: The replicas on all workers.
        local_replicas: The indices of this worker's replicas.
        coarse: The coarse runs of `runs`.
    """
    row_count = -(-sampler.batch_size // replica_count)
    row_padding = [(0, row_count * replica_count - sampler.batch_size), (0, 0)]
    designs = np.array([[run.parameters[n] for n in parameter_names] for run in runs], np.float32)
    # Frame IDs leave a gap between runs, so consecutive IDs always belong to one run.
    run_stride = max(sampler.run_lengths) + 1
    frame_offsets = np.arange(sampler.input_length + 1)

    sources = [(dataset, runs)]
    if coarse:
        sources.append((coarse.dataset, [coarse.runs_by_fine_name[run.name] for run in runs]))

    def plan_batch(index: np.int64) -> tuple[np.ndarray, ...]:
        """Return the members of `Batch` after the frames, then `SEGMENT_SPECS` for each source."""
        step, position = divmod(int(index), len(local_replicas))
        block = sampler.get_block(first_step + step)
        rows = slice(
            local_replicas[position] * row_count, (local_replicas[position] + 1) * row_count
        )
        run_index = np.pad(block.run_index, row_padding, mode="edge")[rows]
        first_frame = np.pad(block.first_frame, row_padding, mode="edge")[rows]
        input_mode = np.pad(block.input_mode, row_padding, constant_values=InputMode.RESET)[rows]
        weight = np.pad(block.weight / block.weight.sum(), row_padding)[rows].astype(np.float32)
        frame_ids = (run_index.astype(np.int64) * run_stride + first_frame)[
            ..., None
        ] + frame_offsets
        unique_ids = np.unique(frame_ids)
        segments = np.split(unique_ids, np.flatnonzero(np.diff(unique_ids) > 1) + 1)
        spans = [(*divmod(ids[0], run_stride), len(ids)) for ids in segments]
        locations = [
            array
            for source, entries in sources
            for array in source.locate_segments([(entries[i], start, n) for i, start, n in spans])
        ]
        windows = np.searchsorted(unique_ids, frame_ids).astype(np.int32)
        row_index = np.arange(rows.start, rows.stop, dtype=np.int32)
        return windows, first_frame, row_index, designs[run_index], input_mode, weight, *locations

    block_shape = [row_count, sampler.unroll]
    row_specs = (
        tf.TensorSpec([*block_shape, len(frame_offsets)], tf.int32),
        tf.TensorSpec(block_shape, tf.int32),
        tf.TensorSpec([row_count], tf.int32),
        tf.TensorSpec([*block_shape, len(parameter_names)], tf.float32),
        tf.TensorSpec(block_shape, tf.int32),
        tf.TensorSpec(block_shape, tf.float32),
    )
    plan_specs = row_specs + SEGMENT_SPECS * len(sources)

    def read_batch(index: tf.Tensor) -> Batch:
        plan = tf.numpy_function(plan_batch, [index], [spec.dtype for spec in plan_specs])
        plan = [tf.ensure_shape(tensor, spec.shape) for tensor, spec in zip(plan, plan_specs)]
        locations = itertools.batched(plan[len(row_specs) :], len(SEGMENT_SPECS), strict=True)
        frames = [_decode_fields(s, fields, tensors) for (s, _), tensors in zip(sources, locations)]
        return Batch(frames[0], frames[1] if coarse else tf.zeros([0]), *plan[: len(row_specs)])

    # `from_generator` would lower the whole process's malloc trim threshold, which slows training.
    return (
        tf.data.Dataset.counter()
        .map(read_batch, num_parallel_calls=len(local_replicas) + 1, deterministic=True)
        .prefetch(len(local_replicas))
    )


def _decode_fields(
    dataset: Dataset, fields: Sequence[str], locations: Sequence[tf.Tensor]
) -> tf.Tensor:
    frames = dataset.decode_segments(*locations)
    if list(fields) == dataset.manifest.fields:
        return frames
    return tf.gather(frames, list(map(dataset.manifest.fields.index, fields)), axis=-1)
