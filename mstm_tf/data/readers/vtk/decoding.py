"""Converting VTK's data sets to a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mstm_tf.core.description import Description, Role
from mstm_tf.core.errors import AuxiliaryFileError, InputError
from mstm_tf.core.read_options import ReadOptions, ReadSettings
from mstm_tf.data.extras import import_extra
from mstm_tf.data.meshes.projection import Projection
from mstm_tf.data.readers.base import format_omissions
from mstm_tf.data.readers.mesh_runs import DecodedFrame
from mstm_tf.data.readers.selection import find_roles
from mstm_tf.data.readers.structured import Patch, choose_patch_projection, combine_patches
from mstm_tf.data.readers.vtk.attributes import (
    find_integer_fields,
    read_attributes,
    split_components,
)
from mstm_tf.data.readers.vtk.datasets import is_openfoam_case, merge_repeated_meshes, read_datasets
from mstm_tf.data.readers.vtk.grids import is_rectilinear, read_grid
from mstm_tf.data.readers.vtk.unstructured import reduce_mesh
from mstm_tf.data.writers.vtk_metadata import METADATA_ARRAY, RunMetadata

_TIME_NAMES = ("timevalue", "time")
_OPENFOAM_NAMES: Mapping[Role, Sequence[str]] = {
    "density": ["rho"],
    "pressure": ["p"],
    "temperature": ["T"],
}


def decode_frame(
    paths: Sequence[Path], read_options: ReadOptions, time: float | None = None
) -> DecodedFrame:
    """Read the frame whose parts are in `paths`; at `time`, if the format holds several.

    Raises:
        AuxiliaryFileError: The files hold no fields on a mesh.
        InputError: They are unreadable, or 3D without a plane or an average.
    """
    path = paths[0]
    contents = [read_datasets(source, time) for source in paths]
    datasets = merge_repeated_meshes(path, [d for part, _ in contents for d in part if d.n_cells])
    dimension_count = max((dataset.GetMaxSpatialDimension() for dataset in datasets), default=0)
    blocks = [d for d in datasets if d.GetMaxSpatialDimension() == dimension_count]
    if not dimension_count:
        raise AuxiliaryFileError(f"{path}: holds no mesh")
    field_data = datasets[0].GetFieldData()
    metadata = _read_run_metadata(field_data)
    if all(map(is_rectilinear, blocks)):
        frame = _decode_grids(path, blocks, read_options, metadata)
    else:
        frame = _decode_mesh(path, blocks, read_options.settings)
    stated_time = contents[0][1]
    if time is None:
        stated_time = _find_time(
            path, read_attributes(field_data).arrays, read_options.settings, stated_time
        )
    notes = frame.metadata["notes"] + _list_omissions(blocks)
    if len(blocks) < len(datasets):
        notes += ("left out blocks of a lower dimension, such as boundaries",)
    run_metadata = frame.metadata | {"notes": notes}
    if is_openfoam_case(path):
        roles = find_roles(frame.fields, _OPENFOAM_NAMES, [("U_x", "U_y")], Projection((0, 1)))
        run_metadata["description"] = Description(roles=roles)
    if metadata:
        run_metadata |= {
            "description": metadata.description,
            "design": metadata.design,
            "seed_frame_count": metadata.seed_frame_count,
        }
    return replace(
        frame, time=np.nan if stated_time is None else stated_time, metadata=run_metadata
    )


def _read_run_metadata(field_data: Any) -> RunMetadata | None:
    array = field_data.GetAbstractArray(METADATA_ARRAY)
    return None if array is None else msgspec.json.decode(array.GetValue(0), type=RunMetadata)


def _find_time(
    path: Path, arrays: Mapping[str, np.ndarray], settings: ReadSettings, default: float | None
) -> float | None:
    scalars = {name.lower(): array for name, array in arrays.items()}
    if settings.time and settings.time.lower() not in scalars:
        raise InputError(f"{path}: has no field data {settings.time}, for reading.time")
    names = [settings.time.lower()] if settings.time else _TIME_NAMES
    return next((float(scalars[name].flat[0]) for name in names if name in scalars), default)


def _list_omissions(blocks: Sequence[Any]) -> tuple[str, ...]:
    """Return notes about the arrays that are not numeric, or that some blocks lack."""
    text_names = []
    name_sets = []
    for block in blocks:
        cell_data, point_data = map(read_attributes, (block.GetCellData(), block.GetPointData()))
        text_names += cell_data.other_names + point_data.other_names
        name_sets.append({*cell_data.arrays, *point_data.arrays})
    partial_names = sorted(set.union(*name_sets) - set.intersection(*name_sets))
    return format_omissions("arrays of text", text_names) + format_omissions(
        "arrays that some blocks lack", partial_names
    )


def _select_fields(
    path: Path,
    blocks: Sequence[Mapping[str, np.ndarray]],
    projection: Projection,
    settings: ReadSettings,
) -> tuple[list[list[np.ndarray]], tuple[str, ...], dict[str, Any]]:
    """Return the arrays of the fields that all `blocks` have, their names, and the metadata."""
    field_arrays, truncated_names = zip(*(split_components(block, projection) for block in blocks))
    fields = [name for name in field_arrays[0] if all(name in arrays for arrays in field_arrays)]
    fields = list(filter(settings.is_field_required, fields)) or fields
    if not fields:
        raise AuxiliaryFileError(f"{path}: holds no fields")
    kind = "the components normal to the plane of"
    notes = format_omissions(kind, (name for names in truncated_names for name in names))
    return (
        [[arrays[name] for name in fields] for arrays in field_arrays],
        tuple(fields),
        {"notes": notes, "integer_fields": find_integer_fields(field_arrays[0])},
    )


def _decode_grids(
    path: Path, datasets: Sequence[Any], read_options: ReadOptions, metadata: RunMetadata | None
) -> DecodedFrame:
    blocks = list(map(read_grid, datasets))
    settings = read_options.settings
    if metadata:
        # This package's own 1D runs have a height, and vectors have two components.
        blocks[0].axes[1] = blocks[0].axes[1]._replace(cell_size=datasets[0].GetSpacing()[1])
        projection = Projection((0, 1))
    else:
        projection = choose_patch_projection(path, [block.axes for block in blocks], settings)
    arrays, fields, frame_metadata = _select_fields(
        path, [block.arrays for block in blocks], projection, settings
    )
    patches = [
        Patch(block.axes, np.stack(values, dtype=np.float32, casting="unsafe"), block.is_valid)
        for block, values in zip(blocks, arrays)
    ]
    labels = [*read_options.description.labels, *frame_metadata["integer_fields"]]
    description = msgspec.structs.replace(read_options.description, labels=labels)
    frame = combine_patches(path, patches, fields, projection, description)
    frame_metadata["notes"] += projection.notes
    return replace(frame, metadata=frame_metadata)


def _decode_mesh(path: Path, datasets: Sequence[Any], settings: ReadSettings) -> DecodedFrame:
    pyvista = import_extra("pyvista", path)
    grid = datasets[0]
    if len(datasets) > 1 or not grid.IsA("vtkUnstructuredGrid"):
        grid = pyvista.MultiBlock(list(datasets)).combine()
    cell_data = read_attributes(grid.GetCellData())
    point_data = read_attributes(grid.GetPointData())
    mesh = reduce_mesh(path, grid, cell_data.is_ghost, settings)
    arrays = {name: array[mesh.cell_indices] for name, array in cell_data.arrays.items()}
    for name, array in point_data.arrays.items():
        if name not in arrays:
            arrays[name] = mesh.node_weights @ array
    (values,), fields, metadata = _select_fields(path, [arrays], mesh.projection, settings)
    weights = mesh.weights
    flags = [] if cell_data.is_invalid is None else [cell_data.is_invalid[mesh.cell_indices]]
    if point_data.is_invalid is not None:
        flags.append(mesh.node_weights @ point_data.is_invalid > 0)
    if flags:
        weights = ~np.any(flags, 0) * (1.0 if weights is None else weights)
    if settings.plane or settings.average:
        metadata["notes"] += mesh.projection.notes
    return DecodedFrame(
        fields=fields,
        values=np.stack(values, dtype=np.float32, casting="unsafe"),
        cells=mesh.cells,
        weights=weights,
        metadata=metadata,
    )
