import numpy as np
import pytest
from pytest import approx

from mstm_tf import measure_quantities, read_runs
from mstm_tf.hydro.designs import sample_named_designs
from mstm_tf.models.card import Card
from mstm_tf.optimize import optimize
from tests.searches import (
    CUSTOM_QUANTITY,
    LATTICE,
    measure_final_pressure,
    read_design_rows,
    read_returned_rows,
    read_solver_run,
)
from tests.small_lattice import create_small_lattice, write_simulations
from tests.synthetic import create_pulse
from tests.training.runner import create_untrained_model


@pytest.fixture
def rows(constrained_search):
    return read_design_rows(constrained_search)


def test_optimize_obeys_constraint_and_fixed_parameter(rows):
    assert all(float(row["areal_mass"]) <= 8.6 and row["speed"] == "0.3" for row in rows)


def test_optimize_ranks_verified_designs_first(rows):
    assert [bool(row["impulse_solver"]) for row in rows[:2]] == [True, False]


def test_optimize_sorts_unverified_designs_by_prediction(rows):
    predicted = [float(row["transmitted_pressure"]) for row in rows[1:]]
    assert predicted == sorted(predicted)


def test_optimize_sorts_verified_designs_by_solver_value(contradicted_search):
    simulated = [float(row["impulse_solver"]) for row in read_design_rows(contradicted_search)[:3]]
    assert simulated == sorted(simulated, reverse=True)


def test_optimize_solver_value_matches_stored_run(rows, constrained_search):
    run = read_solver_run(constrained_search, rows[0])
    expected = run.gauge_histories.columns["rear_wall_pressure"].max()
    assert float(rows[0]["transmitted_pressure_solver"]) == approx(expected, rel=1e-3)


def test_optimize_prediction_is_near_solver_value(rows):
    suffixes = ("_low", "", "_high", "_solver")
    low, value, high, simulated = (float(rows[0][f"transmitted_pressure{s}"]) for s in suffixes)
    assert low < value < high
    assert value == approx(simulated, rel=0.05)


def test_optimize_returns_pareto_front(pareto_search):
    rows = sorted(read_returned_rows(pareto_search), key=lambda row: row["speed"])
    assert len(rows) > 4
    assert (np.diff([row["transmitted_pressure"] for row in rows]) > 0).all()


def test_optimize_repeats_search_if_screening_selects_censored_designs(tmp_path, monkeypatch):
    def find_censored_names(run, quantities):
        return frozenset(["impulse"] if run.design["speed"] < 0.2 else [])

    monkeypatch.setattr("mstm_tf.search.evaluator.find_censored_names", find_censored_names)
    monkeypatch.setattr("mstm_tf.workflows.optimization.compute_response_maps", lambda *_: [])
    fixed = {"angle": 9, "porosity": 0.3}
    rows = optimize(LATTICE, out=tmp_path, minimize="impulse", fix=fixed, budget=4, verify=0)
    assert 0.2 <= rows[0]["speed"] < 0.33


def test_optimize_omits_intervals_when_extrapolating(tmp_path):
    optimize(LATTICE, out=tmp_path, sweep=3, fix={"angle": 9, "speed": 0.42}, extrapolate=True)
    actual = [(bool(row["impulse"]), row["impulse_low"]) for row in read_design_rows(tmp_path)]
    assert actual == [(True, "")] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--where areal_mass<=1 --budget 4", "violates areal_mass<=1 (it has impulse="),
        ("--where porosity>=0.95", "trained on 0.1 to 0.9"),
        ("--fix speed=0.5", "--extrapolate allows it"),
        ("--fix speed=5 --extrapolate", "the solver needs"),
        ("--fix height=1", "no parameter 'height'"),
        ("--maximize unknown", "it has transmitted_pressure, impulse"),
        ("--maximize impulse", "both minimized and maximized"),
        ("--sweep 999999", "--sweep must be 1 to 20,000"),
    ],
)
def test_optimize_rejects_invalid_options_and_writes_nothing(
    tmp_path, run_failing_command, options, cause
):
    command = ("optimize", LATTICE, "--minimize", "impulse", "--out", tmp_path)
    (line,) = run_failing_command(*command, *options.split())
    assert cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("run_fixture", "cause"),
    [
        ("residual_run", "optimize --candidates"),
        ("paper_run", "cannot start from an initial state"),
    ],
)
def test_optimize_rejects_model_that_cannot_set_up_designs(
    request, tmp_path, run_failing_command, run_fixture, cause
):
    model = request.getfixturevalue(run_fixture)
    assert cause in run_failing_command("optimize", model, "--sweep", 2, "--out", tmp_path)[0]


def test_optimize_does_not_overwrite_user_table(tmp_path, run_failing_command):
    (tmp_path / "designs.csv").write_text("run,speed")
    (line,) = run_failing_command("optimize", LATTICE, "--sweep", 2, "--out", tmp_path)
    assert "designs.csv: exists, and is not this command's output" in line
    assert (tmp_path / "designs.csv").read_text() == "run,speed"


def test_optimize_ranks_candidates_by_custom_quantity(candidate_search):
    actual = [row["name"] for row in read_returned_rows(candidate_search)]
    assert actual == ["=1+1", "<img src=x>", "slow", "fast"]


def test_optimize_predicts_and_calibrates_custom_quantity(candidate_search):
    best = read_returned_rows(candidate_search)[0]
    expected = measure_final_pressure(create_pulse(speed=1.2))
    assert best[CUSTOM_QUANTITY] == approx(expected, rel=0.1)
    assert best[f"{CUSTOM_QUANTITY}_low"] < 1.05 * expected


def test_optimize_lists_infeasible_extrapolated_candidate_without_interval(candidate_search):
    worst = read_returned_rows(candidate_search)[-1]
    assert (worst["feasible"], worst[f"{CUSTOM_QUANTITY}_low"]) == (False, None)


def test_optimize_escapes_spreadsheet_formulas(candidate_search):
    assert read_design_rows(candidate_search)[0]["name"] == "'=1+1"


def test_optimize_verifies_three_designs_by_default(contradicted_search):
    rows = read_design_rows(contradicted_search)
    assert [bool(row["impulse_solver"]) for row in rows[:4]] == [True, True, True, False]
    assert rows[3]["note"].startswith("unverified")


def test_optimize_notes_prediction_that_solver_contradicts(contradicted_search):
    note = read_design_rows(contradicted_search)[0]["note"]
    assert "the solver contradicts the predicted impulse" in note


def test_optimize_compares_with_best_run_of_training_data(contradicted_search, small_lattice_model):
    impulses = measure_quantities(read_runs(small_lattice_model.parent / "raw"))["impulse"]
    expected = f"12 existing runs, {impulses.idxmax()}, has impulse {impulses.max():.4g}"
    assert expected in (contradicted_search / "report.html").read_text("utf-8")


def test_optimize_searches_25_parameters(tmp_path):
    ranges = "".join(f"p{index} = {{ low = 0, high = 1 }}\n" for index in range(22))
    experiment = create_small_lattice({"[ranges]\n": f"[ranges]\n{ranges}"})
    designs = sample_named_designs(experiment.problem, 8, 0, {}).values()
    source = write_simulations(experiment, designs, tmp_path / "raw")
    model = create_untrained_model(source, tmp_path / "model")
    rows = optimize(model, out=tmp_path / "out", minimize="areal_mass", budget=64, verify=0)
    assert len(Card.read(model).ranges.keys() & rows[0].keys()) == 25
    # Only the porosity changes the mass.
    assert rows[0]["porosity"] == approx(Card.read(model).ranges["porosity"][1], abs=0.05)
