from dataclasses import replace

import pytest
from pytest import approx

from mstm_tf.search.objectives import Constraint, OptimizationProblem, Outcome
from mstm_tf.search.screening import refine_trials
from mstm_tf.search.selection import select_reported_trials
from tests.search.paraboloids import SPACE, create_trial

PROBLEM = OptimizationProblem({"b": -1}, [Constraint.parse_text("sum<=4")])
DESIGNS = [{"a": 0, "b": index / 64} for index in range(6 * 64)]


def evaluate_designs(designs):
    trials = map(create_trial, designs)
    return [replace(t, bounds={"sum": (t.predicted["sum"],) * 2}) for t in trials]


def screen_designs(factor):
    """Return the trials of `DESIGNS`, with `factor` times the true `sum`."""
    return [
        replace(t, predicted=Outcome(t.design | {"sum": factor * t.predicted["sum"]}))
        for t in map(create_trial, DESIGNS)
    ]


@pytest.mark.parametrize("factor", [0.9, 1, 1.1])
def test_refine_trials_finds_constraint_boundary_despite_screening_error(factor):
    refined = refine_trials(SPACE, PROBLEM, screen_designs(factor), evaluate_designs, 1)
    ranking = select_reported_trials(SPACE, PROBLEM, list(refined.values()))
    assert ranking[0].design["b"] == approx(4, abs=1 / 64)
    assert len(ranking) > 12
    assert len(refined) < 25


def test_refine_trials_finds_feasible_design_that_screening_rejects():
    problem = OptimizationProblem({"b": 1}, [Constraint.parse_text("sum>=5.5")])
    refined = refine_trials(SPACE, problem, screen_designs(0.9), evaluate_designs, 1)
    ranking = select_reported_trials(SPACE, problem, list(refined.values()))
    assert ranking[0].design["b"] == approx(5.5, abs=1 / 64)


def test_refine_trials_rejects_screening_that_finds_no_feasible_design():
    problem = OptimizationProblem({"b": -1}, [Constraint.parse_text("sum<=-1")])
    assert refine_trials(SPACE, problem, screen_designs(1.1), evaluate_designs, 3) is None


def test_refine_trials_rejects_screening_that_selects_censored_designs():
    def evaluate_censored_designs(designs):
        return [create_trial(design, ["sum"] if design["b"] > 3 else []) for design in designs]

    assert refine_trials(SPACE, PROBLEM, screen_designs(1), evaluate_censored_designs, 1) is None
