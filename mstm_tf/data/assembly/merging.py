"""Merging files that hold different fields, or different partitions, of the same frames."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.trajectory import select_fields
from mstm_tf.data.meshes.frames import MeshFrame, MeshSeries
from mstm_tf.data.meshes.polygons import GeometryCache, Polygons, concatenate_polygons
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.readers.mesh_runs import DecodedFrame, get_mesh, open_frame

_PARTITION_CACHE = GeometryCache[Polygons]()


def merge_fields(parts: Sequence[LazyTrajectory]) -> LazyTrajectory:
    """Return the run that has the fields of all `parts`, and the first one's other metadata.

    Raises:
        InputError: They differ in their grids or times.
    """
    first = parts[0]
    description = first.description
    for part in parts:
        has_same_times = part.times.shape == first.times.shape and np.allclose(
            part.times, first.times, rtol=1e-5, atol=0, equal_nan=True
        )
        if not has_same_times or (part.grid_shape, not part.mesh) != (
            first.grid_shape,
            not first.mesh,
        ):
            raise InputError(
                f"{part.source}: its grid or its times differ from those of {first.source.name}, "
                "which holds other fields"
            )
        description = part.description.apply_overrides(description)

    def read_frames(start: int, stop: int) -> np.ndarray:
        return np.concatenate([part.read_frames(start, stop) for part in parts], -1)

    def read_frame(index: int) -> MeshFrame:
        frames = [get_mesh(part).read_frame(index) for part in parts]
        return frames[0]._replace(values=np.concatenate([frame.values for frame in frames]))

    return replace(
        first,
        fields=tuple(name for part in parts for name in part.fields),
        description=description,
        integer_fields=frozenset().union(*(part.integer_fields for part in parts)),
        read_frames=read_frames,
        mesh=first.mesh and MeshSeries(read_frame, first.mesh.extent),
    ).with_notes(*(note for part in parts for note in part.notes))


def merge_partitions(partitions: Sequence[LazyTrajectory]) -> list[LazyTrajectory]:
    """Return the single frames that `partitions`, which do not overlap, make up."""
    first = partitions[0]
    meshes = list(map(get_mesh, partitions))

    def decode_partitions(index: int) -> DecodedFrame:
        frames = [mesh.read_frame(index) for mesh in meshes]
        parts = [frame.get_cells() for frame in frames]
        arrays = [array for cells in parts for array in (cells.points, cells.connectivity)]
        values = [
            select_fields(f.values.T, p.fields, first.fields) for f, p in zip(frames, partitions)
        ]
        weights = [
            np.ones(len(c)) if f.weights is None else f.weights for f, c in zip(frames, parts)
        ]
        return DecodedFrame(
            fields=first.fields,
            values=np.concatenate(values).T,
            cells=_PARTITION_CACHE.get_result(arrays, lambda: concatenate_polygons(parts)),
            weights=np.concatenate(weights),
            time=first.times[index],
            metadata={
                "description": first.description,
                "design": first.design,
                "integer_fields": first.integer_fields,
                "notes": first.notes,
            },
        )

    return [
        open_frame(first.source, first.name, partial(decode_partitions, index))
        for index in range(len(first.times))
    ]
