"""Deciding which arrays of a file are fields, and what their axes and names are."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from pathlib import Path

from mstm_tf.core.errors import AuxiliaryFileError, InputError, MissingOptionError
from mstm_tf.core.read_options import ReadOptions, ReadSettings
from mstm_tf.data.meshes.projection import AXIS_NAMES, Projection, is_component_name
from mstm_tf.data.readers.arrays.axes import create_axes_error
from mstm_tf.data.readers.arrays.containers import ArrayContainer
from mstm_tf.data.readers.arrays.groups import Member
from mstm_tf.data.readers.arrays.names import get_base_name, get_coordinate_letter, is_time_name
from mstm_tf.data.readers.base import get_channel_names
from mstm_tf.data.readers.file_names import remove_word
from mstm_tf.data.readers.frames import validate_shape

_VECTOR_LENGTHS = (2, 3)


@dataclass(frozen=True)
class FieldLayout:
    """The arrays that make up the frames of one member.

    Attributes:
        axes: The letters of `--axes`.
        sizes: The length of each of them, except the channel axis.
        axes_by_key: The axes of each array, in field order; `d` is the component of a vector.
        names: The name of each array by key; empty if `--names` must name its channels.
        channel_counts: The number of fields in each array, by key.
        dimensions: The letter of each named dimension, if the format has them.
    """

    axes: str
    sizes: dict[str, int]
    axes_by_key: dict[str, str]
    names: dict[str, str]
    channel_counts: dict[str, int]
    dimensions: dict[str, str]

    @property
    def channel_count(self) -> int:
        """The number of fields."""
        return sum(self.channel_counts.values())

    def name_fields(
        self, path: Path, projection: Projection, read_options: ReadOptions
    ) -> list[tuple[str, str]]:
        """Return the name and the array's key of each field.

        Args:
            projection: Gives the suffix of each component of a vector.

        Raises:
            MissingOptionError: `--names` does not have a name for each unnamed channel.
        """
        unnamed_count = sum(n for key, n in self.channel_counts.items() if not self.names[key])
        given_names = iter(_get_unnamed_channels(path, unnamed_count, read_options))
        fields = []
        for key, count in self.channel_counts.items():
            names = [self.names[key]] if self.names[key] else list(islice(given_names, count))
            if "d" in self.axes_by_key[key]:
                names = [f"{names[0]}_{suffix}" for suffix in AXIS_NAMES[:count]]
            fields += [(projection.rename_component(name), key) for name in names]
        return fields


def list_field_keys(
    path: Path, container: ArrayContainer, axes: str, settings: ReadSettings
) -> list[str]:
    """Return the keys of the arrays that have the rank of `axes`, and are not coordinates.

    Raises:
        AuxiliaryFileError: The file has only coordinates and lists of numbers.
        MissingOptionError: No array has that rank.
    """
    keys = [key for key, shape in container.shapes.items() if len(shape) == len(axes)]
    dimension_count = sum(axis in axes for axis in AXIS_NAMES)
    # A field may be named Y or r, whereas curvilinear coordinates come as a complete set, which
    # has the same letters as any complete set of 1D coordinates.
    letters = _collect_coordinate_letters(container, len(axes))
    axis_letters = _collect_coordinate_letters(container, 1)
    if len(axis_letters) >= dimension_count:
        letters &= axis_letters
    has_coordinates = len(letters) >= dimension_count

    def is_field(key: str) -> bool:
        name = get_base_name(key)
        if name in settings.fields:
            return True
        if name in (settings.time, *settings.coordinates):
            return False
        letter = get_coordinate_letter(name)
        is_coordinate = letter in letters and has_coordinates and not settings.coordinates
        return not (is_coordinate or (is_time_name(name) and name != "T" and len(axes) == 1))

    if field_keys := list(filter(is_field, keys)):
        return field_keys
    if max(map(len, container.shapes.values())) < min(len(axes), 2):
        raise AuxiliaryFileError(f"{path}: holds no fields with the axes {axes.upper()}")
    raise create_axes_error(path, container, f"--axes {axes.upper()} does not fit")


def find_field_layout(
    path: Path, container: ArrayContainer, member: Member, axes: str, settings: ReadSettings
) -> FieldLayout:
    """Return the fields of `member`, with those that lack an axis or have a vector's as well.

    Raises:
        InputError: The arrays differ in shape, or one has more axes than `axes` accounts for.
    """
    shapes = container.shapes
    names = {key: "" if "c" in axes else name for key, name in member.field_names.items()}
    reference_dimensions = container.get_dimensions(next(iter(names)))
    # `reading.fields` names the components of 3D data as they are after the projection.
    names = {
        key: name
        for key, name in names.items()
        if not name or settings.is_field_required(name) or ("z" in axes and is_component_name(name))
    } or names
    first_key = next(iter(names))
    # `axes` is the order of the file's first field, which the others need not share.
    if set(reference_dimensions) != set(container.get_dimensions(first_key)):
        reference_dimensions = container.get_dimensions(first_key)
    dimensions = dict(zip(reference_dimensions, axes))

    def get_stated_axes(key: str) -> str:
        return "".join(dimensions.get(name, "?") for name in container.get_dimensions(key))

    first_axes = get_stated_axes(first_key) or axes
    sizes = {axis: shapes[first_key][first_axes.index(axis)] for axis in axes if axis != "c"}
    axes_by_key = {}
    for key in list(names):
        axes_by_key[key] = get_stated_axes(key) or axes
        if "?" in axes_by_key[key]:
            del names[key], axes_by_key[key]
            continue
        try:
            validate_shape(path, key, shapes[key], axes_by_key[key], sizes)
        except InputError as error:
            raise InputError(f"{error}; `reading.fields` in --describe selects fields") from None
    for key in member.other_keys:
        name = get_base_name(key)
        is_coordinate = get_coordinate_letter(name) or name in settings.coordinates
        if is_coordinate or (is_time_name(name) and name != "T") or not shapes[key]:
            continue
        letters = _match_extra_array(shapes[key], axes, sizes, get_stated_axes(key), name, settings)
        if letters:
            axes_by_key[key] = letters
            names[key] = name
        elif len(shapes[key]) > len(axes) and not settings.fields:
            raise create_axes_error(path, container, f"--axes {axes.upper()} does not fit")
    channel_counts = {
        key: next((size for axis, size in zip(letters, shapes[key]) if axis in "cd"), 1)
        for key, letters in axes_by_key.items()
    }
    return FieldLayout(axes, sizes, axes_by_key, names, channel_counts, dimensions)


def _collect_coordinate_letters(container: ArrayContainer, rank: int) -> set[str]:
    names = (get_base_name(key) for key, shape in container.shapes.items() if len(shape) == rank)
    return set(filter(None, map(get_coordinate_letter, names)))


def _match_extra_array(
    shape: tuple[int, ...],
    axes: str,
    sizes: Mapping[str, int],
    stated_axes: str,
    name: str,
    settings: ReadSettings,
) -> str | None:
    """Return the axes of a vector or a constant field, if its shape leaves no doubt."""
    if "c" not in axes and shape[:-1] == tuple(sizes.values()) and shape[-1] in _VECTOR_LENGTHS:
        return f"{axes}d"
    spatial_axes = {axis for axis in axes if axis in AXIS_NAMES}
    matches = [
        "".join(letters)
        for letters in combinations(sizes, len(shape))
        if shape == tuple(sizes[axis] for axis in letters)
    ]
    if stated_axes:
        matches = [stated_axes] if set(stated_axes) <= set(sizes) else []
    fields = [letters for letters in matches if spatial_axes <= set(letters)]
    is_certain = name in settings.fields or (len(matches) == 1 and len(shape) > 1)
    return fields[0] if len(fields) == 1 and is_certain else None


def _get_unnamed_channels(path: Path, count: int, read_options: ReadOptions) -> Sequence[str]:
    """Return `--names`, or the one of them that names the file or directory of a single field."""
    names = read_options.names
    if count == 1 and len(names) != 1:
        for label in (path.stem, path.absolute().parent.name):
            if matches := [name for name in names if remove_word(label, name) is not None]:
                return [max(matches, key=len)]
        example = re.sub(r"[-_.]*\d.*", "", path.stem) or "NAME"
        raise MissingOptionError(
            f"{path}: has 1 unnamed channel; add --names NAME1, or, with a file for each field, "
            f"the fields as the files' names give them, as in --names {example},…"
        )
    return get_channel_names(path, count, read_options) if count else ()
