import shutil

from pytest import approx

from mstm_tf import load_model, measure_quantities
from mstm_tf.calibrate import calibrate
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.evaluate import evaluate
from mstm_tf.export import export
from mstm_tf.models.card import Card
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.models.weights import enumerate_arrays, read_weights, write_arrays
from tests.synthetic import create_pulse, write_runs


def test_fit_with_one_test_run_has_no_calibration(residual_run):
    assert Surrogate.load(residual_run).calibration is None


def test_calibrate_rejects_too_few_unseen_runs(residual_run, raw, tmp_path, run_failing_command):
    run = shutil.copytree(residual_run, tmp_path / "run")
    assert "too few unseen runs (1)" in run_failing_command("calibrate", run, raw)[0]


def test_calibrate_gives_zero_width_only_to_initial_quantities(
    residual_run, calibration_runs, tmp_path
):
    widths = calibrate(shutil.copytree(residual_run, tmp_path / "run"), calibration_runs)
    assert widths["areal_mass"] == 0 < widths["mass_averaged_pressure"]


def test_calibrate_excludes_few_runs_outside_trained_range(
    residual_run, calibration_runs, tmp_path
):
    source = shutil.copytree(calibration_runs, tmp_path / "runs")
    write_trajectory(create_pulse(speed=1.5), source / "fast.hdf5")
    run = shutil.copytree(residual_run, tmp_path / "run")
    calibrate(run, source)
    assert len(Card.read(run).calibration.run_fingerprints) == 12


def test_calibrate_adds_emulator_to_run_and_export(residual_run, calibration_runs, tmp_path):
    run = shutil.copytree(residual_run, tmp_path / "run")
    calibrate(run, calibration_runs, emulator=True)
    (expected,) = measure_quantities(create_pulse(speed=0.93))["areal_mass"]
    actual = load_model(run / "export").predict_quantities({"speed": 0.93})
    assert actual.areal_mass[0] == approx(expected, rel=1e-4)
    assert len(load_model(run).emulator.index.fingerprints) == 12


def test_calibrate_updates_export_of_run(calibrated_run):
    expected = Card.read(calibrated_run).calibration
    assert expected
    assert Surrogate.load(calibrated_run / "export").calibration == expected


def test_calibrate_of_export_updates_its_run(residual_run, calibration_runs, tmp_path):
    # Otherwise, repeating `fit` would replace the export with an uncalibrated one.
    run = shutil.copytree(residual_run, tmp_path / "run")
    calibrate(run / "export", calibration_runs)
    expected = Card.read(run / "export/1").calibration
    assert expected
    assert Card.read(run).calibration == expected


def test_export_keeps_calibration(calibrated_run, tmp_path):
    actual = Surrogate.load(export(calibrated_run, out=tmp_path)).calibration
    assert actual == Card.read(calibrated_run).calibration


def test_evaluate_measures_coverage_outside_calibration_runs(
    calibrated_run, calibration_runs, tmp_path
):
    source = write_runs(shutil.copytree(calibration_runs, tmp_path / "runs"), 2, 60)
    quantities = evaluate(calibrated_run, source, out=tmp_path / "report")["quantities"]
    assert quantities["mass_averaged_pressure"]["coverage"] in (0, 0.5, 1)
    assert "coverage" not in quantities["areal_mass"]


def test_calibration_does_not_apply_to_other_weights(calibrated_run, tmp_path):
    run = shutil.copytree(calibrated_run, tmp_path / "run")
    weights = [2 * array for array in read_weights(run)]
    write_arrays(run / "weights.npz", enumerate_arrays("weights", weights))
    assert Surrogate.load(run).calibration is None
