"""Writing a trajectory as a ParaView collection: a `.pvd` index, and a `.vti` for each frame."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mstm_tf.core.files import write_atomically
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.extras import import_extra
from mstm_tf.data.writers.vectors import group_components, rename_velocity, stack_components
from mstm_tf.data.writers.vtk_metadata import format_text_arrays
from mstm_tf.data.writers.well import OWNER_ATTRIBUTE

_FRAME_PATTERN = "frame_[0-9][0-9][0-9][0-9][0-9].vti"


def get_frame_directory(target: Path) -> Path:
    """Return the directory beside the index `target` that holds its frames."""
    return target.with_name(f"{target.stem}_frames")


def read_owner(target: Path) -> str | None:
    """Return the owner that `write_trajectory` recorded in `target`, if it did."""
    with suppress(OSError, ElementTree.ParseError):
        return ElementTree.parse(target).getroot().get(OWNER_ATTRIBUTE)
    return None


def write_trajectory(
    run: Trajectory, target: Path, seed_frame_count: int | None = None, owner: str | None = None
) -> None:
    """Write the index `target` and its frames. The arguments are `well.write_trajectory`'s."""
    run = rename_velocity(run)
    directory = get_frame_directory(target)
    index = ElementTree.Element("VTKFile", type="Collection", version="1.0")
    index.attrib |= {OWNER_ATTRIBUTE: owner} if owner else {}
    collection = ElementTree.SubElement(index, "Collection")
    with write_atomically(target) as temp_path:
        names = [f"frame_{number:05d}.vti" for number in range(len(run.times))]
        for number, name in enumerate(names):
            frame = run.with_frames(run.frames[number][None], times=run.times[number][None])
            _write_image(frame, temp_path.with_name(name), seed_frame_count)
            time = repr(float(run.times[number]))
            ElementTree.SubElement(
                collection, "DataSet", timestep=time, file=f"{directory.name}/{name}"
            )
        ElementTree.indent(index)
        ElementTree.ElementTree(index).write(temp_path, "utf-8", xml_declaration=True)
        directory.mkdir(exist_ok=True)
        for name in names:
            temp_path.with_name(name).replace(directory / name)
    for path in directory.glob(_FRAME_PATTERN):
        if path.name > names[-1]:
            path.unlink()


def _write_image(frame: Trajectory, path: Path, seed_frame_count: int | None) -> None:
    pyvista = import_extra("pyvista", path)
    from vtkmodules.vtkIOXML import vtkXMLImageDataWriter

    _, x_count, y_count, _ = frame.frames.shape
    image = pyvista.ImageData(
        dimensions=(x_count + 1, y_count + 1, 1),
        spacing=(*frame.spacing, 1),
        origin=(*frame.origin, 0),
    )
    for name, components in group_components(frame.fields).items():
        values = stack_components(frame, components)
        image.cell_data[name] = values.reshape(-1, *values.shape[3:])
        if unit := frame.description.units.get(components[0]):
            array = image.GetCellData().GetArray(name)
            array.GetInformation().Set(array.UNITS_LABEL(), unit)
    image.field_data["TimeValue"] = np.asarray(frame.times, np.float64)
    for name, text in format_text_arrays(frame, seed_frame_count).items():
        image.GetFieldData().AddArray(_create_text_array(name, text))
    writer = vtkXMLImageDataWriter(file_name=str(path), input_data=image)
    with pyvista.vtk_verbosity("off"):
        if not writer.Write():
            raise OSError("VTK's writer failed")


def _create_text_array(name: str, text: str) -> Any:
    from vtkmodules.vtkCommonCore import vtkStringArray

    array = vtkStringArray(name=name)
    array.InsertNextValue(text)
    return array
