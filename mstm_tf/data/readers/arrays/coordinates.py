"""Finding the times and the coordinates that go with plain arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mstm_tf.core.errors import InputError, MissingOptionError
from mstm_tf.core.read_options import ReadSettings
from mstm_tf.data.hdf5_files import read_array
from mstm_tf.data.meshes.polygons import GeometryCache, Polygons, create_quadrilaterals
from mstm_tf.data.meshes.projection import AXIS_NAMES
from mstm_tf.data.meshes.rectilinear import GridAxis, interpolate_edges
from mstm_tf.data.readers.arrays.containers import ArrayContainer
from mstm_tf.data.readers.arrays.fields import FieldLayout
from mstm_tf.data.readers.arrays.groups import Member
from mstm_tf.data.readers.arrays.names import get_base_name, get_coordinate_letter, is_time_name
from mstm_tf.data.readers.mesh_runs import get_block_cells

_COORDINATE_AXES = f"nt{AXIS_NAMES}"
_QUADRILATERAL_CACHE = GeometryCache[Polygons]()


class _Candidate(NamedTuple):
    """An array that is not a field. `key` is None for one from an attribute or a side file."""

    name: str
    array: Any
    key: str | None = None


@dataclass(frozen=True)
class Coordinates:
    """The coordinates of the cell centers or of the nodes.

    Attributes:
        arrays: For each spatial axis, shape (run, time, x, y, z), with length 1 along the axes on
            which it does not depend.
        cell_counts: The number of cells along each spatial axis.
    """

    arrays: list[np.ndarray]
    cell_counts: list[int]

    @property
    def mesh_count(self) -> int:
        """The number of frames if the mesh moves, and 1 otherwise."""
        return max(array.shape[1] for array in self.arrays)

    @property
    def is_rectilinear(self) -> bool:
        """Whether each coordinate varies only along its own axis, and between runs."""
        return all(a[0].size == a.shape[2 + index] for index, a in enumerate(self.arrays))

    def get_rectilinear_axes(self, run_index: int) -> list[GridAxis] | None:
        """Return the axes of a run; None unless `is_rectilinear`."""
        if not self.is_rectilinear:
            return None
        values = (array[run_index % len(array)].ravel() for array in self.arrays)
        return list(map(_create_axis, values, self.cell_counts))

    def create_cells(self, run_index: int, frame_index: int) -> Polygons:
        """Return the 1D or 2D mesh of a frame."""
        arrays = [a[run_index % len(a), frame_index % a.shape[1], ..., 0] for a in self.arrays]
        for axis, count in enumerate(self.cell_counts):
            arrays = [interpolate_edges(a, axis) if a.shape[axis] == count else a for a in arrays]
        if self.cell_counts[1] == 1:
            return get_block_cells([[arrays[0][:, 0]]])
        nodes = np.array(np.broadcast_arrays(*arrays))
        return _QUADRILATERAL_CACHE.get_result([nodes], partial(create_quadrilaterals, nodes))


def _create_axis(values: np.ndarray, cell_count: int) -> GridAxis:
    return (GridAxis.from_edges if len(values) > cell_count else GridAxis.from_centers)(values)


class CoordinateLookup:
    """Searches the arrays and attributes of one member, and the side files, innermost first.

    Attributes:
        unused_keys: The member's arrays that are neither fields nor, so far, coordinates.
        keys_by_quantity: The keys of the arrays that have given `length` and `time`.
    """

    def __init__(
        self,
        path: Path,
        container: ArrayContainer,
        member: Member,
        layout: FieldLayout,
        side_arrays: Mapping[str, np.ndarray],
        settings: ReadSettings,
    ) -> None:
        self._path = path
        self._container = container
        self._member = member
        self._layout = layout
        self._side_arrays = side_arrays
        self._settings = settings
        keys = [*member.other_keys, *member.field_names]
        self.unused_keys = [key for key in keys if key not in layout.axes_by_key]
        self.keys_by_quantity: dict[str, str] = {}

    def read_times(self) -> np.ndarray | None:
        """Return shape ([run,] time), or None if no time is stated.

        Raises:
            InputError: `reading.time` is missing, or an array of times has another length.
        """
        name = self._settings.time
        sizes = self._layout.sizes
        member = self._member
        frame_count = sizes.get("t", member.frame_count)
        # T may be a temperature, so any other name has priority.
        for candidate in sorted(self._list_candidates(), key=lambda c: c.name == "T"):
            if not (candidate.name == name if name else is_time_name(candidate.name)):
                continue
            is_side_file = candidate.array is self._side_arrays.get(candidate.name)
            if is_side_file and "t" not in sizes:
                continue
            times = np.atleast_1d(np.squeeze(read_array(candidate.array)))
            if "t" not in sizes and times.size == 1:
                return self._use_candidate(candidate, "time", times)
            if times.shape in ((frame_count,), (sizes.get("n"), frame_count)):
                frame_times = times if "t" in sizes else times[member.frame_index]
                return self._use_candidate(candidate, "time", frame_times)
            if name or (candidate.name in ("t", "time", "times") and times.size > 1):
                raise InputError(
                    f"{self._path}: has {times.shape[-1]} times, but --axes gives "
                    f"{frame_count} frames"
                )
        if name:
            raise InputError(f"{self._path}: has no array or attribute {name}, for reading.time")
        return None

    def read_coordinates(self) -> Coordinates:
        """Return the stated coordinates; cells have the size `dx` and so on, or 1, without them.

        Raises:
            InputError: Their shapes do not fit the fields, or their axes are ambiguous.
        """
        sizes = self._layout.sizes
        axes = AXIS_NAMES[: 2 + ("z" in sizes)]
        counts = [sizes.get(axis, 1) for axis in axes]
        candidates = self._list_candidates()
        arrays = []
        for axis, count in zip(axes, counts):
            array = self._find_coordinate(axis, candidates) if axis in sizes else None
            if array is None:
                steps = [
                    c for c in candidates if c.name == f"d{axis}" and set(c.array.shape) <= {1}
                ]
                size = (
                    self._use_candidate(steps[0], "length", read_array(steps[0].array).item())
                    if steps
                    else 1
                )
                array = _expand_axes((np.arange(count) + 0.5) * size, axis)
            arrays.append(array)
        coordinates = Coordinates(arrays, counts)
        if "z" in sizes and not coordinates.is_rectilinear:
            raise InputError(f"{self._path}: has a curvilinear 3D grid; export it as .vts")
        return coordinates

    def _list_candidates(self) -> list[_Candidate]:
        arrays = [
            _Candidate(get_base_name(key), self._container.get_array(key), key)
            for key in self.unused_keys
        ]
        side_arrays = [_Candidate(*item) for item in self._side_arrays.items()]
        return [*arrays, *self._list_attributes(), *side_arrays]

    def _list_attributes(self) -> Iterator[_Candidate]:
        for scope in self._member.scopes:
            attributes = self._container.get_attributes(scope)
            for name in attributes:
                if name in (self._settings.time, "dx", "dy", "dz") or is_time_name(name):
                    value = np.asarray(attributes[name])
                    if value.dtype.kind in "fiu":
                        yield _Candidate(name, value)

    def _use_candidate[T](self, candidate: _Candidate, quantity: str, value: T) -> T:
        if candidate.key in self.unused_keys:
            self.unused_keys.remove(candidate.key)
            self.keys_by_quantity[quantity] = candidate.key
        return value

    def _find_coordinate(self, axis: str, candidates: list[_Candidate]) -> np.ndarray | None:
        """Return the array for `axis`, in the form of `Coordinates.arrays`."""
        sizes = self._layout.sizes
        given_names = dict(zip(AXIS_NAMES, self._settings.coordinates))
        dimension_names = {letter: name for name, letter in self._layout.dimensions.items()}
        name = given_names.get(axis) or dimension_names.get(axis)
        named = [c for c in candidates if c.name == name]
        if not named and axis in given_names:
            raise InputError(f"{self._path}: has no array {name}, for reading.coordinates")
        letters = [(c, get_coordinate_letter(c.name)) for c in candidates if c.array.shape]
        named = named or [c for c, letter in letters if letter == axis]
        # An r, or a z of 2D data, belongs to the axis that has its length.
        others = [c for c, letter in letters if letter and letter not in sizes]
        matches = [(c, a) for c in named or others if (a := self._read_along(c, axis)) is not None]
        if not named and len({get_coordinate_letter(c.name) for c, _ in matches}) > 1:
            names = ", ".join(f'"{c.name}"' for c, _ in matches)
            raise MissingOptionError(
                f"{self._path}: several arrays could be {axis}; add --describe with "
                f"`reading.coordinates = [{names}]`, in the order x, y"
            )
        if not matches:
            if any(c.name.lower() == axis or c.name == name for c in named):
                raise InputError(
                    f"{self._path}: {named[0].name} has shape {named[0].array.shape} and does not "
                    f"run along the {sizes[axis]} cells that --axes gives for {axis}"
                )
            return None
        matches.sort(key=lambda match: match[1].size)
        # Centers do not determine the edges of a stretched grid.
        is_uniform = GridAxis.from_centers(matches[0][1].ravel()).is_uniform
        candidate, array = matches[0 if is_uniform else -1]
        return self._use_candidate(candidate, "length", array)

    def _read_along(self, candidate: _Candidate, axis: str) -> np.ndarray | None:
        """Return the array in the form of `Coordinates.arrays`, if it varies along `axis`."""
        sizes = self._layout.sizes
        shape = candidate.array.shape
        for leading_axes in ("", "t", "n", "nt"):
            for spatial_axes in (axis, AXIS_NAMES):
                letters = "".join(a for a in sizes if a in leading_axes + spatial_axes)
                excess = [size - sizes[a] for a, size in zip(letters, shape)]
                if len(letters) == len(shape) and all(
                    extra in (0, a in AXIS_NAMES) for a, extra in zip(letters, excess)
                ):
                    array = _expand_axes(read_array(candidate.array), letters)
                    is_constant = array.shape[_COORDINATE_AXES.index(axis)] == 1
                    return None if is_constant and sizes[axis] > 1 else array
        return None


def _expand_axes(array: np.ndarray, letters: str) -> np.ndarray:
    """Convert an array with the axes `letters` to the form of `Coordinates.arrays`."""
    positions = [_COORDINATE_AXES.index(letter) for letter in letters]
    padded = array.reshape(array.shape + (1,) * (len(_COORDINATE_AXES) - array.ndim))
    expanded = np.moveaxis(padded, range(array.ndim), positions)
    for axis in positions:
        first = expanded.take([0], axis)
        if (expanded == first).all():
            expanded = first
    return expanded
