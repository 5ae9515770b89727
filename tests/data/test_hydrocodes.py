"""Output of hydrocodes. tools/write_fixtures.py wrote `hydrocodes/` with their own writers."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.errors import InputError
from tests.data.reading import compute_mass, load_runs, read_notes
from tests.synthetic import sample_uniform

FIXTURES = Path(__file__).with_name("hydrocodes")


def read_expected_mass(code):
    return np.loadtxt(FIXTURES / code / "mass.txt")


def test_amrex_reader_conserves_mass_across_levels():
    (actual,) = load_runs(FIXTURES / "amrex")
    assert (actual.name, actual.frames.shape) == ("amrex", (3, 32, 16, 1))
    assert actual.times == approx([0, 0.1, 0.2])
    assert compute_mass(actual) == approx(read_expected_mass("amrex"), rel=1e-6)


def test_mfem_reader_conserves_mass_on_a_curved_moving_mesh():
    (actual,) = load_runs(FIXTURES / "mfem")
    assert compute_mass(actual) == approx(read_expected_mass("mfem"), rel=1e-3)


def test_openfoam_reader_conserves_mass_and_masks_the_ramp():
    (actual,) = load_runs(FIXTURES / "openfoam")
    assert compute_mass(actual, "rho") == approx(read_expected_mass("openfoam"), rel=1e-5)
    assert compute_mass(actual, "coverage") == approx(1.7)
    assert actual.description.roles["velocity_x"] == "U_x"


def test_openfoam_reader_keeps_the_initial_time_if_it_has_the_selected_fields():
    assert "left out the initial time, which lacks rho" in read_notes(FIXTURES / "openfoam")
    (actual,) = load_runs(FIXTURES / "openfoam", reading={"fields": ["p", "U_x"]})
    assert actual.times == approx([0, 0.1, 0.2, 0.3])


def test_pyro_reader_converts_a_spherical_grid():
    (actual,) = load_runs(FIXTURES / "pyro", size=(40, 30))
    x, radius = np.meshgrid(*actual.cell_centers, indexing="ij")
    mass = (actual["density"] * 2 * np.pi * radius).sum() * np.prod(actual.spacing)
    assert mass == approx(read_expected_mass("pyro"), rel=1e-3)
    is_inside = actual["coverage"][0] == 1
    expected = (x / np.hypot(x, radius))[is_inside]
    assert actual["x-momentum"][0][is_inside] == approx(expected, abs=0.2)


def write_athena(path, density, x_faces, coordinates="cartesian"):
    """Write two mesh blocks along x, as Athena++'s documentation lays them out."""
    _, y_count, z_count = density.shape
    with h5py.File(path, "w") as file:
        file.attrs.update(
            Coordinates=np.bytes_(coordinates),
            DatasetNames=np.array([b"prim"]),
            VariableNames=np.array([b"rho"]),
            NumVariables=[1],
            MaxLevel=0,
            NumMeshBlocks=2,
            MeshBlockSize=[4, y_count, z_count],
            RootGridSize=density.shape,
            RootGridX1=[x_faces[0], x_faces[-1], np.divide(*np.diff(x_faces)[1::-1])],
            RootGridX2=[0.0, y_count, 1],
            RootGridX3=[0.0, z_count, 1],
            Time=0.0,
        )
        file["prim"] = np.stack(np.split(density.T, 2, -1))[None]
        file["Levels"] = [0, 0]
        file["x1f"] = [x_faces[:5], x_faces[4:]]
        file["x2f"] = [np.arange(y_count + 1.0)] * 2
        file["x3f"] = [np.arange(z_count + 1.0)] * 2


def test_athena_reader_conserves_mass_on_a_stretched_grid(tmp_path):
    density = 1 + sample_uniform(8, 3, 1)
    faces = np.cumsum(1.2 ** np.arange(9))
    write_athena(tmp_path / "blast.out1.00000.athdf", density, faces)
    expected = np.diff(faces) @ density.sum((1, 2))
    assert compute_mass(*load_runs(tmp_path), "rho") == approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("reading", "layers"), [({"average": "z"}, [0, 1]), ({"plane": {"z": 1.5}}, [1])]
)
def test_athena_reader_reduces_3d_data(tmp_path, reading, layers):
    density = 1 + sample_uniform(8, 3, 2)
    write_athena(tmp_path / "blast.out1.00000.athdf", density, np.arange(9.0))
    assert load_runs(tmp_path, reading=reading)[0]["rho"][0] == approx(density[..., layers].mean(2))


def test_athena_reader_rejects_polar_coordinates(tmp_path):
    write_athena(tmp_path / "disc.athdf", np.ones((8, 3, 1)), np.arange(9.0), "cylindrical")
    with pytest.raises(InputError, match="has the coordinates r, theta"):
        load_runs(tmp_path)


def write_clawpack(directory, patches, file_format):
    """Write `patches` of (values (equation, x, y), low corner, cell size) as AMRClaw does."""
    lines = []
    binary = b""
    for number, (values, low, size) in enumerate(patches, 1):
        header = {"grid_number": number, "AMR_level": number, "mx": values.shape[1]}
        header |= {"my": values.shape[2], "xlow": low, "ylow": low, "dx": size, "dy": size}
        lines += [*(f"{value:>12}    {label}" for label, value in header.items()), ""]
        binary += np.pad(values, [(0, 0), (2, 2), (2, 2)]).tobytes("F")
        for row in values.T if file_format == "ascii" else ():
            lines += [
                *(" ".join(f"{q:.8E}".replace("E-120", "-120") for q in cell) for cell in row),
                " ",
            ]
    (directory / "fort.q0000").write_text("\n".join(lines) + "\n")
    header = [0.5, 2, len(patches), 0, 2, 2, file_format]
    (directory / "fort.t0000").write_text("".join(f"{value}    label\n" for value in header))
    if file_format != "ascii":
        (directory / "fort.b0000").write_bytes(binary)


@pytest.mark.parametrize("file_format", ["ascii", "binary64"])
def test_clawpack_reader_uses_the_finest_patch(tmp_path, file_format):
    coarse, fine = sample_uniform(2, 2, 4, 2).astype(float)
    coarse[1] = 1e-120
    write_clawpack(tmp_path, [(coarse, 0, 1.0), (fine, 1, 0.5)], file_format)
    (actual,) = load_runs(tmp_path, names=["density", "energy"])
    expected = coarse[0].repeat(2, 0).repeat(2, 1)
    expected[2:6, 2:4] = fine[0]
    assert actual["density"][0] == approx(expected)
