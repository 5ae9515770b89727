import numpy as np
from numpy.testing import assert_allclose

from mstm_tf.analysis.gaussian_process import GaussianProcess
from mstm_tf.core.sampling import sample_unit_cube

POINTS = sample_unit_cube(2, 16, seed=0)
OTHER_POINTS = sample_unit_cube(2, 32, seed=1)


def compute_values(points):
    return 100 + np.sin(2 * points[:, 0]) + points[:, 1] ** 2


def test_gaussian_process_interpolates_smooth_function():
    actual = GaussianProcess(POINTS, compute_values(POINTS)).predict_values(OTHER_POINTS)
    assert_allclose(actual, compute_values(OTHER_POINTS), atol=0.05)


def test_leave_one_out_matches_refitting_without_each_point():
    values = compute_values(POINTS) + np.random.default_rng(0).normal(0, 0.1, len(POINTS))
    process = GaussianProcess(POINTS, values)
    expected = [
        GaussianProcess(
            np.delete(POINTS, index, 0), np.delete(values, index), process.hyperparameters
        ).predict_values(POINTS[index, None])[0]
        for index in range(len(POINTS))
    ]
    # A refit also estimates the mean again.
    assert_allclose(process.predict_leave_one_out(), expected, atol=5e-3)


def test_leave_one_out_with_folds_ignores_value_of_own_run():
    predictions = []
    for offset in (0, 0.5):
        values = compute_values(POINTS) + offset * (np.arange(len(POINTS)) == 5)
        process = GaussianProcess(POINTS, values)
        folds = process.fit_fold_hyperparameters()
        process = GaussianProcess(POINTS, values, process.hyperparameters, folds)
        predictions.append(process.predict_leave_one_out()[5])
    assert_allclose(*predictions, atol=1e-4)


def test_gaussian_process_predicts_each_output_of_history():
    factors = np.array([0, 1, -3])
    process = GaussianProcess(POINTS, np.outer(compute_values(POINTS), factors))
    expected = np.outer(compute_values(OTHER_POINTS), factors)
    assert_allclose(process.predict_values(OTHER_POINTS), expected, atol=0.15)


def test_gaussian_process_reproduces_constant_exactly():
    assert (GaussianProcess(POINTS, np.full(16, 2.0)).predict_values(OTHER_POINTS) == 2).all()


def test_gaussian_process_without_parameters_predicts_mean():
    values = compute_values(POINTS)
    actual = GaussianProcess(POINTS[:, :0], values).predict_values(OTHER_POINTS[:1, :0])
    assert_allclose(actual, values.mean())
