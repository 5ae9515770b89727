"""Readers of simulation files, which are recognized by their structure.

A reader is a module that implements `base.Reader` and is listed in `LAYOUTS`. No reader imports
TensorFlow, and each imports its library only for a file that needs it.
"""

from contextlib import closing
from pathlib import Path

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.readers import amr, arrays, clawpack, pdebench, professor, pyclaw, pyro, vtk, well
from mstm_tf.data.readers.base import InputFile, LazyTrajectory, Reader
from mstm_tf.data.readers.regridding import plan_resampling, resample_mesh

LAYOUTS: tuple[Reader, ...] = (well, pdebench, professor, pyclaw, pyro, vtk, arrays, clawpack, amr)
"""The readers, in order of priority. `arrays` accepts every HDF5 file that reaches it."""

SUFFIXES = tuple(dict.fromkeys(suffix for reader in LAYOUTS for suffix in reader.SUFFIXES))
"""The extensions of the files that are read from a directory."""


def is_simulation_file(path: Path) -> bool:
    """Return whether the extension or the name of `path` is one that a reader takes."""
    return bool(_find_readers(path))


def read_file(path: Path, read_options: ReadOptions | None = None) -> list[LazyTrajectory]:
    """Return the runs in one file, or its single frame, on a uniform grid but not preprocessed.

    Raises:
        MissingOptionError: The layout needs an option, such as `read_options.axes`.
        InputError: The file is unreadable, empty or too large, or its grid is unsupported.
    """
    read_options = read_options or ReadOptions()
    runs = open_file(path, read_options)
    read_options = plan_resampling(runs, read_options)
    return [resample_mesh(run, read_options) for run in runs]


def open_file(path: Path, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Do what `read_file` does, but leave meshes as they are stored.

    A file with an unknown extension is read as HDF5.
    """
    with translate_read_errors(path), closing(InputFile(path)) as file:
        readers = _find_readers(path) or _find_readers(path.with_suffix(HDF5_SUFFIXES[0]))
        reader = next(reader for reader in readers if reader.supports_file(file))
        runs = reader.read_runs(file, read_options)
    if not runs:
        raise InputError(f"{path}: holds no runs")
    for run in runs:
        validate_stored_size(path, run.grid_shape, len(run.fields), len(run.times))
    return runs


def list_member_files(path: Path) -> list[Path]:
    """Return the files that `path` refers to, if it is an index file such as a `.pvd`.

    Raises:
        InputError: The index file is unreadable.
    """
    with translate_read_errors(path):
        readers = [r for r in _find_readers(path) if hasattr(r, "list_member_files")]
        return [member for reader in readers for member in reader.list_member_files(path)]


def _find_readers(path: Path) -> list[Reader]:
    suffix = path.suffix.lower()
    return [reader for reader in LAYOUTS if suffix in reader.SUFFIXES] or [
        reader
        for reader in LAYOUTS
        if hasattr(reader, "matches_path") and reader.matches_path(path)
    ]
