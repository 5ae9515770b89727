"""A constraint applies only if the training data obey it."""

import msgspec
import numpy as np
import pytest

from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.workflows.training import prepare_training
from tests.synthetic import DESCRIPTION, create_pulse
from tests.training.runner import create_fit_options, train_weights

PULSE_SPEEDS = (1.0, 1.1, 1.2)


@pytest.fixture
def prepare_card(tmp_path):
    """`prepare_card(runs)` returns the card that `fit` creates for `runs`."""

    def get_card(runs):
        for index, run in enumerate(runs):
            write_trajectory(run, tmp_path / f"raw/{index}.hdf5")
        with prepare_training(create_fit_options(tmp_path / "raw", tmp_path / "run")) as run:
            return run.card

    return get_card


def create_gaussian_wave(amplitude):
    """Return 24 frames of a smooth wave that moves 1.5 cells a frame into material at rest."""
    t, x, _ = np.meshgrid(np.arange(24), np.arange(48), np.arange(6), indexing="ij")
    wave = amplitude * np.exp(-(((x - 5 - 1.5 * t) / 3) ** 2))
    return Trajectory(
        name="wave",
        fields=("pressure", "velocity_x", "velocity_y"),
        times=np.arange(24.0),
        frames=np.stack([wave, wave, 0 * wave], -1, dtype=np.float32),
    )


def test_card_omits_mass_conservation_if_mass_drifts(prepare_card):
    runs = [create_pulse(speed=speed) for speed in PULSE_SPEEDS]
    for run in runs:
        run["density"][:] *= np.linspace(1, 0.99, 9, dtype=np.float32)[:, None, None]
    assert not prepare_card(runs).conserves_mass


def test_card_omits_mass_conservation_if_boundaries_are_unknown(prepare_card):
    description = msgspec.structs.replace(DESCRIPTION, boundaries={})
    runs = [create_pulse(speed=speed, description=description) for speed in PULSE_SPEEDS]
    assert not prepare_card(runs).conserves_mass


def test_card_omits_floor_of_field_with_negative_values(prepare_card):
    runs = [create_pulse(speed=speed) for speed in PULSE_SPEEDS]
    for run in runs:
        run["pressure"][:] -= 0.01
    assert prepare_card(runs).non_negative == ["density", "material"]


def test_trained_model_propagates_gaussian_wave(tmp_path):
    for index, amplitude in enumerate(np.linspace(0.5, 1, 24)):
        write_trajectory(create_gaussian_wave(amplitude), tmp_path / f"raw/{index}.hdf5")
    options = {"epochs": 4, "fold_count": 0, "window": 2, "lstm_layers": 1}
    run = train_weights(tmp_path / "raw", tmp_path / "run", **options)
    # A gate that erodes the wave keeps the validation MSE near 1e-2, however long the training.
    assert np.load(run / "weights.npz")["score"] < 1e-3
