import numpy as np
import pytest
from pytest import approx

from mstm_tf.search.evolution import run_evolutionary_search
from mstm_tf.search.objectives import Constraint, OptimizationProblem
from tests.search.paraboloids import SPACE, evaluate_designs

PROBLEM = OptimizationProblem({"near": 1}, [Constraint.parse_text("sum >= 1")])
BUDGET = 512


@pytest.fixture(scope="module")
def trials():
    return run_evolutionary_search(SPACE, PROBLEM, evaluate_designs, BUDGET, 0)


def test_evolutionary_search_uses_its_budget(trials):
    assert len(trials) == BUDGET


def test_evolutionary_search_finds_constrained_optimum(trials):
    assert PROBLEM.rank_trials(trials)[0].design == approx({"a": 0.5, "b": 0.5, "c": 7}, abs=0.04)


def test_evolutionary_search_is_reproducible(trials):
    repeated = run_evolutionary_search(SPACE, PROBLEM, evaluate_designs, BUDGET, 0)
    assert [trial.design for trial in repeated] == [trial.design for trial in trials]


def test_evolutionary_search_finds_pareto_front():
    problem = OptimizationProblem({"near": 1, "far": 1})
    trials = run_evolutionary_search(SPACE, problem, evaluate_designs, BUDGET, 0)
    front = problem.find_pareto_front(trials)
    a, b = np.array([[trial.design[name] for name in "ab"] for trial in front]).T
    # The exact front is the segment from (0, 0) to (1, 1). Its midpoint and ends come first.
    assert np.median(np.abs(a - b)) < 0.1
    assert a[0] == approx(0.5, abs=0.1)
    assert sorted(a[1:3]) == approx([0, 1], abs=0.15)
