"""Each layout, written here independently of its reader, is read as the same run."""

from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.errors import InputError
from mstm_tf.data import readers
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.writers.well import write_trajectory
from tests.data.reading import assert_runs_equal, load_runs
from tests.synthetic import FIELDS, create_pulse

RUN = create_pulse(frames=12)
NAMES = list(FIELDS)
X, Y = RUN.cell_centers


def write_pyclaw(path, frame, time):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        patch = file.create_group("patch1")
        patch["q"] = np.moveaxis(frame, -1, 0).astype(np.float64)
        patch.attrs.update({"t": time, "x.lower": 0, "x.upper": 1.1})
        patch.attrs.update({"y.lower": 0, "y.upper": 1.4})


def test_write_trajectory_uses_the_well_layout(tmp_path):
    run = create_pulse(fields=("density", "velocity_x", "velocity_y"))
    write_trajectory(run, tmp_path / "run.hdf5")
    with h5py.File(tmp_path / "run.hdf5") as file:
        assert file["t1_fields/velocity"].shape == (1, 9, 11, 7, 2)
        assert file["t0_fields/density"].attrs["units"] == "g/cm³"


def test_well_reader_restores_a_written_trajectory(tmp_path):
    run = create_pulse(fields=("density", "velocity_x", "velocity_y"))
    write_trajectory(run, tmp_path / "run.hdf5")
    (actual,) = load_runs(tmp_path)
    np.testing.assert_array_equal(actual.frames, run.frames)
    assert (actual.fields, actual.design) == (run.fields, run.design)
    assert actual.description == run.description


@pytest.mark.parametrize("has_singleton_axes", [False, True])
def test_well_reader_splits_runs_and_broadcasts_constant_axes(tmp_path, has_singleton_axes):
    with h5py.File(tmp_path / "set.hdf5", "w") as file:
        file["dimensions/time"], file["dimensions/x"], file["dimensions/y"] = RUN.times, X, Y
        file["scalars/gamma"] = [1.3, 1.4]
        file["t0_fields/density"] = [RUN["density"], 2 * RUN["density"]]
        file["t0_fields/depth"] = X[None, None, :, None] if has_singleton_axes else X
        file["t0_fields/depth"].attrs.update(
            sample_varying=False, time_varying=False, dim_varying=[True, False]
        )
    first, second = load_runs(tmp_path)
    assert (first.name, second.design) == ("set_0", {"gamma": 1.4})
    np.testing.assert_array_equal(second["density"], 2 * RUN["density"])
    assert second["depth"][5, :, 3] == approx(X)


def test_pdebench_reader_reads_frames_and_times(tmp_path):
    with h5py.File(tmp_path / "cfd.hdf5", "w") as file:
        file["x-coordinate"], file["y-coordinate"] = X, Y
        file["t-coordinate"] = 0.05 * np.arange(13)
        for key, name in zip(("density", "pressure", "Vx", "Vy"), [*FIELDS, "material"]):
            file[key] = [0 * RUN[name], RUN[name]]
    _, actual = load_runs(tmp_path)
    np.testing.assert_array_equal(actual.frames[..., :3], RUN.frames)
    assert actual.times == approx(RUN.times)


def write_professor(path):
    with h5py.File(path, "w") as file:
        file["inputs"] = np.stack([np.full(12, 0.7), RUN.times], 1)
        file["fields"] = RUN.frames.transpose(0, 3, 2, 1)


def test_professor_reader_requires_names(tmp_path):
    write_professor(tmp_path / "run.h5")
    with pytest.raises(InputError, match="add --names NAME1,NAME2,NAME3"):
        load_runs(tmp_path)


def test_professor_reader_transposes_axes_and_reads_the_design(tmp_path):
    write_professor(tmp_path / "run.h5")
    (actual,) = load_runs(tmp_path, names=NAMES)
    assert_runs_equal(actual, RUN, has_spacing=False)
    assert actual.design == {"input_0": 0.7}


def test_pyclaw_reader_orders_frames_by_time_and_drops_repeats(tmp_path):
    for file_index, index in enumerate([5, 4, 3, 2, 1, 0, 4, 5, 6, 7, 8, 9, 10, 11]):
        write_pyclaw(
            tmp_path / f"shot/claw{file_index:04d}.hdf", RUN.frames[index], RUN.times[index]
        )
    (actual,) = load_runs(tmp_path, names=NAMES)
    assert actual.name == "shot"
    assert_runs_equal(actual, RUN)


def test_pyro_reader_accepts_uneven_file_numbers(tmp_path):
    for index, frame in enumerate(RUN.frames):
        with h5py.File(tmp_path / f"sod_{index**2 * 7}.h5", "w") as file:
            file.attrs["time"] = RUN.times[index]
            grid = {"nx": 11, "ny": 7, "ng": 4, "xmin": 0, "xmax": 1.1, "ymin": 0, "ymax": 1.4}
            file.create_group("grid").attrs.update(grid)
            for channel, name in enumerate(FIELDS):
                file[f"state/{name}/data"] = frame[..., channel]
    assert_runs_equal(*load_runs(tmp_path), RUN)


def test_array_reader_requires_axes(tmp_path):
    np.save(tmp_path / "all.npy", np.stack([RUN.frames.transpose(0, 3, 1, 2)] * 2))
    with pytest.raises(InputError, match=r"\(2, 12, 3, 11, 7\) add --axes"):
        load_runs(tmp_path)


def test_array_reader_reads_one_array_of_all_runs(tmp_path):
    np.save(tmp_path / "all.npy", np.stack([RUN.frames.transpose(0, 3, 1, 2)] * 2))
    _, actual = load_runs(tmp_path, axes="NTCXY", names=NAMES)
    assert_runs_equal(actual, RUN, has_spacing=False, has_times=False)


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_array_reader_reads_one_array_per_field(tmp_path, suffix):
    arrays = {name: RUN[name].transpose(0, 2, 1) for name in FIELDS}
    arrays |= {"time": RUN.times, "x": X, "y": Y}
    if suffix == ".npz":
        np.savez(tmp_path / "run.npz", **arrays)
    else:
        with h5py.File(tmp_path / "run.h5", "w") as file:
            file.update(arrays)
    assert_runs_equal(*load_runs(tmp_path, axes="time,y,x"), RUN)


def test_array_reader_rejects_pickles(tmp_path):
    np.save(tmp_path / "run.npy", np.full((3, 3, 3), {}, object))
    with pytest.raises(InputError, match=r"run\.npy: cannot be read"):
        load_runs(tmp_path, axes="TXY")


def test_read_file_uses_a_registered_reader(tmp_path, monkeypatch):
    def read_runs(file, read_options):
        frames = file.hdf5["dump"][()]
        run = LazyTrajectory(
            name=file.path.stem,
            source=file.path,
            fields=FIELDS,
            times=RUN.times,
            grid_shape=frames.shape[1:3],
            read_frames=lambda start, stop: frames[start:stop].copy(),
        )
        return [run]

    reader = SimpleNamespace(
        SUFFIXES=(".h5",), supports_file=lambda file: "dump" in file.hdf5, read_runs=read_runs
    )
    monkeypatch.setattr(readers, "LAYOUTS", (reader, *readers.LAYOUTS))
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["dump"] = RUN.frames
    assert_runs_equal(*load_runs(tmp_path), RUN, has_spacing=False)


@pytest.mark.parametrize("has_run_axis", [False, True])
def test_pdebench_reader_gives_roles_and_parameters(tmp_path, has_run_axis):
    with h5py.File(tmp_path / "cfd.hdf5", "w") as file:
        file.update({"x-coordinate": X, "y-coordinate": Y, "t-coordinate": RUN.times})
        file.attrs.update(eta=0.1, M=2)
        for key in ("density", "pressure", "Vx", "Vy"):
            file[key] = RUN["density"][None] if has_run_axis else RUN["density"]
    (actual,) = load_runs(tmp_path)
    np.testing.assert_array_equal(actual["Vy"], RUN["density"])
    assert actual.design == {"eta": 0.1, "M": 2}
    assert actual.description.roles == {"velocity_x": "Vx", "velocity_y": "Vy"}


def write_professor_images(directory, is_file_per_image, input_order=1):
    inputs = np.array([[scale, time] for scale in (1, 2) for time in RUN.times])[:, ::input_order]
    images = np.concatenate([RUN.frames, 2 * RUN.frames]).transpose(0, 3, 2, 1)
    for index, rows in enumerate(range(24) if is_file_per_image else [slice(None)]):
        with h5py.File(directory / f"image{index:06d}.h5", "w") as file:
            file.update(inputs=inputs[rows], fields=images[rows])


@pytest.mark.parametrize("is_file_per_image", [False, True])
def test_professor_reader_separates_simulations(tmp_path, is_file_per_image):
    write_professor_images(tmp_path, is_file_per_image)
    first, second = load_runs(tmp_path, names=NAMES)
    assert_runs_equal(first, RUN, has_spacing=False)
    assert (first.design, second.design) == ({"input_0": 1}, {"input_0": 2})


def test_professor_reader_asks_which_input_is_the_time(tmp_path):
    write_professor_images(tmp_path, True, input_order=-1)
    with pytest.raises(InputError, match=r"reading\.time"):
        load_runs(tmp_path, names=NAMES)
    first, _ = load_runs(tmp_path, names=NAMES, reading={"time": "input_0"})
    assert_runs_equal(first, RUN, has_spacing=False)


def test_pyclaw_reader_includes_the_auxiliary_arrays(tmp_path):
    write_pyclaw(tmp_path / "claw0000.hdf", RUN.frames[0], 0)
    with h5py.File(tmp_path / "claw0000.hdf", "r+") as file:
        file["patch1/aux"] = RUN["density"][[5]]
    np.testing.assert_array_equal(load_runs(tmp_path, names=NAMES)[0]["aux_0"], RUN["density"][[5]])
