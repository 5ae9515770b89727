"""The ways in which plain arrays are packed, named, and divided among files and groups."""

import sys

import h5py
import hdf5plugin
import numpy as np
import pytest
import scipy.io
import xarray
from pytest import approx

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.data import extras
from tests.data.layouts import ARRAYS, COORDINATES, RUN, X, Y, save_array, write_hdf5
from tests.data.reading import assert_runs_equal, compute_mass, load_runs, read_notes
from tests.synthetic import FIELDS, create_pulse, sample_uniform


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_netcdf_reader_takes_axes_and_units_from_the_file(tmp_path, file_format):
    dataset = RUN.to_xarray().transpose("time", "y", "x")
    dataset["pressure"] = dataset["pressure"].transpose("x", "time", "y")
    dataset.to_netcdf(tmp_path / "run.nc", format=file_format, engine="netcdf4")
    (actual,) = load_runs(tmp_path)
    assert_runs_equal(actual, RUN)
    assert actual.description.units == RUN.description.units


def test_netcdf_reader_rejects_axes_that_contradict_the_dimensions(tmp_path):
    create_pulse(cells=(5, 5)).to_xarray().to_netcdf(tmp_path / "run.nc", engine="netcdf4")
    with pytest.raises(InputError, match="TYX contradicts the dimensions"):
        load_runs(tmp_path, axes="TYX")


@pytest.mark.parametrize("suffix", [".nc", ".h5"])
def test_array_reader_unpacks_scaled_and_missing_values(tmp_path, suffix):
    expected = RUN["density"].copy()
    expected[:, 0, 0] = np.nan
    encoding = {"dtype": "int16", "scale_factor": 1e-3, "add_offset": 3.0, "_FillValue": -32767}
    xarray.Dataset({"density": (("t", "x", "y"), expected)}).to_netcdf(
        tmp_path / f"run{suffix}", engine="netcdf4", encoding={"density": encoding}
    )
    (actual,) = load_runs(tmp_path, axes="TXY", fill=-1.0)
    assert actual.fields == ("density",)
    assert actual["density"] == approx(np.nan_to_num(expected, nan=-1), abs=1e-3)


@pytest.mark.parametrize("is_nested", [False, True])
def test_matlab_reader_reads_version_5(tmp_path, is_nested):
    variables = ARRAYS | COORDINATES
    scipy.io.savemat(tmp_path / "run.mat", {"result": variables} if is_nested else variables)
    assert_runs_equal(*load_runs(tmp_path, axes="TXY"), RUN)


def test_matlab_reader_reverses_the_axes_of_version_7_3(tmp_path):
    with h5py.File(tmp_path / "run.mat", "w", userblock_size=512) as file:
        file.update({k: np.atleast_2d(v).T for k, v in (ARRAYS | COORDINATES).items()})
    assert_runs_equal(*load_runs(tmp_path, axes="TXY"), RUN)


def test_hdf5_reader_loads_compression_filters(tmp_path, python):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.create_dataset("density", data=np.ones((3, 40, 40)), **hdf5plugin.Zstd())
    # The filters of this process are already loaded.
    code = "import sys, mstm_tf; print(mstm_tf.read_runs(sys.argv[1], axes='TXY')[0].frames.sum())"
    assert python("-c", code, tmp_path).communicate()[0] == "4800.0\n"


def test_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "netCDF4", raising=False)
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    (tmp_path / "run.nc").touch()
    with pytest.raises(InputError, match=r"run\.nc: .* pip install '\.\[netcdf\]'"):
        load_runs(tmp_path)


@pytest.mark.parametrize(
    "template", ["step_{i}/{name}", "{name}/{i}", "{name}_{i:04d}", "cycle{i}/zones/{name}"]
)
def test_hdf5_reader_joins_groups_of_frames(tmp_path, template):
    arrays = {template.format(i=5 * i, name=n): RUN[n][i] for i in range(6) for n in FIELDS}
    write_hdf5(tmp_path / "run.h5", arrays | COORDINATES)
    assert_runs_equal(*load_runs(tmp_path, axes="XY"), RUN)


def test_hdf5_reader_reads_frames_within_runs_and_static_fields(tmp_path):
    frames = {f"shot{s}/step{i}": (s, i) for s in (1, 2) for i in range(6)}
    arrays = {f"{key}/density": s * RUN["density"][i] for key, (s, i) in frames.items()}
    times = [(key, "time", RUN.times[i]) for key, (_, i) in frames.items()]
    write_hdf5(tmp_path / "all.h5", arrays | {"depth": RUN["material"][0]}, times)
    _, actual = load_runs(tmp_path, axes="XY")
    assert (actual.name, actual.times) == ("all_shot2", approx(RUN.times))
    np.testing.assert_array_equal(actual["density"], 2 * RUN["density"])
    np.testing.assert_array_equal(actual["depth"][3], RUN["material"][0])


def test_hdf5_reader_splits_groups_of_runs(tmp_path):
    arrays = {"a/density": RUN["density"], "b/density": RUN["density"][:4]}
    write_hdf5(tmp_path / "all.h5", arrays | {"a/grid/t": RUN.times, "b/grid/t": [0, 2, 4, 6]})
    actual = [(run.name, run.times[-1]) for run in load_runs(tmp_path, axes="TXY")]
    assert actual == [("all_a", 0.25), ("all_b", 6)]


def test_array_reader_keeps_numbered_materials_as_fields(tmp_path):
    for index in range(3):
        np.savez(tmp_path / f"dump{index}.npz", part_1=np.ones((4, 3)), part_2=np.ones((4, 3)))
    assert load_runs(tmp_path, axes="XY")[0].fields == ("part_1", "part_2")


def test_array_reader_includes_vectors_and_static_fields(tmp_path):
    vector = RUN.frames[..., :2]
    np.savez(tmp_path / "run.npz", T=RUN["density"], u=vector, depth=RUN["material"][0])
    (actual,) = load_runs(tmp_path, axes="TXY")
    assert actual.fields == ("T", "depth", "u_x", "u_y")
    np.testing.assert_array_equal(actual.frames[..., 2:], vector)


def test_array_reader_names_the_arrays_that_it_leaves_out(tmp_path):
    np.savez(tmp_path / "run.npz", gamma=1.4, total=np.ones(6), **ARRAYS, **COORDINATES)
    assert read_notes(tmp_path, axes="TXY") == "left out arrays: gamma, total"


def test_reading_fields_selects_fields(tmp_path):
    np.savez(tmp_path / "run.npz", staggered=np.ones((6, 12, 7)), **ARRAYS)
    (actual,) = load_runs(tmp_path, axes="TXY", reading={"fields": ["pressure", "density"]})
    np.testing.assert_array_equal(actual.frames, RUN.frames[..., [1, 0]])


@pytest.mark.parametrize(
    "coordinates",
    [
        dict(zip("XY", np.meshgrid(X, Y, indexing="ij"))),
        {"Rcoord": X, "Zcoord": Y},
        {"x_edges": 0.1 * np.arange(12), "y_edges": 0.2 * np.arange(8)},
        {"dx": 0.1, "dy": 0.2},
    ],
    ids=lambda coordinates: next(iter(coordinates)),
)
def test_array_reader_finds_coordinates(tmp_path, coordinates):
    np.savez(tmp_path / "run.npz", sim_time=RUN.times, **ARRAYS, **coordinates)
    (actual,) = load_runs(tmp_path, axes="TXY")
    assert actual.fields == FIELDS
    assert_runs_equal(actual, RUN)


def test_array_reader_asks_which_axis_is_the_radius(tmp_path):
    np.savez(tmp_path / "run.npz", p=np.ones((3, 4, 4)), r=np.arange(4), z=2 * np.arange(4))
    with pytest.raises(InputError, match=r'reading\.coordinates = \["r", "z"\]'):
        load_runs(tmp_path, axes="TXY")
    assert load_runs(tmp_path, axes="TXY", reading={"coordinates": ["z", "r"]})[0].spacing == (2, 1)


def test_array_reader_reverses_a_decreasing_coordinate(tmp_path):
    flipped = {name: values[..., ::-1] for name, values in ARRAYS.items()}
    np.savez(tmp_path / "run.npz", **flipped, **COORDINATES | {"y": Y[::-1]})
    assert_runs_equal(*load_runs(tmp_path, axes="TXY"), RUN)


def test_array_reader_conserves_mass_on_a_stretched_grid(tmp_path):
    edges = np.cumsum(1.2 ** np.arange(12))
    centers = (edges[1:] + edges[:-1]) / 2
    np.savez(tmp_path / "run.npz", x=centers, x_edges=edges, y=Y, **ARRAYS)
    expected = 0.2 * np.einsum("txy,x->t", RUN["density"], np.diff(edges))
    assert compute_mass(*load_runs(tmp_path, axes="TXY")) == approx(expected, rel=1e-6)


def test_array_reader_conserves_mass_on_a_lagrangian_1d_mesh(tmp_path):
    widths = 0.5 + sample_uniform(5, 20).astype(float)
    nodes = np.cumulative_sum(widths, axis=1, include_initial=True) + np.arange(5)[:, None]
    np.savez(tmp_path / "run.npz", x=nodes, density=1 / widths)
    (actual,) = load_runs(tmp_path, axes="TX")
    assert actual.is_1d
    assert compute_mass(actual) / actual.spacing[1] == approx(20, rel=1e-6)


def test_array_reader_conserves_mass_on_a_moving_curvilinear_mesh(tmp_path):
    scale = np.array([1, 0.9, 0.8])[:, None, None]
    x, y = np.meshgrid(np.arange(12.0), np.arange(8.0), indexing="ij")
    density = RUN["density"][0] / scale
    np.savez(tmp_path / "run.npz", x=scale * x + 0.3 * y, y=y + 0 * scale, density=density)
    assert compute_mass(*load_runs(tmp_path, axes="TXY")) == approx(density[0].sum(), rel=1e-6)


@pytest.mark.parametrize("template", ["shot/{}.npy", "shot_{}.npy", "{}_shot.npy"])
def test_files_of_one_field_each_are_merged(tmp_path, template):
    for name, values in ARRAYS.items():
        save_array(tmp_path / template.format(name), values)
    for name, values in COORDINATES.items():
        save_array((tmp_path / template).with_name(f"{name}.npy"), values)
    (actual,) = load_runs(tmp_path, axes="TXY", names=list(FIELDS))
    assert actual.name == "shot"
    assert_runs_equal(actual, RUN)


@pytest.mark.parametrize(
    "template",
    [
        "{name}_t{t:.2f}.npy",
        "{name}_{i:03d}_t={t:g}.npy",
        "{t:g}/{name}.npy",
        "{name}/{t:.1e}.npy",
    ],
)
def test_times_come_from_file_and_directory_names(tmp_path, template):
    for name in FIELDS:
        for index, time in enumerate(RUN.times):
            path = tmp_path / "shot" / template.format(name=name, i=index, t=time)
            save_array(path, RUN[name][index])
    (actual,) = load_runs(tmp_path, axes="XY", names=list(FIELDS))
    assert actual.name == "shot"
    assert_runs_equal(actual, RUN, has_spacing=False)


def test_numbers_after_a_point_are_not_times(tmp_path):
    for index in range(12):
        save_array(tmp_path / f"run_{index // 6}.{index % 6:04d}.npy", RUN["density"][0])
    actual = {run.name: run.times[-1] for run in load_runs(tmp_path, axes="XY", names=["p"])}
    assert actual == {"run_0": 5, "run_1": 5}


def test_times_come_from_a_side_file(tmp_path):
    for index, frame in enumerate(RUN["density"]):
        np.savez(tmp_path / f"{index:04d}_dump.npz", density=frame)
    table = np.stack([np.arange(6), RUN.times], 1)
    np.savetxt(tmp_path / "times.csv", table, delimiter=",", header="frame,time", comments="")
    assert load_runs(tmp_path, axes="XY")[0].times == approx(RUN.times)


def test_directories_of_runs_with_one_frame_stay_separate(tmp_path):
    for index in range(3):
        (tmp_path / f"run{index}").mkdir()
        np.savez(tmp_path / f"run{index}/final.npz", density=RUN["density"][0], time=index)
    assert [run.name for run in load_runs(tmp_path, axes="XY")] == ["run0", "run1", "run2"]


@pytest.mark.parametrize("restart", ["shot_restart1.npz", "restart/shot.npz"])
def test_restart_replaces_the_frames_that_it_repeats(tmp_path, restart):
    (tmp_path / "restart").mkdir()
    stale_frames = RUN["density"][:4] * np.array([1, 1, 0, 0])[:, None, None]
    np.savez(tmp_path / "shot.npz", density=stale_frames, time=RUN.times[:4])
    np.savez(tmp_path / restart, density=RUN["density"][2:], time=RUN.times[2:])
    (actual,) = load_runs(tmp_path, axes="TXY")
    np.testing.assert_array_equal(actual["density"], RUN["density"])


@pytest.mark.parametrize("first_part_length", [3, 4], ids=["adjacent", "overlapping"])
@pytest.mark.parametrize(("factor", "run_count"), [(1, 1), (2, 2)], ids=["same", "other"])
def test_numbered_restarts_are_joined_only_if_frames_continue(
    tmp_path, first_part_length, factor, run_count
):
    parts = {1: (1, slice(first_part_length)), 2: (factor, slice(3, None))}
    for number, (scale, frames) in parts.items():
        path = tmp_path / f"shot_restart_{number}.npz"
        np.savez(path, density=scale * RUN["density"][frames], time=RUN.times[frames])
    assert len(load_runs(tmp_path, axes="TXY")) == run_count
    assert ("not joined" in read_notes(tmp_path, axes="TXY")) == (run_count == 2)


def test_axes_option_notes_skipped_xdmf_files(tmp_path):
    np.savez(tmp_path / "shot.npz", density=RUN["density"])
    for name in ("shot.npz.xdmf", "mesh_0.xmf", "mesh_1.xmf"):
        (tmp_path / name).touch()
    assert read_notes(tmp_path, axes="TXY").endswith("--axes selects plain arrays: mesh*.xmf")


@pytest.mark.parametrize("reading", [{"mask_nan": True}, {"masked": {"solid": (1, 1)}}])
def test_solid_cells_are_masked(tmp_path, reading):
    is_solid = sample_uniform(6, 11, 7) > 0.8
    np.savez(tmp_path / "run.npz", p=np.where(is_solid, np.nan, RUN["density"]), solid=is_solid)
    (actual,) = load_runs(tmp_path, axes="TXY", reading=reading)
    np.testing.assert_array_equal(actual["coverage"], ~is_solid)
    np.testing.assert_array_equal(actual["p"], RUN["density"] * ~is_solid)


def test_nodes_on_the_axis_get_their_ring_volumes(tmp_path):
    np.savez(tmp_path / "run.npz", density=RUN["density"], y=np.arange(7.0))
    description = Description(geometry="axisymmetric", impact_axis="x")
    (actual,) = load_runs(tmp_path, axes="TXY", description=description)
    expected = np.array([0.25, 2, 4, 6, 8, 10, 12]) / 6.5**2
    assert actual.description.compute_volume_fractions((11, 7)).sum(0) == approx(expected)


def test_size_conserves_mass_with_nodes_on_the_axis(tmp_path):
    np.savez(tmp_path / "run.npz", density=RUN["density"], y=np.arange(7.0))
    description = Description(geometry="axisymmetric", impact_axis="x")
    (actual,) = load_runs(tmp_path, axes="TXY", description=description, size=(11, 3))
    rings = np.diff((actual.origin[1] + actual.spacing[1] * np.arange(4)) ** 2)
    assert actual["density"] @ rings == approx(RUN["density"] @ [0.25, 2, 4, 6, 8, 10, 12])
