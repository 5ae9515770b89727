"""Resampling meshes. VTK's own cell sizes give the expected masses."""

import numpy as np
import pytest
import pyvista
from pytest import approx

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.builder import build_dataset, is_dataset_current
from mstm_tf.data.meshes import spool
from mstm_tf.data.meshes.polygons import Polygons, TargetGrid
from mstm_tf.reporting.dataset_summary import format_dataset_summary
from tests.data.reading import compute_mass, load_runs, read_notes
from tests.synthetic import sample_uniform


def create_mesh(squeeze=0.0, is_triangular=False):
    """Return a distorted mesh with fixed cell masses, whose left side has moved by `squeeze`."""
    x, y = np.meshgrid(np.linspace(0, 1, 13), np.linspace(0, 1, 9), indexing="ij")
    x = x + squeeze * (1 - x) * (1 - y / 2) + 0.05 * np.sin(np.pi * x) * np.cos(5 * y)
    mesh = pyvista.StructuredGrid(x, y + 0.05 * np.sin(np.pi * y) * x, 0 * x)
    mesh = mesh.triangulate() if is_triangular else mesh.cast_to_unstructured_grid()
    mesh["mass"] = 1 + sample_uniform(mesh.n_cells)
    mesh["density"] = mesh["mass"] / mesh.compute_cell_sizes()["Area"]
    mesh["pressure"] = np.full(mesh.n_cells, 3.0)
    mesh["velocity"] = sample_uniform(mesh.n_cells, 3) * [1, 1, 0]
    mesh["part"] = 5 * (np.arange(mesh.n_cells) % 2)
    return mesh


def write_series(directory, speed=0.1, **options):
    directory.mkdir(exist_ok=True)
    for index in range(4):
        create_mesh(speed * index, **options).save(directory / f"frame{index}.vtu")
    return directory


def test_compute_weights_gives_the_exact_overlaps_of_a_triangle():
    triangle = Polygons(np.array([[0.0, 2, 0], [0, 0, 2]]), np.arange(3), np.array([0, 3]))
    actual = triangle.compute_weights(TargetGrid((2, 2), ((0, 2), (0, 2))))
    assert actual.toarray().ravel() == approx([1, 0.5, 0.5, 0])


@pytest.mark.parametrize("size", [None, (5, 3), (40, 31)])
@pytest.mark.parametrize("is_triangular", [False, True])
def test_moving_mesh_conserves_mass_and_momentum(tmp_path, is_triangular, size):
    (actual,) = load_runs(write_series(tmp_path, is_triangular=is_triangular), size=size)
    mesh = create_mesh(is_triangular=is_triangular)
    momentum = (actual["density"] * actual["velocity_x"]).sum((1, 2)) * np.prod(actual.spacing)
    assert compute_mass(actual) == approx(mesh["mass"].sum(), rel=1e-6)
    assert momentum == approx(mesh["mass"] @ mesh["velocity"][:, 0], rel=1e-5)


def test_moving_mesh_masks_the_cells_that_it_leaves(tmp_path):
    (actual,) = load_runs(write_series(tmp_path), fill=-1.0)
    expected = [create_mesh(0.1 * index).area for index in range(4)]
    assert compute_mass(actual, "coverage") == approx(expected, rel=1e-5)
    assert actual["pressure"] == approx(np.where(actual["coverage"] > 0, 3, -1), rel=1e-5)


def test_integer_field_keeps_its_values(tmp_path):
    assert set(np.unique(load_runs(write_series(tmp_path))[0]["part"])) == {0, 5}


@pytest.mark.parametrize("impact_axis", ["x", "y"])
def test_axisymmetric_mesh_conserves_the_mass_of_its_rings(tmp_path, impact_axis):
    mesh = create_mesh(0.2, is_triangular=True)
    mesh.save(tmp_path / "frame.vtu")
    description = Description(geometry="axisymmetric", impact_axis=impact_axis)
    (actual,) = load_runs(tmp_path, description=description, size=(7, 5))
    axis = description.radial_axis
    radii = np.meshgrid(*actual.cell_centers, indexing="ij")[axis]
    expected = mesh["mass"] @ mesh.cell_centers().points[:, axis]
    assert (actual["density"] * radii).sum() * np.prod(actual.spacing) == approx(expected, rel=1e-6)


def test_cells_of_a_lower_dimension_are_ignored(tmp_path):
    mesh = create_mesh()
    edges = mesh.extract_feature_edges().cast_to_unstructured_grid()
    mesh.merge(edges).save(tmp_path / "frame.vtu")
    assert compute_mass(*load_runs(tmp_path)) == approx(mesh["mass"].sum(), rel=1e-6)


def test_reading_bounds_crop_the_mesh(tmp_path):
    (actual,) = load_runs(write_series(tmp_path), reading={"x": (0.5, 1)})
    assert (actual.origin[0], actual.spacing[0] * actual.frames.shape[1]) == approx((0.5, 0.5))
    assert "outside the grid's bounds" in read_notes(tmp_path, reading={"x": (0.5, 1)})


def test_static_mesh_computes_its_weights_once(tmp_path, monkeypatch):
    calls = []
    compute_weights = Polygons.compute_weights
    monkeypatch.setattr(
        Polygons, "compute_weights", lambda *args: calls.append(1) or compute_weights(*args)
    )
    for name in "abc":
        write_series(tmp_path / name, speed=0)
    assert (len(load_runs(tmp_path, size=(9, 2))), len(calls)) == (3, 1)


def test_full_spool_gives_the_same_frames(tmp_path, monkeypatch):
    (expected,) = load_runs(write_series(tmp_path))
    monkeypatch.setattr(spool, "MAX_SPOOL_BYTES", 0)
    monkeypatch.setattr(spool, "_OPEN_FILES", {})
    np.testing.assert_array_equal(load_runs(tmp_path)[0].frames, expected.frames)


def test_overlapping_blocks_are_rejected(tmp_path):
    pyvista.MultiBlock([create_mesh(), create_mesh(0.2)]).save(tmp_path / "frame.vtm")
    with pytest.raises(InputError, match="the cells of frame 0 overlap"):
        load_runs(tmp_path)


@pytest.fixture(scope="module")
def mesh_dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("meshes")
    for index, speed in enumerate([-0.1, 0.05, 0.1]):
        write_series(directory / f"run{index}", speed)
    return build_dataset([directory], tmp_path_factory.mktemp("data"), ReadOptions()), directory


def test_stored_options_put_a_single_frame_on_the_training_grid(mesh_dataset):
    dataset, directory = mesh_dataset
    expected = dataset.read_trajectory(dataset.manifest.runs[2])
    (actual,) = load_runs(
        directory / "run2/frame0.vtu", mesh_grid=dataset.manifest.read_options.mesh_grid
    )
    np.testing.assert_array_equal(actual.frames, expected.frames[:1])
    assert is_dataset_current(dataset, [directory], ReadOptions(), None)


def test_summary_reports_the_resampling(mesh_dataset):
    assert "Note     resampled from its mesh" in format_dataset_summary(mesh_dataset[0].manifest)
