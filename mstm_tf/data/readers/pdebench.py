"""PDEBench's compressible flow files: one ([run,] time, x[, y[, z]]) array for each field."""

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.trajectory import SPACING_UNIT_KEYS
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES, read_array
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.projection import AXIS_NAMES
from mstm_tf.data.meshes.rectilinear import GridAxis
from mstm_tf.data.readers.base import InputFile, LazyTrajectory, format_omissions, format_run_name
from mstm_tf.data.readers.frames import create_hdf5_reader
from mstm_tf.data.readers.selection import find_roles
from mstm_tf.data.readers.structured import create_structured_run, project_grid

SUFFIXES = HDF5_SUFFIXES
FIELDS = ("density", "pressure", "Vx", "Vy", "Vz")


def supports_file(file: InputFile) -> bool:
    """Return whether `file` has PDEBench's coordinates and one of its fields."""
    has_coordinates = "t-coordinate" in file.hdf5 and "x-coordinate" in file.hdf5
    return has_coordinates and any(name in file.hdf5 for name in FIELDS)


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the file's runs. Its numeric root attributes are their design."""
    hdf5 = file.hdf5
    shape = next(hdf5[name].shape for name in FIELDS if name in hdf5)
    # A 2D file may have a z coordinate of one entry.
    coordinates = [hdf5.get(f"{axis}-coordinate") for axis in AXIS_NAMES]
    coordinates = [array for array in coordinates if array is not None and array.size > 1]
    dimension_count = min(len(coordinates), len(shape) - 1)
    axes = ("nt" + AXIS_NAMES[:dimension_count])[-len(shape) :]
    sizes = dict(zip(axes, shape))
    run_count = sizes.get("n", 1)
    grid_shape = shape[-dimension_count:]
    fields = FIELDS[: 2 + dimension_count]
    validate_stored_size(file.path, grid_shape, len(fields), sizes["t"], run_count)
    grid_axes = [GridAxis.from_centers(read_array(a)) for a in coordinates[:dimension_count]]
    grid = project_grid(file.path, grid_axes, read_options.settings)
    # The time coordinate has one more entry than there are frames.
    times = read_array(hdf5["t-coordinate"])[: sizes["t"]]
    design = {
        name: float(value.item())
        for name, attribute in hdf5.attrs.items()
        if (value := np.asarray(attribute)).size == 1
        and value.dtype.kind in "fiu"
        and name not in SPACING_UNIT_KEYS
    }
    other_keys = [key for key in hdf5 if key not in fields and not key.endswith("-coordinate")]
    stored_shape = [len(axis.centers) for axis in grid_axes]
    return [
        create_structured_run(
            grid,
            create_hdf5_reader(file, dict.fromkeys(fields, axes), stored_shape, len(times), index),
            read_options,
            name=format_run_name(file.path, index, run_count),
            source=file.path,
            fields=fields,
            times=times,
            design=design,
            description=Description(roles=find_roles(fields, {}, [FIELDS[2:]], grid.projection)),
            notes=format_omissions("arrays", other_keys),
        )
        for index in range(run_count)
    ]
