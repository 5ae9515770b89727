"""The arrays of a VTK data set: its fields, and the flags of its ghost and invalid cells."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mstm_tf.data.meshes.projection import Projection

_BOOKKEEPING_PREFIXES = ("vtk", "avt")
_BOOKKEEPING_NAMES = (
    "ObjectId",
    "GlobalElementId",
    "PedigreeElementId",
    "GlobalNodeId",
    "PedigreeNodeId",
)
_MAX_ID_RANGE = 64
"""An integer array with a wider range holds counts or indices, not IDs of materials."""
_DUPLICATE_FLAG = 1
_INVALID_CELL_FLAGS = 8 | 32
"""The bits of `vtkGhostType` for a refined and for a hidden cell."""
_HIDDEN_POINT_FLAG = 2


class Attributes(NamedTuple):
    """The arrays on either the cells or the points of a data set.

    Attributes:
        arrays: The numeric fields by name, shape (item, component).
        is_ghost: Whether each item repeats one of another partition; None if none does.
        is_invalid: Whether each item holds no data; None if all do.
        other_names: The names of the arrays that are not numeric.
    """

    arrays: dict[str, np.ndarray]
    is_ghost: np.ndarray | None
    is_invalid: np.ndarray | None
    other_names: list[str]


def read_attributes(data: Any) -> Attributes:
    """Return the contents of a `vtkCellData`, `vtkPointData` or `vtkFieldData`, without copying."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    arrays = {}
    other_names = []
    for array in map(data.GetAbstractArray, range(data.GetNumberOfArrays())):
        if array.IsNumeric() and array.GetNumberOfTuples():
            arrays[array.GetName() or "values"] = vtk_to_numpy(array).reshape(
                array.GetNumberOfTuples(), -1
            )
        else:
            other_names.append(array.GetName())
    flags = {
        name: array[:, 0]
        for name, array in arrays.items()
        if name.startswith(_BOOKKEEPING_PREFIXES)
    }
    ghost_type = np.asarray(flags.get("vtkGhostType", 0), np.uint8)
    invalid_flags = _HIDDEN_POINT_FLAG if data.IsA("vtkPointData") else _INVALID_CELL_FLAGS
    ghost_levels = flags.get("avtGhostZones", flags.get("vtkGhostLevels", 0))
    is_ghost = (ghost_type & _DUPLICATE_FLAG > 0) | (ghost_levels > 0)
    is_invalid = (ghost_type & invalid_flags > 0) | (flags.get("vtkValidPointMask", 1) == 0)
    return Attributes(
        {k: v for k, v in arrays.items() if k not in flags and k not in _BOOKKEEPING_NAMES},
        is_ghost if is_ghost.any() else None,
        is_invalid if is_invalid.any() else None,
        other_names,
    )


def split_components(
    arrays: Mapping[str, np.ndarray], projection: Projection
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Split `arrays`, shape (..., component), into fields.

    Returns:
        The array of each field, and the names of the vectors whose nonzero component normal to the
        plane is left out.
    """
    field_arrays: dict[str, np.ndarray] = {}
    truncated_names = []
    for name, array in arrays.items():
        components = projection.name_components(name, array.shape[-1])
        field_arrays |= {field: array[..., index] for field, index in components.items()}
        omitted = set(range(array.shape[-1])) - set(components.values())
        if any(array[..., index].any() for index in omitted):
            truncated_names.append(name)
    return field_arrays, truncated_names


def find_integer_fields(arrays: Mapping[str, np.ndarray]) -> frozenset[str]:
    """Return the names of the `arrays` that are stored as a few distinct integers."""
    return frozenset(
        name
        for name, array in arrays.items()
        if array.dtype.kind in "iub" and int(array.max()) - int(array.min()) < _MAX_ID_RANGE
    )
