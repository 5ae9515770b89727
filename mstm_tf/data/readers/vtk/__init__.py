"""The formats that VTK reads: its own, XDMF, OpenFOAM, EnSight and Exodus."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mstm_tf.core.errors import AuxiliaryFileError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES
from mstm_tf.data.readers.base import InputFile, LazyTrajectory
from mstm_tf.data.readers.mesh_runs import open_frame
from mstm_tf.data.readers.series import join_frames
from mstm_tf.data.readers.vtk import datasets, index_files, index_series
from mstm_tf.data.readers.vtk.decoding import decode_frame

_CASE_DIRECTORY = re.compile(r"\d[-+.e\d]*|constant|processors?\d+|postProcessing|VTK")
_FRAME_SUFFIXES = (".vti", ".vtr", ".vts", ".vtu", ".vtp", ".vtk", ".vthb")
SUFFIXES = (
    *_FRAME_SUFFIXES,
    *index_files.SUFFIXES,
    *datasets.TEMPORAL_SUFFIXES,
    *HDF5_SUFFIXES,
)


def matches_path(path: Path) -> bool:
    """Return whether `path` is an OpenFOAM case's control file, or an Exodus file named `.e`."""
    if path.suffix == ".e":
        # Batch systems give their logs this extension too.
        with path.open("rb") as file:
            return file.read(4).startswith((b"CDF", b"\x89HDF"))
    return path.name == "controlDict" and not any(datasets.get_case_directory(path).glob("*.foam"))


def supports_file(file: InputFile) -> bool:
    """Accept every file with a matching name, and HDF5 files that have VTKHDF's group."""
    return datasets.is_vtk_path(file.path, SUFFIXES) or "VTKHDF" in file.hdf5


def list_member_files(path: Path) -> list[Path]:
    """Return the files that `path` indexes, or those in its OpenFOAM case."""
    if datasets.is_openfoam_case(path):
        return _list_case_files(path)
    if path.suffix.lower() in index_files.SERIES_SUFFIXES:
        frame_paths = index_series.list_frame_files(path)
    else:
        frame_paths = index_files.list_references(path)
    return frame_paths + [
        partition for p in frame_paths for partition in index_files.list_references(p)
    ]


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the run that an index or a temporal file holds, or the frame of any other file."""
    path = file.path
    if path.suffix.lower() in index_files.SERIES_SUFFIXES:
        return [index_series.open_series(path, read_options)]
    times: Sequence[float | None] = datasets.read_time_steps(path)
    frames = [
        open_frame(path, path.stem, partial(decode_frame, [path], read_options, time))
        for time in times or [None]
    ]
    if not datasets.is_openfoam_case(path):
        return [join_frames(path.stem, path, frames, read_options)] if len(frames) > 1 else frames
    if not times:
        raise AuxiliaryFileError(f"{path}: the case has no time directories")
    directory = datasets.get_case_directory(path)
    return [_join_case_frames(directory, frames, read_options)]


def _list_case_files(marker: Path) -> list[Path]:
    directory = datasets.get_case_directory(marker)
    results = [path for path in directory.iterdir() if _CASE_DIRECTORY.fullmatch(path.name)]
    # ParaView leaves further markers, which stand for the same case.
    other_markers = [path for path in directory.glob("*.foam") if path.name > marker.name]
    return other_markers + [path for result in results for path in result.rglob("*")]


def _join_case_frames(
    directory: Path, frames: list[LazyTrajectory], read_options: ReadOptions
) -> LazyTrajectory:
    notes = []
    # The initial conditions hold only the fields that the solver needs.
    if missing_names := ", ".join(sorted(set(frames[-1].fields) - set(frames[0].fields))):
        frames = frames[1:]
        notes.append(f"left out the initial time, which lacks {missing_names}; see reading.fields")
    return join_frames(directory.name, directory, frames, read_options).with_notes(*notes)
