"""Block-structured AMR output, read with yt: AMReX plotfiles, Athena++, FLASH and Enzo."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mstm_tf.core.description import Description, Role
from mstm_tf.core.errors import AuxiliaryFileError, InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.extras import import_extra
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.polygons import GeometryCache, Polygons, create_rectangles
from mstm_tf.data.meshes.projection import choose_projection
from mstm_tf.data.readers.base import InputFile, LazyTrajectory, format_omissions
from mstm_tf.data.readers.mesh_runs import DecodedFrame, open_frame
from mstm_tf.data.readers.selection import find_roles

SUFFIXES = (".athdf", ".hierarchy")

_AMREX_HEADER = "Header"
_AMREX_SIGNATURES = (b"HyperCLaw", b"NavierStokes")
_FLASH_PLOT_FILE = re.compile(r".*(?<!forced)_hdf5_plt_cnt_\d+")
_SUPERSEDED_PLOTFILE = re.compile(r".*\.(old\.\d+|temp)")
"""AMReX renames a plotfile that a restart repeats, and one that it is still writing."""
_NAMES_BY_ROLE: Mapping[Role, Sequence[str]] = {
    "density": ("density", "rho", "dens", "Density"),
    "pressure": ("pressure", "press", "pres"),
    "temperature": ("temperature", "Temp", "temp", "Temperature"),
}
_VELOCITIES = (
    ("vel1", "vel2", "vel3"),
    ("velx", "vely", "velz"),
    ("x_velocity", "y_velocity", "z_velocity"),
    ("x-velocity", "y-velocity", "z-velocity"),
)
_CELL_CACHE = GeometryCache[Polygons]()


def matches_path(path: Path) -> bool:
    """Return whether `path` is the header of an AMReX plotfile, or a FLASH plot file."""
    if path.name != _AMREX_HEADER:
        return bool(_FLASH_PLOT_FILE.fullmatch(path.name))
    # Checkpoints and particles have a header of the same name.
    with path.open("rb") as file:
        return file.readline(100).startswith(_AMREX_SIGNATURES)


def supports_file(file: InputFile) -> bool:
    """Accept every file with a matching name."""
    return True


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the file's single frame."""
    source = file.path.absolute().parent if file.path.name == _AMREX_HEADER else file.path
    if _SUPERSEDED_PLOTFILE.fullmatch(source.name):
        raise AuxiliaryFileError(f"{source}: is a superseded or incomplete plotfile")
    name = source.stem if source.suffix in SUFFIXES else source.name
    return [open_frame(source, name, partial(_decode_frame, source, read_options))]


@contextmanager
def _silence_logger() -> Iterator[None]:
    logger = logging.getLogger("yt")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _read_geometry(source: Path, dataset: Any) -> dict[str, Any]:
    """Return the keys of `Description` that the coordinate system gives."""
    coordinates = dataset.coordinates.axis_order[: dataset.dimensionality]
    if tuple(coordinates) == ("r", "z"):
        return {"geometry": "axisymmetric", "impact_axis": "y"}
    if dataset.geometry != "cartesian":
        raise InputError(
            f"{source}: has the coordinates {', '.join(coordinates)}; only Cartesian and r, z "
            "grids are supported, so export it from ParaView or VisIt as .vtu"
        )
    return {"geometry": "planar"}


def _decode_frame(source: Path, read_options: ReadOptions) -> DecodedFrame:
    yt = import_extra("yt", source)
    settings = read_options.settings
    with _silence_logger():
        dataset = yt.load(source)
        geometry = _read_geometry(source, dataset)
        bounds = np.stack([dataset.domain_left_edge.d, dataset.domain_right_edge.d], 1)
        extended_axes = np.flatnonzero(dataset.domain_dimensions > 1).tolist()
        projection = choose_projection(source, extended_axes, bounds, settings)
        grid_keys = [key for key in dataset.field_list if key[0] in dataset.fluid_types]
        keys = [key for key in grid_keys if settings.is_field_required(key[1])] or grid_keys
        if projection.position is None:
            validate_stored_size(source, [dataset.index.grid_dimensions.prod(1).sum()], len(keys))
            selection = dataset.all_data()
        else:
            selection = dataset.slice(projection.normal, projection.position)
        # yt yields only the cells that no finer cell covers.
        selection.get_data(keys)
        values = np.array([selection[key].d for key in keys], np.float32)
        centers = selection.fcoords.d.T
        widths = selection.fwidth.d.T
        # yt's objects refer to each other, so they outlive this call until a garbage collection.
        selection.clear_data()
    lows = centers - widths / 2
    highs = centers + widths / 2
    corners = [corner[list(projection.axes)] for corner in (lows, highs)]
    weights = None
    if projection.normal is not None and projection.position is None:
        weights = projection.compute_weights(lows[projection.normal], highs[projection.normal])
    fields = tuple(name for _, name in keys)
    roles = find_roles(fields, _NAMES_BY_ROLE, _VELOCITIES, projection)
    particle_types = {kind for kind, _ in dataset.field_list} & set(dataset.particle_types_raw)
    return DecodedFrame(
        fields=fields,
        values=values,
        cells=_CELL_CACHE.get_result(corners, lambda: create_rectangles(*corners)),
        weights=weights,
        time=float(dataset.current_time),
        metadata={
            "description": Description(roles=roles, **geometry),
            "notes": projection.notes + format_omissions("particles", sorted(particle_types)),
        },
    )
