"""The Well's layout, which `simulate` and `rollout` also write."""

from itertools import product

import h5py
import msgspec
import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.trajectory import SPACING_UNIT_KEYS
from mstm_tf.data.gauge_storage import read_gauge_group
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES, decode_string, read_array
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.projection import AXIS_NAMES
from mstm_tf.data.meshes.rectilinear import GridAxis, ProjectedGrid
from mstm_tf.data.readers.base import InputFile, LazyTrajectory, format_omissions, format_run_name
from mstm_tf.data.readers.frames import create_hdf5_reader
from mstm_tf.data.readers.structured import create_structured_run, project_grid
from mstm_tf.data.writers.well import FORMAT_VERSION, SEED_FRAMES_ATTRIBUTE

SUFFIXES = HDF5_SUFFIXES


def supports_file(file: InputFile) -> bool:
    """Return whether `file` has The Well's groups."""
    return "t0_fields" in file.hdf5 and "dimensions" in file.hdf5


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the file's runs, with their design parameters, description and gauge histories."""
    path = file.path
    hdf5 = file.hdf5
    version = hdf5.attrs.get("mstm_format_version", 0)
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} needs a newer mstm-tf")
    dimensions = hdf5["dimensions"]
    default_axes = [name for name in dimensions if name != "time"]
    axes = list(map(decode_string, dimensions.attrs.get("spatial_dims", default_axes)))
    axes_by_key = _find_arrays(file, AXIS_NAMES[: len(axes)])
    run_counts = [len(hdf5[key]) for key, letters in axes_by_key.items() if letters.startswith("n")]
    run_count = max(run_counts, default=1)
    frame_count, *cell_counts = (dimensions[name].shape[-1] for name in ["time", *axes])
    channel_count = sum(len(axes) ** _get_tensor_order(key) for key in axes_by_key)
    validate_stored_size(path, cell_counts, channel_count, frame_count, run_count)
    all_times, *coordinates = (read_array(dimensions[name]) for name in ["time", *axes])

    def create_grid(run_index: int) -> ProjectedGrid:
        centers = (_select_run(values, run_index, rank=1) for values in coordinates)
        return project_grid(path, list(map(GridAxis.from_centers, centers)), read_options.settings)

    projection = create_grid(0).projection
    axis_names = list(map(projection.rename_axis, range(len(axes))))
    field_arrays = _name_fields(file, list(axes_by_key), axis_names)
    # The cell size and the frame spacing are taken from the coordinates.
    scalar_names = [n for n in _list_members(hdf5, "scalars") if n not in SPACING_UNIT_KEYS]
    history_names = [n for n in scalar_names if hdf5["scalars"][n].attrs.get("time_varying")]
    scalars = {name: hdf5["scalars"][name] for name in scalar_names if name not in history_names}
    arrays = {"length": dimensions[axes[0]], "time": dimensions["time"]} | field_arrays | scalars
    units = {
        name: decode_string(array.attrs["units"])
        for name, array in arrays.items()
        if "units" in array.attrs
    }
    description = _read_description(hdf5, [axes[index] for index in projection.axes])
    description = description.apply_overrides(Description(units=units))
    scalar_values = {name: read_array(scalar) for name, scalar in scalars.items()}
    # One coordinate does not give a cell size, so 1D runs need the scalar.
    dy = hdf5.get("scalars/dy") if cell_counts[1:] == [1] else None
    gauge_histories = read_gauge_group(hdf5, path) if run_count == 1 else None
    return [
        create_structured_run(
            create_grid(index),
            create_hdf5_reader(file, axes_by_key, cell_counts, frame_count, index),
            read_options,
            float(_select_run(dy[()], index, rank=0)) if dy else None,
            name=format_run_name(path, index, run_count),
            source=path,
            fields=tuple(field_arrays),
            times=_select_run(all_times, index, rank=1),
            design={k: float(_select_run(v, index, rank=0)) for k, v in scalar_values.items()},
            description=description,
            gauge_histories=gauge_histories,
            seed_frame_count=hdf5.attrs.get(SEED_FRAMES_ATTRIBUTE),
            notes=format_omissions("scalars that vary in time", history_names),
        )
        for index in range(run_count)
    ]


def _find_arrays(file: InputFile, spatial_axes: str) -> dict[str, str]:
    """Return the axes of each field's array by its key."""
    axes_by_key = {}
    for tensor_order in range(3):
        for name in _list_members(file.hdf5, f"t{tensor_order}_fields"):
            key = f"t{tensor_order}_fields/{name}"
            if key not in file.hdf5:
                raise InputError(f"{file.path}: the field {name} is missing")
            axes_by_key[key] = _infer_axes(file.hdf5[key], spatial_axes, tensor_order)
    if not axes_by_key:
        raise InputError(f"{file.path}: holds no fields")
    return axes_by_key


def _get_tensor_order(key: str) -> int:
    return int(key[1])


def _name_fields(
    file: InputFile, keys: list[str], axis_names: list[str]
) -> dict[str, h5py.Dataset]:
    """Return the array of each component of each of `keys`, by field name."""
    field_arrays = {}
    for key in keys:
        name = key.partition("/")[2]
        for component in product(axis_names, repeat=_get_tensor_order(key)):
            field = f"{name}_{''.join(component)}" if component else name
            if field in field_arrays:
                raise InputError(f"{file.path}: two fields are named {field}")
            field_arrays[field] = file.hdf5[key]
    return field_arrays


def _list_members(hdf5: h5py.File, group: str) -> list[str]:
    if group not in hdf5:
        return []
    return list(map(decode_string, hdf5[group].attrs.get("field_names", list(hdf5[group]))))


def _select_run(values: np.ndarray, run_index: int, rank: int) -> np.ndarray:
    """Return one run's slice of an array that has `rank` axes, after an optional run axis."""
    values = np.asarray(values, np.float64)
    while values.ndim > rank:
        values = values[run_index if len(values) > 1 else 0]
    return values


def _infer_axes(array: h5py.Dataset, spatial_axes: str, tensor_order: int) -> str:
    """Return the axes of a field. One that it does not vary along is absent, or has length one."""
    attributes = array.attrs
    varying_flags = [
        attributes.get("sample_varying", True),
        attributes.get("time_varying", True),
        *np.broadcast_to(attributes.get("dim_varying", True), len(spatial_axes)),
    ]
    singleton_count = array.ndim - tensor_order - sum(map(bool, varying_flags))
    axes = ""
    for letter, is_varying in zip(f"nt{spatial_axes}", varying_flags):
        if is_varying:
            axes += letter
        elif singleton_count > 0 and array.shape[len(axes)] == 1:
            axes += "1"
            singleton_count -= 1
    return axes + "cd"[:tensor_order]


def _read_description(hdf5: h5py.File, axes: list[str]) -> Description:
    if "mstm_description" in hdf5.attrs:
        return msgspec.json.decode(hdf5.attrs["mstm_description"], type=Description)
    boundaries = {}
    for group in hdf5.get("boundary_conditions", {}).values():
        condition = decode_string(group.attrs["bc_type"]).lower()
        group_axes = list(map(decode_string, np.atleast_1d(group.attrs["associated_dims"])))
        is_supported = condition in ("wall", "open", "periodic")
        if is_supported and len(group_axes) == 1 and group_axes[0] in axes:
            mask = np.ravel(group["mask"])
            for end, is_marked in (("low", mask[0]), ("high", mask[-1])):
                if is_marked:
                    boundaries[f"{'xy'[axes.index(group_axes[0])]}_{end}"] = condition
    is_planar = decode_string(hdf5.attrs.get("grid_type", "")) == "cartesian"
    return msgspec.convert(
        {"boundaries": boundaries, "geometry": "planar" if is_planar else None}, Description
    )
