"""Naming the arrays of an output file, and combining the components of vector fields."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from mstm_tf.core.description import Role
from mstm_tf.core.trajectory import Trajectory

_VELOCITY_ROLES: tuple[Role, ...] = ("velocity_x", "velocity_y")


def group_components(fields: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Return the fields of each array: `NAME_x` and `NAME_y` for a vector, and one otherwise."""
    arrays: dict[str, tuple[str, ...]] = {}
    for name in fields:
        stem = name[:-2]
        components = (f"{stem}_x", f"{stem}_y")
        is_vector = name in components and set(components) <= set(fields) and stem not in fields
        arrays |= {stem: components} if is_vector else {name: (name,)}
    return arrays


def stack_components(run: Trajectory, components: tuple[str, ...]) -> np.ndarray:
    """Return an array of `group_components` as VTK stores it: shape (time, y, x[, 3])."""
    arrays = [run[name].transpose(0, 2, 1) for name in components]
    return arrays[0] if len(arrays) == 1 else np.stack([*arrays, np.zeros_like(arrays[0])], -1)


def rename_velocity(run: Trajectory) -> Trajectory:
    """Rename velocity components such as `Vx` and `Vy`, so that they form a vector."""
    description = run.description
    names = {description.get_field_name(role): role for role in _VELOCITY_ROLES}
    is_vector = tuple(names) in group_components(run.fields).values()
    if is_vector or not names.keys() <= set(run.fields) or set(_VELOCITY_ROLES) & set(run.fields):
        return run
    return _rename_fields(run, names)


def replace_slashes(run: Trajectory) -> Trajectory:
    """Replace each slash in a field's name, which would start an HDF5 group, with `_`."""
    names = {name: name.replace("/", "_") for name in run.fields if "/" in name}
    return _rename_fields(run, names) if names else run


def _rename_fields(run: Trajectory, names: Mapping[str, str]) -> Trajectory:
    description = run.description
    description = msgspec.structs.replace(
        description,
        roles={
            role: names.get(name, name)
            for role, name in description.roles.items()
            if names.get(name) != role
        },
        labels=[names.get(name, name) for name in description.labels],
        units={names.get(name, name): unit for name, unit in description.units.items()},
    )
    fields = tuple(names.get(name, name) for name in run.fields)
    return replace(run, fields=fields, description=description)
