"""Writing a trajectory as one VTKHDF file of temporal image data."""

from pathlib import Path

import h5py
import numpy as np

from mstm_tf.core.files import write_atomically
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.writers.vectors import (
    group_components,
    rename_velocity,
    replace_slashes,
    stack_components,
)
from mstm_tf.data.writers.vtk_metadata import format_text_arrays
from mstm_tf.data.writers.well import OWNER_ATTRIBUTE, read_owner

__all__ = ["read_owner", "write_trajectory"]

_VERSION = (2, 2)


def write_trajectory(
    run: Trajectory, target: Path, seed_frame_count: int | None = None, owner: str | None = None
) -> None:
    """Write `run` to `target`. The arguments are those of `well.write_trajectory`."""
    run = replace_slashes(rename_velocity(run))
    frame_count, x_count, y_count, _ = run.frames.shape
    # VTK reads a file with one step as a static image, which has no time axis.
    is_temporal = frame_count > 1
    with write_atomically(target) as temp_path, h5py.File(temp_path, "w", locking=False) as file:
        if owner:
            file.attrs[OWNER_ATTRIBUTE] = owner
        root = file.create_group("VTKHDF")
        root.attrs.update(
            Version=_VERSION,
            Type=np.bytes_("ImageData"),
            WholeExtent=(0, x_count, 0, y_count, 0, 0),
            Origin=(*run.origin, 0.0),
            Spacing=(*run.spacing, 1.0),
            Direction=np.eye(3).ravel(),
        )
        steps = root.create_group("Steps")
        steps.attrs["NSteps"] = frame_count
        steps["Values"] = np.asarray(run.times, np.float64)
        for name, components in group_components(run.fields).items():
            values = stack_components(run, components)
            root[f"CellData/{name}"] = values if is_temporal else values[0]
            steps[f"CellDataOffsets/{name}"] = np.arange(frame_count)
            if unit := run.description.units.get(components[0]):
                root[f"CellData/{name}"].attrs["units"] = unit
        if not is_temporal:
            root["FieldData/TimeValue"] = steps["Values"][()]
        for name, text in format_text_arrays(run, seed_frame_count).items():
            # VTK takes the bytes as UTF-8, but crashes if HDF5 declares them so.
            root[f"FieldData/{name}"] = np.array([text.encode()], h5py.string_dtype("ascii"))
            # Every step refers to the one value.
            steps[f"FieldDataOffsets/{name}"] = np.zeros(frame_count, int)
            steps[f"FieldDataSizes/{name}"] = np.ones((frame_count, 2), int)
