"""Writing a trajectory as HDF5 in The Well's layout."""

from contextlib import suppress
from pathlib import Path

import h5py
import msgspec
import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.files import write_atomically
from mstm_tf.core.trajectory import SPACING_UNIT_KEYS, Trajectory
from mstm_tf.data.gauge_storage import write_gauge_group
from mstm_tf.data.hdf5_files import encode_strings, open_hdf5
from mstm_tf.data.writers.vectors import group_components, replace_slashes

FORMAT_VERSION = 1
SEED_FRAMES_ATTRIBUTE = "mstm_seed_frames"
"""The root attribute that marks a file as a rollout."""
OWNER_ATTRIBUTE = "mstm_owner"

_CONSTANT_FLAGS = {"sample_varying": False, "time_varying": False}
_TIME_FLAGS = {"sample_varying": False, "time_varying": True}
_FIELD_FLAGS = {"sample_varying": True, "time_varying": True, "dim_varying": [True, True]}


def write_trajectory(
    run: Trajectory, target: Path, seed_frame_count: int | None = None, owner: str | None = None
) -> None:
    """Write `run` to the HDF5 file `target`, atomically.

    Args:
        run: The trajectory.
        target: The output file. Its parent directories are created.
        seed_frame_count: For a rollout, the number of leading frames that are not predictions.
        owner: Identifies the command and its inputs, which may later replace the file.

    Raises:
        StorageError: The file cannot be written.
    """
    run = replace_slashes(run)
    description = run.description
    # The temporary file is private, so it needs no lock, which some file systems lack.
    with write_atomically(target) as temp_path, h5py.File(temp_path, "w", locking=False) as file:
        file.attrs.update(run.design)
        file.attrs.update(
            dataset_name="mstm_tf",
            grid_type="cylindrical" if description.geometry == "axisymmetric" else "cartesian",
            n_spatial_dims=2,
            n_trajectories=1,
            simulation_parameters=encode_strings(run.design),
            mstm_format_version=FORMAT_VERSION,
            mstm_description=msgspec.json.encode(description).decode(),
        )
        if seed_frame_count is not None:
            file.attrs[SEED_FRAMES_ATTRIBUTE] = seed_frame_count
        if owner:
            file.attrs[OWNER_ATTRIBUTE] = owner
        _write_dimensions(file, run)
        _write_boundaries(file, run)
        _write_scalars(file, run)
        _write_fields(file, run)
        if run.gauge_histories:
            write_gauge_group(file, run.gauge_histories)


def read_owner(target: Path) -> str | None:
    """Return the owner that the HDF5 file `target` records, if it does."""
    with suppress(OSError, InputError), open_hdf5(target) as file:
        return file.attrs.get(OWNER_ATTRIBUTE)
    return None


def _write_array(
    group: h5py.Group, name: str, values: object, unit: str | None, flags: dict = _CONSTANT_FLAGS
) -> None:
    attributes = group.create_dataset(name, data=values).attrs
    attributes.update(flags)
    if unit is not None:
        attributes["units"] = unit


def _write_dimensions(file: h5py.File, run: Trajectory) -> None:
    units = run.description.units
    group = file.create_group("dimensions")
    group.attrs["spatial_dims"] = encode_strings("xy")
    _write_array(group, "time", run.times, units.get("time"), _TIME_FLAGS)
    for axis, centers in zip("xy", run.cell_centers):
        _write_array(group, axis, centers, units.get("length"))


def _write_boundaries(file: h5py.File, run: Trajectory) -> None:
    boundaries = file.create_group("boundary_conditions")
    for side, condition in run.description.boundaries.items():
        axis, end = side.split("_")
        mask = np.zeros(run.frames.shape[1 + "xy".index(axis)], bool)
        mask[0 if end == "low" else -1] = True
        group = boundaries.create_group(f"{side}_{condition}")
        group.attrs.update(
            bc_type=condition.upper(),
            associated_dims=encode_strings([axis]),
            associated_fields=encode_strings([]),
            **_CONSTANT_FLAGS,
        )
        group["mask"] = mask


def _write_scalars(file: h5py.File, run: Trajectory) -> None:
    group = file.create_group("scalars", track_order=True)
    for name, value in run.parameters.items():
        unit = run.description.units.get(SPACING_UNIT_KEYS.get(name, name))
        _write_array(group, name, value, unit)
    group.attrs["field_names"] = encode_strings(group)


def _write_fields(file: h5py.File, run: Trajectory) -> None:
    """Write each pair `NAME_x`, `NAME_y` as a vector field, and the others as scalar fields."""
    groups = [file.create_group(f"t{order}_fields", track_order=True) for order in range(3)]
    for name, components in group_components(run.fields).items():
        is_vector = len(components) > 1
        values = np.stack([run[field] for field in components], -1) if is_vector else run[name]
        unit = run.description.units.get(components[0])
        _write_array(groups[is_vector], name, values[None], unit, _FIELD_FLAGS)
    for group in groups:
        group.attrs["field_names"] = encode_strings(group)
