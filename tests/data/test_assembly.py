"""Deciding which files are the runs, the frames, the fields and the partitions."""

import h5py
import numpy as np
import pytest
from pytest import approx

from tests.data.layouts import (
    ARRAYS,
    COORDINATES,
    RUN,
    X,
    Y,
    create_image,
    create_partition,
    save_array,
    write_index,
)
from tests.data.reading import assert_runs_equal, load_runs, read_notes

WINDOWS = [slice(0, 5), slice(5, 11)]


@pytest.mark.parametrize("template", ["shot/rank{n}/s{i}.vti", "shot/step{i}/piece_{n}.vti"])
def test_partitions_in_directories_are_merged(tmp_path, template):
    for index, number in np.ndindex(6, 2):
        path = tmp_path / template.format(i=index, n=number)
        path.parent.mkdir(parents=True, exist_ok=True)
        create_partition(index, number).save(path)
    (actual,) = load_runs(tmp_path)
    assert actual.name == "shot"
    assert_runs_equal(actual, RUN)


def test_partitions_of_whole_runs_are_merged(tmp_path):
    for number, window in enumerate(WINDOWS):
        arrays = {name: values[:, window] for name, values in ARRAYS.items()}
        np.savez(tmp_path / f"shot_proc{number}.npz", **arrays, **COORDINATES | {"x": X[window]})
    (actual,) = load_runs(tmp_path, axes="TXY")
    assert actual.name == "shot"
    assert_runs_equal(actual, RUN)


def test_index_without_part_numbers_keeps_every_partition(tmp_path):
    for index, number in np.ndindex(6, 2):
        create_image(index, WINDOWS[number]).save(tmp_path / f"s{index}_{number}.vti")
    entries = [(RUN.times[i], 0, f"s{i}_{n}.vti") for i, n in np.ndindex(6, 2)]
    write_index(tmp_path / "run.pvd", entries)
    assert_runs_equal(*load_runs(tmp_path), RUN)


def test_numbered_runs_on_different_domains_stay_separate(tmp_path):
    for index, number in np.ndindex(3, 2):
        path = tmp_path / f"run{number}_{index}.npz"
        np.savez(path, density=RUN["density"][index], x=X * 3**number - number, time=index)
    assert [run.name for run in load_runs(tmp_path, axes="XY")] == ["run0", "run1"]


def test_series_that_start_at_nearly_the_same_time_stay_separate(tmp_path):
    for index, number in np.ndindex(4, 2):
        time = 1 + index + 0.01 * number
        np.savez(tmp_path / f"{'ab'[number]}_{index}.npz", density=RUN["density"][0], time=time)
    assert [run.name for run in load_runs(tmp_path, axes="XY")] == ["a", "b"]


def test_files_of_one_field_and_several_runs_are_merged(tmp_path):
    for name, values in ARRAYS.items():
        save_array(tmp_path / f"sweep/{name}.npy", [2 * values, values])
    _, actual = load_runs(tmp_path, axes="NTXY", names=list(ARRAYS))
    assert actual.name == "sweep_1"
    assert_runs_equal(actual, RUN, has_spacing=False, has_times=False)


def test_times_in_names_are_converted_to_one_unit(tmp_path):
    for label, frame in zip(["0ns", "500ns", "1us", "1.5us"], RUN["density"]):
        np.savez(tmp_path / f"dump_t{label}.npz", density=frame)
    (actual,) = load_runs(tmp_path, axes="XY")
    assert actual.times == approx([0, 500, 1000, 1500])
    np.testing.assert_array_equal(actual["density"], RUN["density"][:4])


def test_side_file_may_also_hold_scalars(tmp_path):
    np.savez(tmp_path / "run.npz", **ARRAYS)
    np.savez(tmp_path / "grid.npz", nx=11, **COORDINATES)
    assert_runs_equal(*load_runs(tmp_path, axes="TXY"), RUN)


def test_side_file_in_another_directory_is_named(tmp_path):
    save_array(tmp_path / "shot/density.npy", RUN["density"])
    save_array(tmp_path / "y.npy", Y)
    assert "beside the fields: y.npy" in read_notes(tmp_path, axes="TXY", names=["density"])


def test_pyclaw_reader_repeats_auxiliary_arrays_of_the_first_frame(tmp_path):
    for index in range(3):
        with h5py.File(tmp_path / f"claw{index:04d}.hdf", "w") as file:
            file["patch1/q"] = RUN["density"][None, index]
            file["patch1"].attrs.update(
                {"t": index, "x.lower": 0, "x.upper": 1, "y.lower": 0, "y.upper": 1}
            )
            if index == 0:
                file["patch1/aux"] = RUN["material"][:1]
    (actual,) = load_runs(tmp_path, names=["density"])
    np.testing.assert_array_equal(actual["density"], RUN["density"][:3])
    np.testing.assert_array_equal(actual["aux_0"], RUN["material"][[0, 0, 0]])
