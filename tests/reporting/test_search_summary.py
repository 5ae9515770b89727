from dataclasses import replace
from pathlib import Path

import pytest

from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.quantities import Quantity
from mstm_tf.models.card import Calibration, Interval
from mstm_tf.prediction.model import Model
from mstm_tf.reporting.search_summary import build_design_rows, format_search_summary
from mstm_tf.search.objectives import OptimizationProblem, Outcome, Trial
from mstm_tf.search.results import SearchResult

SOLVER_LOADS = [(1.4, True), (2.4, False), (2.6, True)]
"""A simulated `load`, and whether it is outside the prediction interval."""


def create_result(solver_load):
    """Return one design, whose predicted `load` is 2 ± 0.5 and whose `mass` is exact to 1e-12."""
    simulated = solver_load and Outcome({"load": solver_load, "mass": 1 + 1e-12})
    bounds = {"load": (1.5, 2.5), "mass": (1, 1)}
    trial = Trial("", {"speed": 1}, True, Outcome({"load": 2, "mass": 1}), simulated, bounds)
    intervals = {"load": Interval("amount", 0.5), "mass": Interval("factor", 0)}
    quantities = dict.fromkeys(intervals, Quantity(len))
    return SearchResult(
        model=Model(
            Path(), None, quantities, Estimator(calibration=Calibration("", [], intervals))
        ),
        problem=OptimizationProblem({"load": 1, "mass": 1}),
        trials=[trial],
        ranking=[trial],
        previews=[],
        seconds=1,
    )


@pytest.mark.parametrize(("solver_load", "expected"), [(None, False), (2.4, True), (2.6, False)])
def test_result_is_confirmed_by_solver_value_inside_interval(solver_load, expected):
    assert create_result(solver_load).is_confirmed == expected


@pytest.mark.parametrize(("solver_load", "is_miss"), SOLVER_LOADS)
def test_build_design_rows_notes_interval_miss(solver_load, is_miss):
    expected = "the solver contradicts the predicted load" if is_miss else ""
    assert build_design_rows(create_result(solver_load))[0]["note"] == expected


@pytest.mark.parametrize(("solver_load", "is_miss"), SOLVER_LOADS)
def test_format_search_summary_counts_interval_misses(solver_load, is_miss):
    summary = " ".join(format_search_summary(create_result(solver_load)))
    assert ("contradicts the prediction for 1 of 1" in summary) == is_miss


def test_format_search_summary_leads_with_solver_value():
    summary = format_search_summary(create_result(2.6))
    assert "load is 2.6 in the solver; the model predicted 2." in summary


def test_format_search_summary_labels_unverified_design():
    summary = " ".join(format_search_summary(create_result(None)))
    assert "as predicted, unverified" in summary
    assert "--verify" in summary


def test_build_design_rows_labels_unverified_design():
    assert build_design_rows(create_result(None))[0]["note"] == "unverified"


@pytest.mark.parametrize(
    ("loads", "expected"),
    [
        (None, "--compare DIR"),
        ([float("nan")], "None of your 1 existing run is feasible."),
        ([3, 2.5], "The best of your 2 existing runs, run1, has load 2.5. This design is better."),
        ([2.3, 3], "run0, has load 2.3. This design is no better."),
    ],
)
def test_format_search_summary_compares_solver_value_with_existing_runs(loads, expected):
    trials = loads and [
        Trial(f"run{i}", {}, True, Outcome({"load": x})) for i, x in enumerate(loads)
    ]
    problem = OptimizationProblem({"load": 1})
    result = replace(create_result(2.4), problem=problem, existing_trials=trials)
    assert expected in " ".join(format_search_summary(result))
