import h5py
import numpy as np
import pytest
import pyvista
from pytest import approx
from vtkmodules.vtkIOHDF import vtkHDFReader

from mstm_tf import read_runs
from mstm_tf.convert import convert
from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.data.writers.well import write_trajectory
from tests.data.reading import assert_runs_equal
from tests.synthetic import create_pulse, read_file_contents, write_runs

SUFFIXES = [".pvd", ".vtkhdf", ".hdf5"]
UNITS = {"length": "cm", "time": "µs", "density": "g/cm³", "Vx": "km/s", "Vy": "km/s"}
RUN = create_pulse(
    frames=4,
    fields=("density", "Vx", "Vy"),
    origin=(1.0, -2.0),
    description=Description(units=UNITS, roles={"velocity_x": "Vx", "velocity_y": "Vy"}),
)


@pytest.fixture
def source(tmp_path):
    write_trajectory(RUN, tmp_path / "source.hdf5")
    return tmp_path / "source.hdf5"


def read_frame(path, index):
    """Return the times and one frame, as VTK's readers see them."""
    if path.suffix == ".pvd":
        reader = pyvista.PVDReader(path)
        reader.set_active_time_point(index)
        return reader.time_values, reader.read()[0]
    reader = vtkHDFReader(file_name=str(path), step=index)
    reader.Update()
    times = reader.GetOutputInformation(0).Get(reader.GetExecutive().TIME_STEPS())
    return times, pyvista.wrap(reader.GetOutput())


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_convert_writes_what_vtk_reads(tmp_path, source, suffix):
    times, image = read_frame(*convert(source, out=tmp_path / f"run{suffix}"), 2)
    assert times == approx(RUN.times)
    assert image.bounds[:4] == approx((1, 2.1, -2, -0.6))
    assert "velocity_x: km/s" in image.GetFieldData().GetAbstractArray("units").GetValue(0)
    np.testing.assert_array_equal(image["density"], RUN["density"][2].ravel("F"))
    expected_velocity = np.stack([RUN["Vx"][2], RUN["Vy"][2], np.zeros((11, 7))], -1)
    np.testing.assert_array_equal(image["velocity"], expected_velocity.reshape(-1, 3, order="F"))


@pytest.mark.parametrize("cells", [(11, 7), (11, 1)])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_convert_output_reads_back_as_the_same_run(tmp_path, suffix, cells):
    expected = create_pulse(cells=cells, fields=("density", "velocity_x", "velocity_y"))
    write_trajectory(expected, tmp_path / "source.hdf5", seed_frame_count=2)
    runs = read_runs(*convert(tmp_path / "source.hdf5", out=tmp_path / f"run{suffix}"))
    assert_runs_equal(runs[0], expected)
    assert (runs[0].design, runs[0].description) == (expected.design, expected.description)
    assert runs.seed_frame_counts == [2]


def test_convert_follows_the_well_specification(tmp_path, source):
    with h5py.File(*convert(source, out=tmp_path / "run.hdf5")) as file:
        assert {
            name: file.attrs[name] for name in file.attrs["simulation_parameters"]
        } == RUN.design
        assert file["dimensions/time"].attrs["time_varying"]
        assert file["t1_fields/velocity"].shape == (1, 4, 11, 7, 2)


def test_convert_writes_a_file_for_each_run(tmp_path):
    paths = convert(write_runs(tmp_path / "runs", 2), out=tmp_path / "out", format="vtkhdf")
    assert [path.name for path in paths] == ["run0.vtkhdf", "run1.vtkhdf"]


def test_convert_rejects_several_runs_for_one_file(tmp_path):
    with pytest.raises(InputError, match="add --run run0"):
        convert(write_runs(tmp_path / "runs", 2), out=tmp_path / "run.pvd")


def test_convert_replaces_its_own_frames(tmp_path, source):
    convert(source, out=tmp_path / "run.pvd")
    convert(source, out=tmp_path / "run.pvd", every=2)
    assert len(list(tmp_path.glob("run_frames/*"))) == 2


@pytest.mark.parametrize("name", ["run.pvd", "run_frames/notes.txt", "run.vtkhdf", "run.hdf5"])
def test_convert_keeps_another_file(tmp_path, source, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("Results")
    expected = read_file_contents(tmp_path)
    with pytest.raises(OutputConflictError):
        convert(source, out=tmp_path / name.replace("_frames/notes.txt", ".pvd"))
    assert read_file_contents(tmp_path) == expected


def test_convert_rejects_an_output_among_its_sources(tmp_path, source):
    with pytest.raises(OutputConflictError, match="lies in the source"):
        convert(tmp_path, out=tmp_path / "run.pvd")


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_convert_replaces_slashes_in_hdf5_names(tmp_path, suffix):
    image = pyvista.ImageData(dimensions=(12, 8, 1))
    image.cell_data["density (g/cc)"] = RUN["density"][0].ravel("F")
    image.save(tmp_path / "source.vti")
    (actual,) = read_runs(*convert(tmp_path / "source.vti", out=tmp_path / f"run{suffix}"))
    np.testing.assert_array_equal(actual["density (g_cc)"], RUN["density"][:1])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_convert_output_of_a_single_frame_reads_back(tmp_path, suffix):
    run = create_pulse(fields=("density", "velocity_x", "velocity_y"))
    expected = run.with_frames(run.frames[2:3], times=run.times[2:3])
    write_trajectory(expected, tmp_path / "source.hdf5")
    (actual,) = read_runs(*convert(tmp_path / "source.hdf5", out=tmp_path / f"run{suffix}"))
    assert_runs_equal(actual, expected)
