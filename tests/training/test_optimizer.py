import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from mstm_tf.framework import tf
from mstm_tf.training.optimizer import Optimizer, WeightAverage

KERNEL_GRADIENT = np.random.default_rng(0).normal(size=(3, 3, 4, 8)) * np.geomspace(1, 30, 8)


@pytest.fixture(scope="module")
def muon_update():
    """The first update of a zero kernel by `KERNEL_GRADIENT`, at a learning rate of 1."""
    kernel = tf.Variable(tf.zeros(KERNEL_GRADIENT.shape))
    optimizer = Optimizer([kernel], [True], None)
    optimizer.apply_gradients([KERNEL_GRADIENT.astype(np.float32)], 1.0, 1.0)
    return kernel.numpy()


@pytest.fixture(scope="module")
def averaged_variable():
    """A variable that rose from 0 to 1 with a noise of ±1, and its moving average."""
    variable = tf.Variable(0.0)
    average = WeightAverage([variable], 0.03)
    update_average = tf.function(average.update_average)
    for step in range(1, 1001):
        variable.assign(step / 1000 + (-1) ** step)
        update_average(tf.constant(float(step)))
    return variable, average


def test_adam_with_clipping_matches_published_algorithm():
    variable = tf.Variable(tf.zeros(6))
    optimizer = Optimizer([variable], [False], 2.0)
    expected = np.zeros(6)
    first_moment = np.zeros(6)
    second_moment = np.zeros(6)
    for step, gradient in enumerate(np.random.default_rng(0).normal(size=(5, 6)), 1):
        optimizer.apply_gradients(
            [gradient.astype(np.float32)], tf.constant(0.1), tf.constant(float(step))
        )
        clipped = gradient * min(1, 2 / np.linalg.norm(gradient))
        first_moment = 0.9 * first_moment + 0.1 * clipped
        second_moment = 0.999 * second_moment + 0.001 * clipped**2
        scale = np.sqrt(second_moment / (1 - 0.999**step)) + 1e-8
        expected -= 0.1 * first_moment / (1 - 0.9**step) / scale
    assert_allclose(variable, expected, atol=1e-5)


def test_muon_equalizes_singular_values(muon_update):
    singular_values = np.linalg.svd(muon_update.reshape(36, 8), compute_uv=False)
    assert singular_values.max() / singular_values.min() < 1.8


def test_muon_update_has_magnitude_of_adam(muon_update):
    assert muon_update.std() == approx(0.2, rel=0.3)


def test_muon_update_opposes_gradient(muon_update):
    assert (muon_update * KERNEL_GRADIENT).sum() < 0


def test_weight_average_follows_trend_without_noise(averaged_variable):
    variable, average = averaged_variable
    with average.swap_weights():
        assert variable.numpy() == approx(1, abs=0.03)


def test_swap_weights_restores_latest_values(averaged_variable):
    variable, average = averaged_variable
    with average.swap_weights():
        pass
    assert variable.numpy() == 2
