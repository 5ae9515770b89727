import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.sampling import sample_unit_cube
from mstm_tf.search.objectives import Constraint, OptimizationProblem, Outcome
from mstm_tf.search.planner import Planner
from mstm_tf.search.records import RunRecord, get_design_key
from mstm_tf.search.samples import RESOLUTION, encode_runs
from mstm_tf.search.space import DesignSpace
from tests.search.paraboloids import SPACE, create_trial

CONSTRAINED = OptimizationProblem({"far": 1}, [Constraint("sum", "<=", 1)])
"""Its optimum is 0.5, at (0.5, 0.5)."""


def simulate_fine(design):
    return create_trial(design).outcome


def simulate_coarse(design):
    """Overestimate the constrained quantity, which moves the optimum to 1.125."""
    values = simulate_fine(design).values
    return Outcome(values | {"sum": values["sum"] + 0.5})


def run_planner(planner, fine_solver=simulate_fine, coarse_solver=simulate_coarse, fine=()):
    fine = list(fine)
    coarse = []
    while len(fine) < planner.run_count:
        batch = planner.plan_batch(fine, coarse, min(4, planner.run_count - len(fine)))
        for run in batch.runs:
            outcome = (coarse_solver if batch.is_coarse else fine_solver)(run.design)
            run.failure = outcome.failure
            if not outcome.failure:
                run.store_outcome(outcome)
        (coarse if batch.is_coarse else fine).extend(batch.runs)
    return fine, coarse


def find_best_value(runs):
    return min(run.outcome["far"] for run in runs if CONSTRAINED.is_feasible(run.outcome))


@pytest.fixture(scope="module")
def corrected_runs():
    return run_planner(Planner(SPACE, CONSTRAINED, 12, coarse_ratio=6))


def test_planner_finds_constrained_optimum_without_coarse_runs():
    fine, _ = run_planner(Planner(SPACE, CONSTRAINED, 20))
    assert find_best_value(fine) == approx(0.5, abs=0.05)


def test_planner_corrects_biased_coarse_runs(corrected_runs):
    assert find_best_value(corrected_runs[0]) == approx(0.5, abs=0.05)


def test_planner_predicts_fine_values_from_coarse_runs(corrected_runs):
    runs = [run for run in corrected_runs[0] if "corrected coarse run" in run.reason]
    assert len(runs) == 6
    for run in runs:
        assert run.predictions["sum"][0] == approx(run.outcome["sum"])


def test_planner_locates_optimum_more_closely_than_rough_coarse_runs():
    def simulate_rough(design):
        values = simulate_fine(design).values
        return Outcome(values | {"sum": values["sum"] + 0.3 * np.sin(200 * design["a"])})

    fine, _ = run_planner(
        Planner(SPACE, CONSTRAINED, 20, coarse_ratio=3), simulate_fine, simulate_rough
    )
    assert find_best_value(fine) == approx(0.5, abs=0.02)


def test_planner_repeats_no_design(corrected_runs):
    for runs in corrected_runs:
        assert len({get_design_key(run.design) for run in runs}) == len(runs)


def test_planner_does_not_repeat_unrounded_starting_runs():
    points = sample_unit_cube(2, 2, 0)
    start = [RunRecord(design={"a": 4 * a - 2, "b": 8 * b - 2, "c": 7}) for a, b in points]
    for run in start:
        run.store_outcome(simulate_fine(run.design))
    batch = Planner(SPACE, CONSTRAINED, 4).plan_batch(start, [], 4)
    assert encode_runs(batch.runs, SPACE) == approx(sample_unit_cube(2, 6, 0)[2:], abs=RESOLUTION)


def test_planner_searches_coarse_runs_before_only_batch():
    fine, _ = run_planner(Planner(SPACE, OptimizationProblem({"far": 1}), 4, coarse_ratio=24))
    assert min(run.outcome["far"] for run in fine) < 1e-3


def test_planner_does_not_spend_only_batch_on_uncorrected_limit():
    def underestimate_sum(design):
        values = simulate_fine(design).values
        return Outcome(values | {"sum": values["sum"] - 0.3})

    planner = Planner(SPACE, CONSTRAINED, 4, coarse_ratio=24)
    fine, _ = run_planner(planner, coarse_solver=underestimate_sum)
    assert any(CONSTRAINED.is_feasible(run.outcome) for run in fine)


@pytest.mark.parametrize("coarse_ratio", [0, 6])
def test_planner_keeps_distance_from_pending_run(corrected_runs, coarse_ratio):
    fine, coarse = corrected_runs
    planner = Planner(SPACE, CONSTRAINED, 4, coarse_ratio=coarse_ratio)
    pending = planner.plan_batch(fine[:4], coarse, 1).runs
    batch = planner.plan_batch(fine[:4] + pending, coarse, 1)
    assert not batch.is_coarse
    assert np.abs(encode_runs(batch.runs, SPACE) - encode_runs(pending, SPACE)).max() > 0.03


def test_planner_continues_without_coarse_runs_that_all_fail():
    planner = Planner(SPACE, CONSTRAINED, 8, coarse_ratio=100)
    fine, coarse = run_planner(planner, coarse_solver=lambda design: Outcome(design, failure="no"))
    assert len(fine) == 8
    assert len(coarse) < 60


def test_planner_avoids_region_that_fails():
    def simulate(design):
        return Outcome(design, failure="no") if design["a"] > 0 else simulate_fine(design)

    fine, _ = run_planner(Planner(SPACE, OptimizationProblem({"far": 1}), 24), simulate)
    assert find_best_value(fine) < 1.5
    assert sum(bool(run.failure) for run in fine) < 16


def test_planner_spreads_runs_along_pareto_front():
    fine, _ = run_planner(Planner(SPACE, OptimizationProblem({"near": 1, "far": 1}), 24))
    distances = np.sqrt([[run.outcome["near"], run.outcome["far"]] for run in fine])
    # The front is the segment between the two minima.
    on_front = distances[distances.sum(1) < 1.1 * np.sqrt(2)]
    assert len(on_front) >= 6
    assert np.ptp(on_front[:, 0]) > 0.7


def test_planner_maximizes_parameter_up_to_constraint():
    problem = OptimizationProblem({"a": -1}, [Constraint("near", "<=", 1)])
    fine, _ = run_planner(Planner(SPACE, problem, 24))
    assert max(r.design["a"] for r in fine if problem.is_feasible(r.outcome)) == approx(1, abs=0.05)


def test_planner_improves_on_starting_runs_with_50_parameters():
    space = DesignSpace({f"x{index}": (0, 1) for index in range(50)}, {})

    def simulate(design):
        return Outcome(design | {"cost": sum(design.values())})

    start = [RunRecord(design=design) for design in space.sample_designs(60, 1)]
    for run in start:
        run.store_outcome(simulate(run.design))
    fine, _ = run_planner(
        Planner(space, OptimizationProblem({"cost": 1}), 64), simulate, fine=start
    )
    costs = [run.outcome["cost"] for run in fine]
    assert min(costs[60:]) < min(costs[:60]) - 5
