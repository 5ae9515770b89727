"""Files that earlier releases stored still open completely. Never regenerate `tests/stored`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from mstm_tf import load_model
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.readers import read_file
from mstm_tf.evaluate import evaluate
from mstm_tf.models.card import Card
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.rollout import rollout
from tests.training.runner import train_weights

VERSION_1 = Path(__file__).with_name("stored") / "1"
VERSION_2 = VERSION_1.with_name("2")
VERSION_4 = VERSION_1.with_name("4")


def extend_run(stored_run, directory, **options):
    """Train a copy of `stored_run` to 2 epochs, and return the old and the new checkpoint."""
    run = shutil.copytree(stored_run, directory / "run")
    train_weights(VERSION_1 / "data", run, epochs=2, **options)
    return [np.load(path / "checkpoint.npz") for path in (stored_run, run)]


def test_stored_dataset_matches_its_source():
    dataset = Dataset.find_in(VERSION_1 / "data")
    (source,) = read_file(VERSION_1 / "run1.hdf5")
    actual = dataset.read_frames(dataset.manifest.runs[1])
    np.testing.assert_array_equal(actual, source.load().frames)
    assert dataset.manifest.description == source.description


@pytest.mark.parametrize(
    ("model", "source"),
    [
        (VERSION_1 / "paper", VERSION_1 / "run1.hdf5"),
        (VERSION_1 / "residual", VERSION_1 / "run1.hdf5"),
        (VERSION_2 / "residual", VERSION_2 / "residual.hdf5"),
        (VERSION_4 / "corrector", VERSION_4 / "coarse.hdf5"),
    ],
    ids=["paper-1", "residual-1", "residual-2", "corrector-4"],
)
def test_stored_model_reproduces_its_rollout(model, source, tmp_path):
    expected = read_file(model.with_suffix(".hdf5"))[0].load()
    actual = rollout(model, source=source, out=tmp_path / "out.hdf5")
    assert_allclose(actual.frames, expected.frames, atol=1e-4)


def test_stored_model_keeps_its_calibration():
    assert Surrogate.load(VERSION_2 / "residual").calibration.intervals["impulse"].width == 0.25


def test_stored_emulator_reproduces_its_estimate():
    row = load_model(VERSION_4 / "corrector").predict_quantities({"speed": 0.93}).iloc[0]
    assert row.iloc[1:4].tolist() == approx([0.557999, 0.553520, 0.562514], abs=1e-5)


def test_stored_run_reproduces_its_evaluation(tmp_path):
    expected = Card.read(VERSION_1 / "paper").scores["mse"]["mean"]
    results = evaluate(VERSION_1 / "paper", VERSION_1 / "data", out=tmp_path)
    assert results["model"]["mse"]["mean"] == approx(expected, rel=1e-4)
    assert "design_interpolation" in results["baselines"]


def test_stored_run_can_be_extended(tmp_path):
    options = {"model": "paper", "lstm_layers": 2, "lstm_units": 2, "batch": 10}
    old, new = extend_run(VERSION_1 / "paper", tmp_path, **options)
    assert len(new["validations"]) == 2
    assert new["validations"][0].tolist() == old["validations"][0].tolist()


def test_stored_checkpoint_without_weight_average_can_be_extended(tmp_path):
    old, new = extend_run(VERSION_2 / "run", tmp_path)
    assert "average/0" not in old
    assert new["steps"] == 2 * old["steps"]
    assert new["validations"][0].tolist() == old["validations"][0].tolist()
    assert_allclose(new["average/0"], old["weights/0"], atol=0.05)
