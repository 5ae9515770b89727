import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad

from mstm_tf.analysis.gaussian_process import GaussianProcess
from mstm_tf.search.acquisition import (
    Candidates,
    Criterion,
    GaussianProcessModel,
    Normal,
    compute_log_improvement,
    select_batch,
)
from mstm_tf.search.objectives import Constraint, OptimizationProblem


def create_criterion(*constraints):
    problem = OptimizationProblem({"cost": 1}, list(map(Constraint.parse_text, constraints)))
    return Criterion(problem, np.zeros(1), np.ones(1))


@pytest.mark.parametrize("score", [3, 0, -2, -5.9, -6.1, -50])
def test_compute_log_improvement_matches_quadrature(score):
    # The density's value at the incumbent is factored out, so that the integral cannot underflow.
    integral, _ = quad(lambda gain: gain * np.exp(score * gain - gain**2 / 2), 0, np.inf)
    expected = np.log(2 * integral / np.sqrt(2 * np.pi)) - score**2 / 2
    actual = compute_log_improvement(Normal(np.array([-2.0 * score]), np.array([2.0])), 0)
    assert actual[0] == approx(expected, abs=0.01)


@pytest.mark.parametrize(("text", "expected"), [("m<=2", 0), ("m>=2", 0), ("m<2", 1), ("m>2", 1)])
def test_criterion_treats_limit_as_operator_says(text, expected):
    assert np.sign(create_criterion(text).compute_violations(np.array([[0.0, 2.0]]))) == expected


def test_select_batch_takes_known_candidates_in_order_and_infeasible_last():
    values = np.array([[3.0, 0], [0, 1.1], [1, 0], [2, 0], [1.5, 0]])
    points = np.array([[0], [0.2], [0.4], [0.6], [0.41]])
    no_correction = GaussianProcessModel(np.zeros((1, 1)), np.zeros((1, 2)))
    criteria = [create_criterion("m<=1")] * 5
    choices = select_batch(no_correction, Candidates(points, values), criteria, values[:0], 0.05)
    assert [choice.row for choice in choices] == [2, 3, 0, 1]


def test_select_batch_follows_risky_choice_with_safe_one():
    """Each candidate has the same unknown error in `m`, whose deviation is about 0.1."""
    surrogate = GaussianProcessModel(np.zeros((4, 1)), np.array([[0, 0.1], [0, -0.1]] * 2))
    values = np.array([[0, 0.95], [-0.01, 1.05], [-0.02, 1.1], [0.5, 0.5]])
    candidates = Candidates(np.array([[0.0], [0.01], [0.02], [0.03]]), values)
    criteria = [create_criterion("m<=1")] * 3
    choices = select_batch(surrogate, candidates, criteria, np.array([[1.0, 0]]), 0)
    assert choices[0].row == 0
    assert 3 in [choice.row for choice in choices]


def test_predict_covariances_matches_scikit_learn():
    points = np.random.default_rng(0).random((12, 2))
    known, (new, *others) = points[:8], points[8:]
    process = GaussianProcess(known, np.sin(4 * known).sum(1))
    _, expected = process._regressor.predict(points[8:], return_cov=True)
    actual = process.predict_covariances(np.array(others), new)
    assert actual == approx(process._scale**2 * expected[0, 1:])
