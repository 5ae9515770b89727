"""Rectilinear grids of one to three dimensions, whose coordinates may be uneven or decreasing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.resample import average_fields
from mstm_tf.data.meshes.projection import Projection

_SPACING_TOLERANCE = 0.01


class GridAxis(NamedTuple):
    """The increasing coordinates along one axis.

    Attributes:
        centers: Where the values lie, shape (cell,).
        edges: Shape (cell + 1,). They are equal if a single center gives no cell size.
        is_reversed: Whether the file stores the cells in decreasing order.
        cell_size: The exact size of equal cells, if the file states it.
    """

    centers: np.ndarray
    edges: np.ndarray
    is_reversed: bool = False
    cell_size: float | None = None

    @classmethod
    def from_edges(cls, edges: np.ndarray) -> Self:
        """Return the axis whose values lie halfway between `edges`, in stored order."""
        is_reversed = bool(edges[-1] < edges[0])
        edges = edges[::-1] if is_reversed else edges
        return cls((edges[1:] + edges[:-1]) / 2, edges.astype(np.float64), is_reversed)

    @classmethod
    def from_centers(cls, centers: np.ndarray) -> Self:
        """Return the axis whose edges lie halfway between `centers`, in stored order."""
        is_reversed = bool(centers[-1] < centers[0])
        centers = centers[::-1] if is_reversed else centers
        return cls(centers, interpolate_edges(centers), is_reversed)

    @classmethod
    def from_bounds(cls, count: int, low: float, high: float) -> Self:
        """Return the axis of `count` equal cells."""
        axis = cls.from_edges(np.linspace(low, high, count + 1))
        return axis._replace(cell_size=abs(float((high - low) / count)))

    @property
    def is_uniform(self) -> bool:
        """Whether the centers and the edges increase in equal steps."""
        if len(self.centers) < 2:
            return True
        steps = np.concatenate([np.diff(self.centers), np.diff(self.edges)])
        step = float(self.centers[-1] - self.centers[0]) / (len(self.centers) - 1)
        return step > 0 and bool(np.abs(steps - step).max() <= _SPACING_TOLERANCE * step)


def interpolate_edges(centers: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return the points halfway between `centers` along `axis`, extrapolated at both ends."""
    rows = np.moveaxis(np.asarray(centers, np.float64), axis, 0)
    before = 2 * rows[:1] - rows[1:2] if len(rows) > 1 else rows
    after = 2 * rows[-1:] - rows[-2:-1] if len(rows) > 1 else rows
    padded = np.concatenate([before, rows, after])
    return np.moveaxis((padded[1:] + padded[:-1]) / 2, 0, axis)


@dataclass(frozen=True)
class ProjectedGrid:
    """A stored rectilinear grid, and its reduction to one or two increasing axes.

    Attributes:
        source: Starts each error message.
        stored_axes: Up to three.

    Raises:
        InputError: The coordinates are not monotonic.
    """

    source: object
    stored_axes: Sequence[GridAxis]
    projection: Projection

    def __post_init__(self) -> None:
        if not all((np.diff(axis.centers) > 0).all() for axis in self.stored_axes):
            raise InputError(f"{self.source}: the coordinates neither increase nor decrease")

    @property
    def axes(self) -> list[GridAxis]:
        """The axes of the result."""
        return [self.stored_axes[index] for index in self.projection.axes]

    @cached_property
    def _layer_weights(self) -> np.ndarray:
        """The weight of each layer of cells along the normal, in stored order."""
        assert self.projection.normal is not None
        axis = self.stored_axes[self.projection.normal]
        weights = self.projection.compute_weights(axis.edges[:-1], axis.edges[1:])
        return weights[::-1] if axis.is_reversed else weights

    @cached_property
    def region(self) -> tuple[slice, ...]:
        """The cells along each stored axis that `project_fields` takes. It may be empty."""
        region = [slice(None)] * len(self.stored_axes)
        if self.projection.normal is not None:
            layers = np.flatnonzero(self._layer_weights)
            region[self.projection.normal] = slice(
                *(layers[[0, -1]] + [0, 1] if len(layers) else [0])
            )
        return tuple(region)

    def project_fields(
        self,
        field_arrays: np.ndarray,
        is_valid: np.ndarray | None,
        fields: Sequence[str],
        description: Description,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Reduce the cells of `region` to those of `axes`.

        Args:
            field_arrays: Shape (field, *stored axes).
            is_valid: Shape (*stored axes); None if all cells are.
            fields: The name of each channel.
            description: Supplies the roles and the label fields for an average.

        Returns:
            The fields, shape (field, x, y), and the valid fraction of the domain's depth, shape
            (x, y). The fraction is None if `is_valid` is, unless this is an average.
        """
        weights = is_valid
        normal = self.projection.normal
        if normal is not None and self.projection.position is None:
            layers = np.expand_dims(self._layer_weights, self.projection.axes)
            volumes = np.broadcast_to(layers, field_arrays.shape[1:])
            if is_valid is not None:
                volumes = volumes * is_valid
                field_arrays = np.where(is_valid, field_arrays, 0)
            weights = volumes.sum(normal, keepdims=True)
            fractions = volumes / np.where(weights > 0, weights, 1)
            subscripts = "...xyz,xyz->..." + "xyz".replace("xyz"[normal], "")

            def average_by_volume(arrays: np.ndarray) -> np.ndarray:
                return np.expand_dims(np.einsum(subscripts, arrays, fractions), normal - 3)

            field_arrays = average_fields(field_arrays, average_by_volume, fields, description)
        if weights is not None:
            weights = self._orient_cells(weights[None])[0]
        return self._orient_cells(field_arrays), weights

    def _orient_cells(self, arrays: np.ndarray) -> np.ndarray:
        reversed_axes = [1 + i for i, axis in enumerate(self.stored_axes) if axis.is_reversed]
        oriented = np.flip(arrays, tuple(reversed_axes)).astype(np.float32, copy=False)
        return oriented.reshape(len(arrays), len(self.axes[0].centers), -1)
