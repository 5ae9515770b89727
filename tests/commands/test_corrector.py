"""The corrector and cross-validation, through every command."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import mstm_tf
from mstm_tf.calibrate import calibrate
from mstm_tf.core.errors import InputError, OutOfRangeError, OutputConflictError
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.evaluate import evaluate
from mstm_tf.export import export
from mstm_tf.framework import tf
from mstm_tf.models.card import Card
from mstm_tf.optimize import optimize
from mstm_tf.rollout import rollout
from mstm_tf.workflows.training import prepare_training
from tests.paired_runs import RUN_COUNT, compute_true_peak, create_pair, write_pairs
from tests.serving.stand_in_server import serve_model
from tests.small_lattice import DESIGN, create_small_lattice
from tests.training.runner import create_fit_options

SPEED = 0.93
FINE, COARSE = create_pair("fresh", SPEED)


@pytest.fixture(scope="module")
def paired_model(paired_directory):
    return mstm_tf.load_model(paired_directory / "run")


@pytest.fixture(scope="module")
def solver_model(solver_corrector):
    return mstm_tf.load_model(solver_corrector)


@pytest.fixture(scope="module")
def metrics(paired_directory):
    return json.loads((paired_directory / "run/metrics.json").read_text())


@pytest.fixture(scope="module")
def saved_model(paired_directory):
    return tf.saved_model.load(str(paired_directory / "run/export/1"))


def prepare_run(directory, out, coarse="coarse"):
    options = create_fit_options(directory / "fine", out, model="corrector")
    with prepare_training(replace(options, coarse=coarse and str(directory / coarse))) as run:
        return run


def test_fit_scores_every_run_by_cross_validation(metrics):
    assert (metrics["folds"], metrics["model"]["scored_runs"]) == (2, RUN_COUNT)


def test_fit_reports_gaussian_process_baselines(metrics):
    summary = metrics["quantities"]["transmitted_pressure"]
    baselines = summary["baselines"]
    assert baselines["coarse_solver"] > 0.5
    best_baseline = min(baselines["gaussian_process"], baselines["coarse_gaussian_process"])
    assert summary["median_relative_error"] < best_baseline + 1e-3


def test_fit_report_opens_on_quantities(paired_directory):
    page = (paired_directory / "run/report.html").read_text()
    assert page.index("predicted quantity against its true value") < page.index("<details>\n")


def test_corrector_beats_coarse_run(paired_model):
    (prediction,) = paired_model.correct_runs([COARSE])
    error = np.mean((prediction.run["pressure"] - FINE["pressure"]) ** 2)
    assert error < 0.3 * np.mean(
        (COARSE["pressure"].repeat(2, 1).repeat(2, 2) - FINE["pressure"]) ** 2
    )


def test_predicted_run_has_true_peak_in_its_gauge_history(paired_model):
    (prediction,) = paired_model.correct_runs([COARSE])
    (actual,) = mstm_tf.measure_quantities(prediction.run)["transmitted_pressure"]
    assert actual == approx(prediction.quantities["transmitted_pressure"].value)
    assert actual == approx(compute_true_peak(SPEED), rel=0.01)


def test_predict_quantities_needs_only_design_for_other_code(paired_model):
    row = paired_model.predict_quantities({"speed": SPEED}).iloc[0]
    assert row.transmitted_pressure_low < compute_true_peak(SPEED) < row.transmitted_pressure_high
    assert row.transmitted_pressure == approx(compute_true_peak(SPEED), rel=0.01)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"speed": 3}, "outside the trained range"),
        ({}, "needs a value"),
        ({"x": 1}, "no parameter 'x'"),
    ],
)
def test_predict_quantities_rejects_invalid_design_for_other_code(paired_model, design, message):
    with pytest.raises(InputError, match=message):
        paired_model.predict_quantities([design])


def test_correct_runs_rejects_run_outside_trained_range(paired_model):
    with pytest.raises(OutOfRangeError, match="speed is 3"):
        paired_model.correct_runs([create_pair("fast", 3)[1]])


def test_rollout_corrects_coarse_file(paired_model, tmp_path):
    write_trajectory(COARSE, tmp_path / "coarse.hdf5")
    actual = rollout(paired_model.path, source=tmp_path / "coarse.hdf5", out=tmp_path / "out.hdf5")
    assert_allclose(actual.frames, paired_model.correct_runs([COARSE])[0].run.frames, atol=1e-6)


def test_from_coarse_signature_matches_python_api(paired_model, saved_model):
    coarse = COARSE.frames.repeat(2, 1).repeat(2, 2)
    inputs = {"coarse": np.stack([coarse, coarse]), "design": np.float32([[SPEED], [SPEED]])}
    actual = saved_model.signatures["from_coarse"](**inputs)["frames"][1]
    assert_allclose(actual, paired_model.correct_runs([COARSE])[0].run.frames, atol=1e-5)


def test_from_coarse_signature_rejects_longer_run(saved_model):
    inputs = {"coarse": np.tile(FINE.frames, (1, 2, 1, 1, 1)), "design": np.float32([[SPEED]])}
    with pytest.raises(tf.errors.InvalidArgumentError, match="coarse must have 1 to 9 frames"):
        saved_model.signatures["from_coarse"](**inputs)


def test_served_corrector_matches_local_one(paired_model, saved_model):
    with serve_model(saved_model, "pulse") as urls:
        (actual,) = mstm_tf.load_model(paired_model.path, server=urls["grpc"]).correct_runs(
            [COARSE]
        )
    assert_allclose(actual.run.frames, paired_model.correct_runs([COARSE])[0].run.frames, atol=1e-5)


def test_export_keeps_emulator(paired_model, tmp_path):
    actual = mstm_tf.load_model(export(paired_model.path, out=tmp_path))
    design = {"speed": SPEED}
    assert actual.predict_quantities(design).equals(paired_model.predict_quantities(design))


def test_evaluate_repeats_cross_validation(paired_directory, metrics, tmp_path):
    actual = evaluate(paired_directory / "run/export", out=tmp_path)
    assert actual["model"]["per_run_mse"] == approx(metrics["model"]["per_run_mse"])


def test_evaluate_needs_coarse_runs_of_new_data(paired_directory, tmp_path):
    write_pairs(tmp_path, 1, 20)
    with pytest.raises(InputError, match="add --coarse"):
        evaluate(paired_directory / "run", tmp_path / "fine", out=tmp_path / "report")


def test_calibrate_replaces_intervals_and_keeps_emulator(paired_directory, tmp_path):
    run = shutil.copytree(paired_directory / "run", tmp_path / "run")
    write_pairs(tmp_path, 10, 20)
    calibrate(run, tmp_path / "fine", coarse=tmp_path / "coarse")
    calibration = Card.read(run).calibration
    assert (len(calibration.run_fingerprints), calibration.has_emulator) == (10, True)


def test_resumption_finds_stored_coarse_runs(paired_directory, tmp_path):
    run = shutil.copytree(paired_directory / "run", tmp_path / "run")
    pairs = prepare_run(paired_directory, run, coarse=None).coarse_runs
    assert pairs.dataset.location == str(run / "coarse_data")


def test_resumption_rejects_other_coarse_runs(paired_directory, tmp_path):
    shutil.copytree(paired_directory, tmp_path, dirs_exist_ok=True)
    write_trajectory(COARSE, tmp_path / "coarse/run0.hdf5")
    with pytest.raises(OutputConflictError, match="other coarse data"):
        prepare_run(tmp_path, tmp_path / "run")


def test_fit_pairs_renamed_coarse_runs_by_design(tmp_path):
    write_pairs(tmp_path, 3)
    for index in range(3):
        (tmp_path / f"coarse/run{index}.hdf5").rename(tmp_path / f"coarse/cheap{2 - index}.hdf5")
    pairs = prepare_run(tmp_path, tmp_path / "run").coarse_runs.runs_by_fine_name
    assert [pairs[f"run{index}"].name for index in range(3)] == ["cheap2", "cheap1", "cheap0"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"design": {"speed": 0.7}}, "run0 has speed = 0.7, but the fine run has 0.5"),
        ({"times": COARSE.times * 2}, "run0 has dt = 0.1, but the fine run has 0.05"),
        ({"spacing": (0.4, 0.4)}, "run0 has dx = 0.2, but the fine run has 0.1"),
        ({"times": COARSE.times[:7], "frames": COARSE.frames[:7]}, "run0 has 7 frames"),
    ],
)
def test_fit_rejects_mismatched_coarse_run(tmp_path, overrides, message):
    write_pairs(tmp_path, 3)
    write_trajectory(
        replace(create_pair("run0", 0.5)[1], **overrides), tmp_path / "coarse/run0.hdf5"
    )
    with pytest.raises(InputError, match=message):
        prepare_run(tmp_path, tmp_path / "run")


@pytest.mark.parametrize(("coarse", "message"), [(None, "add --coarse"), ("fine", "the fine runs")])
def test_fit_rejects_corrector_without_coarse_runs(tmp_path, coarse, message):
    with pytest.raises(InputError, match=message):
        prepare_run(write_pairs(tmp_path, 3), tmp_path / "run", coarse)


def test_corrector_keeps_mass_of_coarse_run(paired_model):
    actual = paired_model.correct_runs([COARSE])[0].run["density"].mean((1, 2))
    assert actual == approx(COARSE["density"].mean((1, 2)), rel=1e-5)


def test_coarse_run_without_histories_gives_frames_but_no_quantities(solver_model, tmp_path):
    coarse = replace(
        solver_model.experiment.create_coarse().run_simulation(DESIGN), gauge_histories=None
    )
    write_trajectory(coarse, tmp_path / "coarse.hdf5")
    actual = rollout(solver_model.path, source=tmp_path / "coarse.hdf5", out=tmp_path / "out.hdf5")
    assert_allclose(actual.frames[1:], solver_model.predict_runs(DESIGN)[0].frames[1:], 1e-5, 1e-6)
    with pytest.raises(InputError, match="the coarse run has no gauge histories"):
        solver_model.correct_runs([coarse])


def test_predict_quantities_matches_predict_designs(solver_model):
    row = solver_model.predict_quantities(DESIGN).iloc[0]
    expected = solver_model.predict_designs(DESIGN)[0].quantities["impulse"]
    assert (row.impulse, row.impulse_low, row.impulse_high) == approx(expected)


def test_predict_quantities_is_close_to_fine_solver(solver_model):
    expected = mstm_tf.measure_quantities(create_small_lattice(cells=16).run_simulation(DESIGN))
    actual = solver_model.predict_quantities(DESIGN)
    assert actual.impulse[0] == approx(expected.impulse.iloc[0], rel=0.03)
    assert actual.areal_mass_low[0] == approx(expected.areal_mass.iloc[0])


def test_extrapolated_design_has_value_without_interval(solver_model):
    row = solver_model.predict_quantities(DESIGN | {"speed": 0.45}, extrapolate=True).iloc[0]
    assert row.impulse > 0
    assert np.isnan(row.impulse_low)


def test_optimize_uses_emulator(solver_model, tmp_path):
    fix = {"angle": 10, "speed": 0.25}
    best, *_ = optimize(
        solver_model.path, minimize="impulse", fix=fix, sweep=3, verify=0, out=tmp_path
    )
    expected = solver_model.predict_quantities(fix | {"porosity": best["porosity"]}).iloc[0]
    assert (best["impulse"], best["impulse_low"]) == approx(
        (expected.impulse, expected.impulse_low), 1e-4
    )
