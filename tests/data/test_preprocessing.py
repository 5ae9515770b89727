import msgspec
import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data import preprocessing
from mstm_tf.data.builder import build_dataset, is_dataset_current
from mstm_tf.data.writers.well import write_trajectory
from tests.data.reading import load_runs
from tests.synthetic import create_pulse

RUN = create_pulse(frames=12)


def test_fill_replaces_nan(tmp_path):
    frames = RUN.frames.copy()
    frames[2, 0, 0, 1] = np.nan
    write_trajectory(RUN.with_frames(frames), tmp_path / "run.hdf5")
    (actual,) = load_runs(tmp_path, fill=0.0)
    np.testing.assert_array_equal(actual.frames, np.nan_to_num(frames))


def test_stride_and_size_update_the_grid(tmp_path):
    write_trajectory(RUN, tmp_path / "run.hdf5")
    (actual,) = load_runs(tmp_path, every=2, size=(4, 3))
    assert actual.frames.shape == (6, 4, 3, 3)
    assert actual.parameters == approx({"speed": 1, "dx": 1.1 / 4, "dy": 1.4 / 3, "dt": 0.1})


def test_size_conserves_mass(tmp_path):
    write_trajectory(RUN, tmp_path / "run.hdf5")
    (actual,) = load_runs(tmp_path, every=2, size=(4, 3))
    assert actual["density"].mean((1, 2)) == approx(RUN["density"][::2].mean((1, 2)), rel=1e-5)


def write_material_run(path, last_value):
    """Write blocks of the IDs 1, 1, 1 and 5, which have the mean 2 and the mode 1."""
    run = create_pulse(cells=(4, 4))
    run["material"][:] = np.tile([[1, 1], [1, 5]], (2, 2))
    run["material"][-1, -1, -1] = last_value
    write_trajectory(run, path)


@pytest.mark.parametrize(("last_value", "expected"), [(5, 1), (4.5, 2)])
def test_size_resamples_the_material_identically_in_all_runs_and_chunks(
    tmp_path, monkeypatch, last_value, expected
):
    monkeypatch.setattr(preprocessing, "CHUNK_BYTES", 1)
    write_material_run(tmp_path / "run0.hdf5", 5)
    write_material_run(tmp_path / "run1.hdf5", last_value)
    for run in load_runs(tmp_path, size=(2, 2)):
        np.testing.assert_array_equal(run["material"][:, 0, 0], expected)


def build_stored_options(tmp_path, last_value):
    write_material_run(tmp_path / "training.hdf5", last_value)
    sources = [tmp_path / "training.hdf5"]
    dataset = build_dataset(sources, tmp_path / "data", ReadOptions(size=(2, 2)), min_runs=1)
    assert is_dataset_current(dataset, sources, ReadOptions(size=(2, 2)), None)
    return msgspec.structs.asdict(dataset.manifest.read_options)


def test_stored_options_average_an_integer_material_as_in_training(tmp_path):
    write_material_run(tmp_path / "new.hdf5", 5)
    (actual,) = load_runs(tmp_path / "new.hdf5", **build_stored_options(tmp_path, 4.5))
    np.testing.assert_array_equal(actual["material"], 2)


def test_stored_options_reject_fractions_in_a_material_of_ids(tmp_path):
    write_material_run(tmp_path / "new.hdf5", 4.5)
    with pytest.raises(InputError, match=r"new\.hdf5: material has fractional values"):
        load_runs(tmp_path / "new.hdf5", **build_stored_options(tmp_path, 5))
