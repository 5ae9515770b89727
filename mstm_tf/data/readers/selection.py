"""Selecting the fields of a run, and naming their roles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mstm_tf.core.description import Role
from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadSettings
from mstm_tf.core.trajectory import COVERAGE_FIELD, select_fields
from mstm_tf.data.meshes.projection import Projection
from mstm_tf.data.readers.base import LazyTrajectory


def find_roles(
    fields: Sequence[str],
    names_by_role: Mapping[Role, Sequence[str]],
    velocities: Sequence[Sequence[str]],
    projection: Projection,
) -> dict[Role, str]:
    """Return the roles of the `fields` that a hydrocode names by convention.

    Args:
        names_by_role: The code's names for each scalar.
        velocities: Its names for the velocity, each with a component for each stored axis.
        projection: Selects the components.
    """
    velocity_roles: tuple[Role, ...] = ("velocity_x", "velocity_y")
    candidates = dict(names_by_role) | {
        role: [components[axis] for components in velocities]
        for role, axis in zip(velocity_roles, projection.axes)
    }
    return {
        role: name
        for role, names in candidates.items()
        for name in reversed(names)
        if name in fields and name != role
    }


def keep_selected_fields(run: LazyTrajectory, settings: ReadSettings) -> LazyTrajectory:
    """Return `run`, on a uniform grid, with only `reading.fields` and the coverage.

    Raises:
        InputError: It lacks one of `reading.fields`.
    """
    if not settings.fields:
        return run
    if missing_names := ", ".join(name for name in settings.fields if name not in run.fields):
        raise InputError(f"{run.source}: has no field {missing_names}, which reading.fields names")
    coverage = [name for name in run.fields if name == COVERAGE_FIELD]
    fields = tuple(dict.fromkeys([*settings.fields, *coverage]))
    return replace(
        run,
        fields=fields,
        read_frames=lambda *span: select_fields(run.read_frames(*span), run.fields, fields),
    ).with_notes("left out the fields that reading.fields does not name")
