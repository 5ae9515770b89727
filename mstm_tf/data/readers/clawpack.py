"""Clawpack's native output: `fort.qNNNN` with `fort.tNNNN`, as text or binary, and with AMR."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.meshes.rectilinear import GridAxis
from mstm_tf.data.readers.base import InputFile, LazyTrajectory, get_channel_names
from mstm_tf.data.readers.mesh_runs import DecodedFrame, open_frame
from mstm_tf.data.readers.structured import Patch, choose_patch_projection, combine_patches

SUFFIXES = ()

_STATE_SUFFIX = re.compile(r"\.q\d{4,}")
_PATCH_LABEL = re.compile(rb"(?:patch|grid)_number")
_BARE_EXPONENT = re.compile(rb"(?<=\d)(?=[-+]\d{3})")
"""Fortran omits the E of a three-digit exponent."""
_BINARY_TYPES = {"binary": np.float64, "binary64": np.float64, "binary32": np.float32}


class _Header(NamedTuple):
    """The contents of a `fort.t` file."""

    time: float
    equation_count: int
    patch_count: int
    aux_count: int
    dimension_count: int
    ghost_count: int = 0


def matches_path(path: Path) -> bool:
    """Return whether `path` is named like a state file, and has a header file."""
    return bool(_STATE_SUFFIX.fullmatch(path.suffix)) and _get_sibling(path, "t").is_file()


def supports_file(file: InputFile) -> bool:
    """Accept every file that `matches_path` does."""
    return True


def list_member_files(path: Path) -> list[Path]:
    """Return the header, the binary state and the auxiliary arrays of the frame."""
    return [sibling for letter in "tba" if (sibling := _get_sibling(path, letter)).is_file()]


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the file's single frame."""
    return [open_frame(file.path, file.path.name, partial(_decode_frame, file.path, read_options))]


def name_channels(
    path: Path, read_options: ReadOptions, equation_count: int, aux_count: int = 0
) -> tuple[str, ...]:
    """Return the `--names` of the state, and of the auxiliary arrays or else `aux_N`."""
    if len(read_options.names) == equation_count + aux_count:
        return tuple(read_options.names)
    aux_names = (f"aux_{index}" for index in range(aux_count))
    return (*get_channel_names(path, equation_count, read_options), *aux_names)


def combine_state(
    path: Path, patches: Sequence[Patch], fields: Sequence[str], read_options: ReadOptions
) -> DecodedFrame:
    """Return the frame that the `patches` of all refinement levels make up."""
    projection = choose_patch_projection(path, [p.axes for p in patches], read_options.settings)
    fields = projection.rename_fields(fields)
    frame = combine_patches(path, patches, fields, projection, read_options.description)
    return replace(frame, metadata={"notes": projection.notes})


def _get_sibling(path: Path, letter: str) -> Path:
    return path.with_suffix(f".{letter}{path.suffix[2:]}")


def _parse_numbers(text: bytes) -> np.ndarray:
    try:
        return np.fromstring(text, sep=" ")
    except ValueError:
        return np.fromstring(_BARE_EXPONENT.sub(b"E", text.upper().replace(b"D", b"E")), sep=" ")


def _parse_patches(path: Path, dimension_count: int) -> Iterator[tuple[list[GridAxis], bytes]]:
    """Yield the axes of each patch, and the text of its values."""
    _, *chunks = _PATCH_LABEL.split(path.read_bytes())
    for index, chunk in enumerate(chunks, 1):
        _, _level, *lines, body = chunk.split(b"\n", 2 + 3 * dimension_count)
        numbers = _parse_numbers(b" ".join(line.split()[0] for line in lines))
        axes = [
            GridAxis.from_bounds(int(count), low, low + count * size)
            for count, low, size in numbers.reshape(3, -1).T
        ]
        # The next patch's number precedes its label.
        yield axes, body if index == len(chunks) else body.rpartition(b"\n")[0]


def _read_binary(
    path: Path, shapes: Sequence[Sequence[int]], dtype: type, ghost_count: int
) -> Iterator[np.ndarray]:
    """Yield each patch's array of shape (channel, *cells), without its ghost cells."""
    with path.open("rb") as file:
        for channel_count, *cell_counts in shapes:
            shape = (channel_count, *(count + 2 * ghost_count for count in cell_counts))
            array: np.ndarray = np.fromfile(file, dtype, math.prod(shape)).reshape(shape, order="F")
            yield array[:, *(slice(ghost_count, ghost_count + count) for count in cell_counts)]


def _decode_frame(path: Path, read_options: ReadOptions) -> DecodedFrame:
    lines = _get_sibling(path, "t").read_bytes().splitlines()
    words = [line.split()[0] for line in lines if line.strip()]
    time, *counts = _parse_numbers(b" ".join(words[: len(_Header._fields)]))
    header = _Header(time, *map(int, counts))
    binary_path = _get_sibling(path, "b")
    file_format = words[6].decode() if words[6:] else "binary" if binary_path.exists() else "ascii"
    patch_axes, bodies = zip(*_parse_patches(path, header.dimension_count))
    if len(bodies) != header.patch_count:
        raise ValueError(f"it has {len(bodies)} of {header.patch_count} patches")

    def read_arrays(source: Path, channel_count: int) -> list[np.ndarray]:
        shapes = [(channel_count, *(len(axis.centers) for axis in axes)) for axes in patch_axes]
        if dtype := _BINARY_TYPES.get(file_format):
            return list(_read_binary(source, shapes, dtype, header.ghost_count))
        texts = bodies
        if source != binary_path:
            texts = tuple(body for _, body in _parse_patches(source, header.dimension_count))
        return [_parse_numbers(t).reshape(s, order="F") for t, s in zip(texts, shapes, strict=True)]

    arrays = read_arrays(binary_path, header.equation_count)
    # A constant auxiliary array may be written only with the first frame, which fits a fixed grid.
    aux_path = _get_sibling(path, "a")
    if not aux_path.exists() and header.patch_count == 1:
        aux_path = path.with_suffix(".a0000")
    aux_count = header.aux_count if aux_path.exists() else 0
    if aux_count:
        arrays = list(map(np.concatenate, zip(arrays, read_arrays(aux_path, aux_count))))
    fields = name_channels(path, read_options, header.equation_count, aux_count)
    frame = combine_state(path, list(map(Patch, patch_axes, arrays)), fields, read_options)
    return replace(frame, time=header.time)
