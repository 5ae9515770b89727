"""Reading files into VTK's data sets."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.extras import import_extra
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.readers.vtk.index_files import (
    STRUCTURED_PARTITION_SUFFIXES,
    XDMF_SUFFIXES,
    list_references,
)

TEMPORAL_SUFFIXES = (".vtkhdf", *XDMF_SUFFIXES, ".foam", ".case", ".exo", ".ex2")
"""The formats whose readers select a frame by its time."""

_FORMAT_ALIASES = {".xmf": ".xdmf", ".e": ".exo"}
_OTHER_READERS = {
    ".pvts": "vtkXMLPStructuredGridReader",
    ".pvtp": "vtkXMLPPolyDataReader",
    ".vthb": "vtkXMLUniformGridAMRReader",
}
"""The classes of `vtkIOXML` for the formats that pyvista does not list."""
_ASCII_FILE_TYPE = 1
_TITLE_TIME = re.compile(r"\b(?:time|t)\s*[=:]\s*([-+]?\d+\.?\d*(?:e[-+]?\d+)?)", re.IGNORECASE)


def is_openfoam_case(path: Path) -> bool:
    """Return whether `path` marks an OpenFOAM case."""
    return path.suffix.lower() == ".foam" or path.name == "controlDict"


def get_case_directory(path: Path) -> Path:
    """Return the directory of the OpenFOAM case that `path` marks."""
    return path.absolute().parents[path.name == "controlDict"]


def is_vtk_path(path: Path, suffixes: Collection[str]) -> bool:
    """Return whether the name of `path` alone, such as one of `suffixes`, gives its format."""
    suffix = path.suffix.lower()
    return suffix not in HDF5_SUFFIXES and (suffix in (*suffixes, ".e") or is_openfoam_case(path))


def read_time_steps(path: Path) -> list[float]:
    """Return the times of a file of a temporal format; none for other files."""
    if _get_format(path) not in TEMPORAL_SUFFIXES:
        return []
    # The file may have changed since it was last opened.
    _get_temporal_reader.cache_clear()
    with _catch_errors(path):
        reader = _get_temporal_reader(path)
        return list(reader.GetOutputInformation(0).Get(reader.GetExecutive().TIME_STEPS()) or ())


def read_datasets(path: Path, time: float | None = None) -> tuple[list[Any], float | None]:
    """Read one frame.

    Args:
        time: One of `read_time_steps`, if there are any.

    Returns:
        The frame's pyvista data sets, one for each block or partition, and the time that the file
        states outside them, if any.
    """
    # VTK's own assembly lets a partition's ghost cells overwrite the cells of its neighbor.
    if path.suffix.lower() in STRUCTURED_PARTITION_SUFFIXES:
        partitions = [
            partition for source in list_references(path) for partition in read_datasets(source)[0]
        ]
        with _catch_errors(path):
            reader = import_extra("pyvista", path).get_reader(path).reader
            stated_times = reader.GetOutputInformation(0).Get(reader.GetExecutive().TIME_STEPS())
        return partitions, stated_times[0] if stated_times else None
    with _catch_errors(path):
        if time is None:
            reader = _create_reader(path)
            reader.Update()
        else:
            reader = _get_temporal_reader(path)
            reader.UpdateTimeStep(time)
        output = reader.GetOutputDataObject(0)
        pyvista = import_extra("pyvista", path)
        # `wrap` rejects the subclass of image data that AMR blocks have.
        datasets = [
            pyvista.ImageData(leaf) if leaf.IsA("vtkUniformGrid") else pyvista.wrap(leaf)
            for leaf in _list_leaves(output)
        ]
    if output.IsA("vtkCompositeDataSet"):
        for dataset in datasets[:1]:
            dataset.GetFieldData().PassData(output.GetFieldData())
    if path.suffix.lower() == ".vtk" and (match := _TITLE_TIME.search(reader.GetHeader() or "")):
        time = float(match[1])
    return datasets, time


def _get_format(path: Path) -> str:
    suffix = path.suffix.lower()
    if is_openfoam_case(path):
        return ".foam"
    return ".vtkhdf" if suffix in HDF5_SUFFIXES else _FORMAT_ALIASES.get(suffix, suffix)


@contextmanager
def _catch_errors(path: Path) -> Iterator[None]:
    pyvista = import_extra("pyvista", path)
    with (
        translate_read_errors(path),
        pyvista.vtk_verbosity("off"),
        pyvista.VtkErrorCatcher(raise_errors=True, send_to_logging=False) as catcher,
    ):
        yield
        # The legacy reader only warns about a truncated array, and leaves its end uninitialized.
        if any("Error reading" in event.alert for event in catcher.events):
            raise ValueError("an array has fewer values than its header states")


@lru_cache(maxsize=1)
def _get_temporal_reader(path: Path) -> Any:
    """Return the reader of the latest file, so that its index is parsed only once."""
    return _create_reader(path)


def _create_reader(path: Path) -> Any:
    """Return VTK's reader for `path`, after it has read the header."""
    file_format = _get_format(path)
    if file_format in _OTHER_READERS:
        from vtkmodules import vtkIOXML

        reader = getattr(vtkIOXML, _OTHER_READERS[file_format])()
        reader.SetFileName(str(path))
    else:
        reader = import_extra("pyvista", path).get_reader(path.absolute(), file_format).reader
    if file_format == ".vthb":
        # 0 stands for all levels.
        reader.SetMaximumLevelsToReadByDefault(0)
    elif file_format == ".foam":
        _configure_openfoam_reader(reader, get_case_directory(path))
    reader.UpdateInformation()
    if file_format == ".vtk" and reader.GetFileType() == _ASCII_FILE_TYPE:
        # VTK does not report missing values if the file ends within a number.
        text = path.read_bytes() + b"\n"
        reader.ReadFromInputStringOn()
        reader.SetBinaryInputString(text, len(text))
    extent = reader.GetOutputInformation(0).Get(reader.GetExecutive().WHOLE_EXTENT()) or (0,) * 6
    node_counts = [max(high - low + 1, 1) for low, high in zip(extent[::2], extent[1::2])]
    validate_stored_size(path, node_counts, field_count=1)
    return reader


def _configure_openfoam_reader(reader: Any, directory: Path) -> None:
    reader.SetCreateCellToPoint(False)
    reader.DisableAllPatchArrays()
    reader.SetPatchArrayStatus("internalMesh", True)
    # A case that ran in parallel has its results in the processors' directories.
    time_counts = [len(list(d.glob("[0-9]*"))) for d in (directory, directory / "processor0")]
    if time_counts[1] > time_counts[0]:
        reader.SetCaseType(0)


def merge_repeated_meshes(path: Path, datasets: list[Any]) -> list[Any]:
    """Merge the blocks of `path` that are one mesh, as an index or XDMF may have for each field.

    Raises:
        InputError: Two such blocks have different values in arrays of one name.
    """
    if len(datasets) < 2:
        return datasets
    # VTK gives a static XDMF grid that follows a series the arrays of the series' first frame.
    is_xdmf = path.suffix.lower() in XDMF_SUFFIXES
    distinct: dict[tuple, Any] = {}
    for index, dataset in enumerate(datasets):
        key = (dataset.bounds, dataset.n_cells, dataset.n_points)
        first = distinct.setdefault(key, dataset)
        if first is dataset:
            continue
        if not np.array_equal(first.cell_centers().points, dataset.cell_centers().points):
            distinct[index,] = dataset
            continue
        for target, source in (
            (first.cell_data, dataset.cell_data),
            (first.point_data, dataset.point_data),
        ):
            for name in source:
                if name not in target:
                    target[name] = source[name]
                elif not is_xdmf and target[name].tobytes() != source[name].tobytes():
                    raise InputError(
                        f"{path}: two blocks on one mesh have different values of {name}; give "
                        "each array its own name"
                    )
    return list(distinct.values())


def _list_leaves(data_object: Any) -> list[Any]:
    if not data_object.IsA("vtkCompositeDataSet"):
        return [data_object]
    iterator = data_object.NewIterator()
    iterator.InitTraversal()
    leaves = []
    while not iterator.IsDoneWithTraversal():
        leaves.append(iterator.GetCurrentDataObject())
        iterator.GoToNextItem()
    return [leaf for leaf in leaves if leaf.IsA("vtkDataSet")]
