import numpy as np
import pytest
from pytest import approx

from mstm_tf.search.acquisition import Criterion, GaussianProcessModel
from mstm_tf.search.objectives import Constraint, OptimizationProblem
from mstm_tf.search.samples import Samples
from mstm_tf.search.trust_region import (
    INITIAL_RADIUS,
    TrustRegion,
    compute_radius,
    partition_samples,
)

CRITERION = Criterion(
    OptimizationProblem({"cost": 1}, [Constraint("sum", "<=", 1)]), np.zeros(1), np.ones(1)
)


@pytest.mark.parametrize(
    ("cost", "violation", "factor"), [(0, 0, 1.4), (2, 0, 0.5), (0, 1, 0.5), (np.nan, np.inf, 0.5)]
)
def test_compute_radius_grows_only_after_feasible_improvement(cost, violation, factor):
    costs = np.array([[1]] + [[cost]] * 8)
    actual = compute_radius(costs, np.array([0] + [violation] * 8), np.array([1] + [2] * 8), 4)
    assert actual == approx(factor * INITIAL_RADIUS)


def test_compute_radius_restarts_after_collapse():
    batches = np.repeat(np.arange(6), 8)
    assert compute_radius(np.ones((48, 1)), np.zeros(48), batches, 4) == INITIAL_RADIUS


def test_partition_samples_separates_distant_optima():
    points = np.array([[0.1], [0.15], [0.8], [0.9]])
    samples = Samples(points, np.array([[2, 0], [1, 0], [4, 0], [3, 0]]), np.ones(4))
    actual = [basin.points.ravel().tolist() for basin in partition_samples(samples, CRITERION, 4)]
    assert actual == [[0.1, 0.15], [0.8, 0.9]]


@pytest.mark.parametrize(("radius", "expected"), [(0.5, [0.6, 0.4]), (0.1, [0.4, 0.4])])
def test_find_optima_reaches_constrained_minimum_within_region(radius, expected):
    points = np.random.default_rng(0).random((40, 2))
    values = np.column_stack([((points - [0.9, 0.7]) ** 2).sum(1), points.sum(1)])
    region = TrustRegion(np.array([0.3, 0.3]), radius)
    assert region.find_optima(GaussianProcessModel(points, values), CRITERION)[0] == approx(
        expected, abs=0.01
    )
