"""Files that hold the times or coordinates of other files, such as `times.txt` or `x.npy`."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.files import read_text
from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.hdf5_files import read_array
from mstm_tf.data.readers.arrays.containers import open_container
from mstm_tf.data.readers.arrays.names import get_base_name, get_coordinate_letter, is_time_name

_TEXT_SUFFIXES = (".txt", ".csv", ".dat")
_GRID_FILE = re.compile(r"(grid|mesh|coords|coordinates|times?)\.(npz|h5|hdf5)")


def list_side_files(directory: Path) -> list[Path]:
    """Return the side files in `directory`."""
    paths = []
    for path in _list_candidates(directory, directory.stat().st_mtime_ns):
        # An unreadable file is reported as a simulation file.
        with suppress(InputError):
            if _read_side_file(path, path.stat().st_mtime_ns):
                paths.append(path)
    return paths


def read_side_arrays(directory: Path) -> dict[str, np.ndarray]:
    """Return the arrays in the side files of `directory`, by name."""
    return {
        name: array
        for path in list_side_files(directory)
        for name, array in _read_side_file(path, path.stat().st_mtime_ns).items()
    }


def _is_side_name(name: str) -> bool:
    return is_time_name(name) or get_coordinate_letter(name) is not None


@lru_cache(maxsize=1)
def _list_candidates(directory: Path, modification_time: int) -> list[Path]:
    return sorted(
        path
        for path in directory.iterdir()
        if (path.suffix in (".npy", *_TEXT_SUFFIXES) and _is_side_name(path.stem))
        or _GRID_FILE.fullmatch(path.name)
    )


@lru_cache(maxsize=8)
def _read_side_file(path: Path, modification_time: int) -> dict[str, np.ndarray]:
    """Return the file's arrays; none if it holds anything else, such as a temperature `T.npy`."""
    with translate_read_errors(path):
        if path.suffix in _TEXT_SUFFIXES:
            return _read_column(path)
        with open_container(path) as container:
            shapes = container.shapes
            is_list = path.suffix != ".npy" or (len(shapes.get("", ())) == 1 and path.stem != "T")
            names = [get_base_name(key) or path.stem for key, shape in shapes.items() if shape]
            if not is_list or not all(map(_is_side_name, names)):
                return {}
            return {
                get_base_name(key) or path.stem: np.array(read_array(container.get_array(key)))
                for key in shapes
            }


def _read_column(path: Path) -> dict[str, np.ndarray]:
    """Read one row or column of numbers, which may have a header and a column of frame numbers."""
    lines = read_text(path).replace(",", " ").splitlines()
    rows = [line for line in lines if re.match(r"\s*[-+.\d]", line)]
    table = np.loadtxt(rows, ndmin=2) if rows else np.empty((0, 0))
    is_numbered = table.shape[1] == 2 and (table[:, 0] % 1 == 0).all()
    values = table[:, 1] if is_numbered else table.squeeze()
    return {path.stem: values} if values.ndim == 1 else {}
