"""Each layout gives the same plane or average of one 3D field."""

import h5py
import numpy as np
import pytest
import pyvista
from pytest import approx

from mstm_tf.core.errors import InputError, MissingOptionError
from mstm_tf.options import build_read_options
from tests.data.reading import load_runs
from tests.synthetic import sample_uniform

SHAPE = (5, 4, 3)
DENSITY = 1 + sample_uniform(*SHAPE)
VELOCITY = sample_uniform(*SHAPE, 3, seed=1)
CHANNELS = np.stack([DENSITY, *np.moveaxis(VELOCITY, -1, 0)])
CHANNEL_NAMES = ["density", "velocity_x", "velocity_y", "velocity_z"]
CENTERS = {axis: np.arange(count) + 0.5 for axis, count in zip("xyz", SHAPE)}


def write_arrays(directory):
    np.savez(
        directory / "run.npz",
        density=DENSITY.T[None],
        velocity=VELOCITY.transpose(2, 1, 0, 3)[None],
    )
    return {"axes": "TZYX"}


def write_well(directory):
    with h5py.File(directory / "run.h5", "w") as file:
        file.update({f"dimensions/{axis}": centers for axis, centers in CENTERS.items()})
        file["dimensions/time"] = [0.0]
        file["t0_fields/density"] = DENSITY[None, None]
        file["t1_fields/velocity"] = VELOCITY[None, None]
    return {}


def create_image():
    image = pyvista.ImageData(dimensions=np.add(SHAPE, 1))
    image.cell_data["density"] = DENSITY.ravel("F")
    image.cell_data["velocity"] = VELOCITY.reshape(-1, 3, order="F")
    return image


def write_image(directory):
    create_image().save(directory / "run.vti")
    return {}


def write_hexahedra(directory):
    create_image().to_hexahedra().save(directory / "run.vtu")
    return {}


def write_tetrahedra(directory):
    create_image().triangulate().save(directory / "run.vtu")
    return {"size": (4, 3)}


def write_pyclaw(directory):
    with h5py.File(directory / "claw0000.hdf", "w") as file:
        file["patch1/q"] = CHANNELS
        file["patch1"].attrs["t"] = 0
        for axis, count in zip("xyz", SHAPE):
            file["patch1"].attrs.update({f"{axis}.lower": 0, f"{axis}.upper": count})
    return {"names": CHANNEL_NAMES}


def write_clawpack(directory):
    (directory / "fort.t0000").write_text("\n".join(map(str, [0, len(CHANNELS), 1, 0, 3])))
    lines = ["1 patch_number", 1, *SHAPE, 0, 0, 0, 1, 1, 1, *CHANNELS.ravel("F")]
    (directory / "fort.q0000").write_text("\n".join(map(str, lines)))
    return {"names": CHANNEL_NAMES}


def write_professor(directory):
    with h5py.File(directory / "run.h5", "w") as file:
        file["fields"] = CHANNELS.transpose(0, 3, 2, 1)[None]
        file["inputs"] = [[0.0]]
    return {"names": CHANNEL_NAMES}


WRITERS = [write_arrays, write_well, write_image, write_hexahedra, write_tetrahedra]
WRITERS += [write_pyclaw, write_clawpack, write_professor]


@pytest.mark.parametrize("write_file", WRITERS)
def test_plane_selects_a_layer_of_cells(tmp_path, write_file):
    (actual,) = load_runs(tmp_path, reading={"plane": {"x": 2.0}}, **write_file(tmp_path))
    assert actual["density"][0] == approx(DENSITY[2], rel=1e-5)
    assert actual["velocity_y"][0] == approx(VELOCITY[2, ..., 2], rel=1e-5)


@pytest.mark.parametrize("write_file", WRITERS)
def test_average_conserves_mass_and_momentum(tmp_path, write_file):
    (actual,) = load_runs(tmp_path, reading={"average": "x"}, **write_file(tmp_path))
    assert actual["density"][0] == approx(DENSITY.mean(0), rel=1e-5)
    expected_momentum = (DENSITY * VELOCITY[..., 1]).mean(0)
    assert (actual["density"] * actual["velocity_x"])[0] == approx(expected_momentum, rel=1e-5)


@pytest.mark.parametrize("write_file", WRITERS)
def test_3d_file_without_a_choice_names_the_option(tmp_path, write_file):
    with pytest.raises(MissingOptionError, match=r"3D data.*reading\.plane\.z = 1\.5"):
        load_runs(tmp_path, **write_file(tmp_path))


def test_plane_outside_the_domain_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"z = 9 is outside the domain, z = \[0, 3\]"):
        load_runs(tmp_path, reading={"plane": {"z": 9}}, **write_arrays(tmp_path))


def test_plane_on_the_upper_boundary_selects_the_last_layer(tmp_path):
    (actual,) = load_runs(tmp_path, reading={"plane": {"y": 4}}, **write_pyclaw(tmp_path))
    np.testing.assert_array_equal(actual["density"][0], DENSITY[:, -1])


def test_describe_file_supplies_the_reading_table(tmp_path):
    (tmp_path / "data.toml").write_text('geometry = "planar"\nreading.plane.z = 0.5')
    actual = build_read_options(describe=tmp_path / "data.toml")
    assert (actual.settings.plane, actual.description.geometry) == ({"z": 0.5}, "planar")


def test_describe_file_rejects_a_plane_with_an_average(tmp_path):
    (tmp_path / "data.toml").write_text('[reading]\nplane.z = 0.5\naverage = "x"')
    with pytest.raises(InputError, match=r"data\.toml: give one axis"):
        build_read_options(describe=tmp_path / "data.toml")
