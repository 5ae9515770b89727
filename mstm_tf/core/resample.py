"""Conservative resampling of frames onto another uniform grid over the same domain."""

from collections.abc import Callable, Sequence

import numpy as np

from mstm_tf.core.description import Description, Role

MASS_AVERAGED_ROLES: tuple[Role, ...] = ("velocity_x", "velocity_y", "temperature")

type VolumeAverage = Callable[[np.ndarray], np.ndarray]
"""A linear map from arrays on the source cells to their averages over the target cells."""


def compute_overlaps(
    edges: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """Compute the fraction of each cell that lies in the interval [low, high].

    Args:
        edges: The cell edges, shape (cell + 1,).
        low: A scalar, or shape (..., 1) for several intervals.
        high: The same shape as `low`.

    Returns:
        Shape (..., cell).
    """
    return np.diff(np.clip(edges, low, high), axis=-1) / np.diff(edges)


def is_integer_valued(values: np.ndarray) -> bool:
    """Return whether all `values` are integers, as IDs are."""
    return bool((values == values.round()).all())


def average_fields(
    field_arrays: np.ndarray,
    average_by_volume: VolumeAverage,
    fields: Sequence[str],
    description: Description,
) -> np.ndarray:
    """Average fields by volume; velocity and temperature by mass, if there is a density field.

    Label fields take the value with the largest volume.

    Args:
        field_arrays: Shape (field, ...), with the source cells along the last axes.
        average_by_volume: Acts on those axes.
        fields: The name of each channel.
        description: Supplies the roles and the label fields.

    Returns:
        Shape (field, ...), with the target cells along the last axes.
    """
    averages = average_by_volume(field_arrays)
    density_index = description.get_field_index("density", fields)
    if density_index is not None:
        mass = averages[density_index]
        for role in MASS_AVERAGED_ROLES:
            if (index := description.get_field_index(role, fields)) is not None:
                weighted = average_by_volume(field_arrays[index] * field_arrays[density_index])
                np.divide(weighted, mass, out=averages[index], where=mass > 0)
    for index, name in enumerate(fields):
        if name in description.labels:
            averages[index] = _compute_mode(field_arrays[index], average_by_volume)
    return averages


def _compute_mode(labels: np.ndarray, average_by_volume: VolumeAverage) -> np.ndarray:
    modes = np.zeros((), labels.dtype)
    max_volumes = np.zeros((), np.float32)
    for value in np.unique(labels):
        volumes = average_by_volume((labels == value).astype(np.float32))
        modes = np.where(volumes > max_volumes, value, modes)
        max_volumes = np.maximum(volumes, max_volumes)
    return modes


class Resampler:
    """Applies `average_fields` to frames, for a grid whose cell counts need not divide theirs.

    Args:
        source_shape: The cell counts of the input, along x and y.
        target_shape: The cell counts of the output.
        fields: The name of each channel.
        description: Supplies the geometry, the roles and the label fields.
    """

    def __init__(
        self,
        source_shape: Sequence[int],
        target_shape: Sequence[int],
        fields: Sequence[str],
        description: Description,
    ) -> None:
        self._is_identity = tuple(source_shape) == tuple(target_shape)
        self._axis_weights = []
        for axis, source_count, target_count in zip("xy", source_shape, target_shape):
            # Equal steps of r² hold equal volumes.
            is_radial = description.geometry == "axisymmetric" and axis != description.impact_axis
            power = 2 if is_radial else 1
            source_edges = np.linspace(0, 1, source_count + 1) ** power
            if is_radial and description.has_axis_nodes:
                radii = description.compute_radial_edges(source_count)
                source_edges = (radii / radii[-1]) ** power
            target_edges = np.linspace(0, 1, target_count + 1) ** power
            weights = compute_overlaps(
                target_edges, source_edges[:-1, None], source_edges[1:, None]
            )
            self._axis_weights.append(weights.T.astype(np.float32))
        self._fields = fields
        self._description = description

    def average_by_volume(self, field_arrays: np.ndarray) -> np.ndarray:
        """Return the volume averages of `field_arrays`, shape (..., x, y), on the target grid."""
        return self._axis_weights[0] @ field_arrays @ self._axis_weights[1].T

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Return `frames`, shape (..., x, y, field), on the target grid."""
        if self._is_identity:
            return frames
        field_arrays = np.ascontiguousarray(np.moveaxis(frames, -1, 0))
        averages = average_fields(
            field_arrays, self.average_by_volume, self._fields, self._description
        )
        return np.moveaxis(averages, 0, -1)
