"""pyro's output: one file for each frame, with each field in `state/NAME/data`."""

import math
from collections.abc import Sequence

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES
from mstm_tf.data.meshes.polygons import GeometryCache, Polygons, create_quadrilaterals
from mstm_tf.data.meshes.rectilinear import GridAxis
from mstm_tf.data.readers.base import InputFile, LazyTrajectory, create_grid_from_bounds
from mstm_tf.data.readers.frames import create_hdf5_reader
from mstm_tf.data.readers.mesh_runs import create_mesh_run, create_mesh_series

SUFFIXES = HDF5_SUFFIXES

_SPHERICAL_COORDINATE_TYPE = 1
_MAX_CHORD_ANGLE = 0.02
"""In radians. Chords of this angle change the volume of a cell by 1e-4."""
_SECTOR_CACHE = GeometryCache[Polygons]()


def supports_file(file: InputFile) -> bool:
    """Return whether `file` has pyro's groups and time attribute."""
    return "state" in file.hdf5 and "grid" in file.hdf5 and "time" in file.hdf5.attrs


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the file's single frame."""
    attributes = file.hdf5["grid"].attrs
    # The attributes also give a ghost cell count, but the arrays hold no ghost cells.
    cell_counts = [attributes["nx"], attributes["ny"]]
    bounds = [(attributes[f"{axis}min"], attributes[f"{axis}max"]) for axis in "xy"]
    grid = create_grid_from_bounds(cell_counts, bounds)
    fields = tuple(file.hdf5["state"])
    axes_by_key = {f"state/{name}/data": "xy" for name in fields}
    frame = LazyTrajectory(
        name=file.path.stem,
        source=file.path,
        fields=fields,
        times=np.array([file.hdf5.attrs["time"]]),
        read_frames=create_hdf5_reader(file, axes_by_key, grid["grid_shape"]),
        is_single_frame=True,
        **grid,
    )
    is_spherical = attributes.get("coord_type") == _SPHERICAL_COORDINATE_TYPE
    return [_convert_spherical_frame(frame, bounds) if is_spherical else frame]


def _convert_spherical_frame(
    frame: LazyTrajectory, bounds: Sequence[tuple[float, float]]
) -> LazyTrajectory:
    """Convert (r, θ) to x along the polar axis and y away from it, also in vector components."""
    radii, angles = (GridAxis.from_bounds(n, *ends) for n, ends in zip(frame.grid_shape, bounds))
    vectors = [
        (index, frame.fields.index(f"y{name[1:]}"))
        for index, name in enumerate(frame.fields)
        if name.startswith("x-") and f"y{name[1:]}" in frame.fields
    ]

    def read_frames(start: int, stop: int) -> np.ndarray:
        frames = frame.read_frames(start, stop)
        for radial, polar in vectors:
            rotated = (frames[..., radial] + 1j * frames[..., polar]) * np.exp(1j * angles.centers)
            frames[..., radial] = rotated.real
            frames[..., polar] = rotated.imag
        return frames

    def create_sectors() -> Polygons:
        chord_count = math.ceil(frame.spacing[1] / _MAX_CHORD_ANGLE)
        arc = np.linspace(*bounds[1], chord_count * len(angles.centers) + 1)
        nodes = radii.edges[:, None] * np.array([np.cos(arc), np.sin(arc)])[:, None]
        return create_quadrilaterals(nodes, chord_count)

    edges = [radii.edges, angles.edges]
    return create_mesh_run(
        create_mesh_series(read_frames, lambda _: _SECTOR_CACHE.get_result(edges, create_sectors)),
        name=frame.name,
        source=frame.source,
        fields=frame.fields,
        times=frame.times,
        description=Description(geometry="axisymmetric", impact_axis="x"),
        notes=("spherical grid; x lies along its polar axis, and y is the distance from that",),
        is_single_frame=True,
    )
