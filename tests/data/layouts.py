"""A run, and functions that write its parts, for the tests of file layouts."""

import h5py
import numpy as np
import pyvista

from tests.synthetic import FIELDS, create_pulse

RUN = create_pulse(frames=6)
X, Y = RUN.cell_centers
ARRAYS = {name: RUN[name] for name in FIELDS}
COORDINATES = {"time": RUN.times, "x": X, "y": Y}


def write_hdf5(path, arrays, attributes=()):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        for key, name, value in attributes:
            file[key].attrs[name] = value


def save_array(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)


def create_image(index, x=slice(0, 11), has_time=True):
    """Return the cells `x` of a frame."""
    image = pyvista.ImageData(spacing=(0.1, 0.2, 1))
    image.extent = (x.start, x.stop, 0, 7, 0, 0)
    image.cell_data.update({name: RUN[name][index, x].ravel("F") for name in FIELDS})
    if has_time:
        image.field_data["TimeValue"] = RUN.times[[index]]
    return image


def write_index(path, entries):
    rows = "".join(f'<DataSet timestep="{t}" part="{p}" file="{f}"/>' for t, p, f in entries)
    path.write_text(f"<VTKFile><Collection>{rows}</Collection></VTKFile>")


def create_partition(index, number):
    """Return one of two partitions, whose layer of ghost cells holds wrong values."""
    partition = create_image(index, [slice(0, 6), slice(4, 11)][number])
    is_ghost = np.zeros((partition.dimensions[0] - 1, 7), np.uint8)
    is_ghost[[-1, 0][number]] = 1
    partition["vtkGhostType"] = is_ghost.ravel("F")
    partition["density"] = np.where(partition["vtkGhostType"], np.nan, partition["density"])
    return partition
