"""Synthetic pulse runs and the models that are trained on them, as pytest fixtures."""

import shutil
from unittest import mock

import pytest

from mstm_tf.calibrate import calibrate
from mstm_tf.fit import fit
from mstm_tf.ingest import ingest
from tests.synthetic import TINY_PAPER, write_runs


@pytest.fixture(scope="session")
def raw(create_shared_directory):
    """A directory of 10 simulation files."""
    return create_shared_directory("raw", write_runs)


@pytest.fixture(scope="session")
def data(create_shared_directory, raw):
    """The data set of `raw`."""
    return create_shared_directory("data", lambda path: ingest(raw, out=path))


@pytest.fixture(scope="session")
def residual_run(create_shared_directory, raw):
    """The run directory of a residual model that is trained on `raw`."""

    def train_model(path):
        # Tracing takes time in proportion to `unroll`, and a validation as long as an epoch.
        with mock.patch("mstm_tf.training.loop._MAX_VALIDATIONS_BY_EPOCH", 5):
            fit(raw, out=path, epochs=30, batch=12, unroll=1)

    return create_shared_directory("residual", train_model)


@pytest.fixture(scope="session")
def paper_run(create_shared_directory, data):
    """The run directory of a small paper model that is trained on `data`."""
    return create_shared_directory(
        "paper", lambda path: fit(data, out=path, epochs=2, **TINY_PAPER)
    )


@pytest.fixture(scope="session")
def calibration_runs(create_shared_directory):
    """A directory of 12 simulation files that no model is trained on."""
    return create_shared_directory("calibration", lambda path: write_runs(path, 12, 40))


@pytest.fixture(scope="session")
def calibrated_run(create_shared_directory, residual_run, calibration_runs):
    """A copy of `residual_run` that is calibrated on `calibration_runs`."""
    return create_shared_directory(
        "calibrated", lambda path: calibrate(shutil.copytree(residual_run, path), calibration_runs)
    )
