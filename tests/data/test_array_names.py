"""Arrays and groups whose names resemble those of coordinates, times, runs or frames."""

import h5py
import numpy as np
import pytest
import xarray
from pytest import approx

from mstm_tf.core.errors import InputError
from tests.data.layouts import ARRAYS, COORDINATES, RUN, X, Y, write_hdf5
from tests.data.reading import assert_runs_equal, compute_mass, load_runs, read_notes


@pytest.mark.parametrize("coordinates", [{}, COORDINATES], ids=len)
def test_hdf5_reader_reads_a_group_of_components_as_a_vector(tmp_path, coordinates):
    components = {"velocity/x": RUN["density"], "velocity/y": RUN["pressure"]}
    write_hdf5(tmp_path / "run.h5", components | ARRAYS | coordinates)
    (actual,) = load_runs(tmp_path, axes="TXY")
    np.testing.assert_array_equal(actual["velocity_y"], RUN["pressure"])


def test_hdf5_reader_reads_a_group_for_each_field(tmp_path):
    write_hdf5(tmp_path / "run.h5", {f"{n}/data": a for n, a in ARRAYS.items()} | COORDINATES)
    (actual,) = load_runs(tmp_path, axes="TXY")
    assert_runs_equal(actual, RUN)


@pytest.mark.parametrize("group", ["block{}", "material_{}", "level{}"])
def test_hdf5_reader_rejects_groups_that_divide_a_frame(tmp_path, group):
    keys = [f"step{i}/{group.format(n)}/density" for i in range(3) for n in range(2)]
    write_hdf5(tmp_path / "run.h5", dict.fromkeys(keys, RUN["density"][0]))
    with pytest.raises(InputError, match=f"groups such as {group.format(0)}"):
        load_runs(tmp_path, axes="XY")


def test_hdf5_reader_orders_groups_by_their_decimal_numbers(tmp_path):
    arrays = {f"t_{t:g}/density": frame for t, frame in zip(RUN.times, RUN["density"])}
    write_hdf5(tmp_path / "run.h5", arrays | COORDINATES)
    (actual,) = load_runs(tmp_path, axes="XY")
    np.testing.assert_array_equal(actual["density"], RUN["density"])


def test_array_reader_keeps_fields_named_like_coordinates(tmp_path):
    np.savez(tmp_path / "run.npz", Y=RUN["density"], Z=RUN["pressure"], **ARRAYS, **COORDINATES)
    (actual,) = load_runs(tmp_path, axes="TXY")
    np.testing.assert_array_equal(actual["Y"], RUN["density"])


def test_array_reader_keeps_a_1d_field_named_like_a_coordinate(tmp_path):
    np.savez(tmp_path / "run.npz", r=RUN["density"][..., 0], p=RUN["pressure"][..., 0], x=X)
    assert load_runs(tmp_path, axes="TX")[0].fields == ("r", "p")


def test_array_reader_names_unused_coordinates(tmp_path):
    np.savez(tmp_path / "run.npz", X=X[:, None] + Y, **ARRAYS, **COORDINATES)
    assert read_notes(tmp_path, axes="TXY") == "left out arrays: X"


def test_array_reader_prefers_time_to_temperature(tmp_path):
    np.savez(tmp_path / "run.npz", T=300 + np.arange(6), **ARRAYS, **COORDINATES)
    assert load_runs(tmp_path, axes="TXY")[0].times == approx(RUN.times)


def test_array_reader_names_arrays_that_are_not_real_numbers(tmp_path):
    state = np.zeros((6, 11, 7), [("rho", float), ("p", float)])
    np.savez(tmp_path / "run.npz", state=state, **ARRAYS, **COORDINATES)
    assert read_notes(tmp_path, axes="TXY") == "left out arrays: state"


def test_array_reader_renames_components_in_a_plane(tmp_path):
    arrays = {f"velocity_{axis}": np.full((2, 3, 4, 5), i) for i, axis in enumerate("xyz")}
    np.savez(tmp_path / "run.npz", **arrays)
    reading = {"plane": {"x": 1}, "fields": ["velocity_x", "velocity_y"]}
    (actual,) = load_runs(tmp_path, axes="TXYZ", reading=reading)
    assert actual.frames[0, 0, 0].tolist() == [1, 2]


def test_array_reader_conserves_mass_with_alternating_cell_sizes(tmp_path):
    widths = np.resize([1.0, 3.0], 11)
    edges = np.cumulative_sum(widths, include_initial=True)
    np.savez(tmp_path / "run.npz", x_edges=edges, y=Y, **ARRAYS)
    expected = 0.2 * np.einsum("txy,x->t", RUN["density"], widths)
    assert compute_mass(*load_runs(tmp_path, axes="TXY")) == approx(expected, rel=1e-6)


def test_matlab_reader_reads_the_cell_size_of_version_7_3(tmp_path):
    with h5py.File(tmp_path / "run.mat", "w", userblock_size=512) as file:
        file.update({"density": RUN["density"].T, "dx": [[0.1]], "dy": [[0.2]]})
    assert load_runs(tmp_path, axes="TXY")[0].spacing == approx(RUN.spacing)


def test_netcdf_reader_joins_files_with_one_time_each(tmp_path):
    for index in range(6):
        frame = RUN.to_xarray().isel(time=[index])
        frame.to_netcdf(tmp_path / f"out_{index}.nc", engine="netcdf4")
    (actual,) = load_runs(tmp_path)
    assert_runs_equal(actual, RUN)


def test_netcdf_reader_orients_a_selected_field_by_its_own_dimensions(tmp_path):
    density = xarray.DataArray(RUN["density"], dims=("t", "x", "y"))
    dataset = xarray.Dataset({"a": density, "b": density.transpose("t", "y", "x")})
    dataset.to_netcdf(tmp_path / "run.nc", engine="netcdf4")
    (actual,) = load_runs(tmp_path, reading={"fields": ["b"]})
    np.testing.assert_array_equal(actual["b"], RUN["density"])
