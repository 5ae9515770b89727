import json
import re
import shutil

import msgspec
import numpy as np
import pytest
from pytest import approx

from mstm_tf.analysis.gaussian_process import GaussianProcess
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.evaluate import evaluate
from mstm_tf.models.card import Card
from mstm_tf.models.surrogate import Surrogate
from tests.synthetic import DESCRIPTION, FIELDS, create_pulse, write_runs


def read_metrics(directory):
    return json.loads((directory / "metrics.json").read_text("utf-8"))


def reverse_fields(run):
    return run.with_frames(run.frames[..., ::-1], fields=FIELDS[::-1])


@pytest.fixture(scope="module")
def dataset(data):
    return Dataset.find_in(data)


@pytest.fixture(scope="module")
def truth(dataset):
    """The only test run of `data`."""
    (run,) = dataset.manifest.get_runs("test")
    return dataset.read_trajectory(run)


@pytest.fixture(scope="module")
def new_data_report(create_shared_directory, residual_run, raw):
    """The report on a new run named `<b>` with reversed fields, and a renamed training run."""

    def evaluate_new_runs(path):
        source = path / "runs"
        write_trajectory(reverse_fields(create_pulse(speed=0.9, frames=12)), source / "<b>.hdf5")
        training_name = Card.read(residual_run).splits["train"][0]
        shutil.copy(raw / f"{training_name}.hdf5", source / "renamed.hdf5")
        evaluate(residual_run / "export", source, out=path / "report")

    return create_shared_directory("new-data", evaluate_new_runs) / "report"


@pytest.fixture(scope="module")
def external_metrics(create_shared_directory, residual_run, truth):
    """The scores of two external predictions: `repeated` is persistence, and `arrays` is NaN."""

    def evaluate_predictions(path):
        repeated = truth.with_frames(truth.frames[np.minimum(np.arange(9), 4)])
        write_trajectory(reverse_fields(repeated), path / f"repeated/{truth.name}.h5")
        (path / "arrays").mkdir()
        np.save(path / f"arrays/{truth.name}.npy", np.full((4, 3, 11, 7), np.nan))
        predictions = [path / "repeated", path / "arrays"]
        evaluate(residual_run, out=path / "report", predictions=predictions, axes="TCXY")

    return read_metrics(create_shared_directory("external", evaluate_predictions) / "report")


@pytest.mark.parametrize("predictor", ["model", "persistence", "mean_trajectory"])
def test_scores_cover_predicted_frames_of_test_runs(residual_run, dataset, truth, predictor):
    if predictor == "model":
        surrogate = Surrogate.load(residual_run)
        (frames,) = surrogate.rollout(truth.frames[None, :5], 4, [truth.parameters])
    elif predictor == "persistence":
        frames = truth.frames[4]
    else:
        training_runs = dataset.manifest.get_runs("train")
        frames = np.mean([dataset.read_frames(run)[5:] for run in training_runs], 0)
    errors = frames - truth.frames[5:]
    span = np.subtract(dataset.manifest.maximum, dataset.manifest.minimum)
    mse_by_frame = ((errors / span) ** 2).mean((1, 2, 3))
    density_rmse = np.sqrt((errors[..., 0] ** 2).mean())

    results = read_metrics(residual_run)
    actual = (results | results["baselines"])[predictor]
    assert actual["mse"]["mean"] == approx(mse_by_frame.mean(), rel=1e-3)
    assert actual["mse"]["std"] == approx(mse_by_frame.std(), rel=1e-3)
    assert actual["fields"]["density"]["rmse"] == approx(density_rmse, rel=1e-3)


def test_scores_include_metrics_of_paper(residual_run):
    assert {"mse", "iou", "ssim", "cm", "sfe"} <= read_metrics(residual_run)["model"].keys()


def test_model_without_emulator_has_gaussian_process_baseline(
    residual_run, external_metrics, dataset, truth
):
    def measure_history(run):
        return (run["density"] * run["pressure"]).sum((1, 2)) / run["density"].sum((1, 2))

    runs = [dataset.read_trajectory(run) for run in dataset.manifest.runs if run.split != "test"]
    speeds = np.array([[run.design["speed"]] for run in [*runs, truth]])
    points = (speeds - speeds[:-1].min()) / np.ptp(speeds[:-1])
    process = GaussianProcess(points[:-1], np.array(list(map(measure_history, runs))))
    errors = process.predict_values(points[-1:]) - measure_history(truth)
    expected = np.abs(errors).max() / measure_history(truth).max()
    for metrics in (read_metrics(residual_run), external_metrics):
        baselines = metrics["quantities"]["mass_averaged_pressure"]["baselines"]
        assert baselines == {"gaussian_process": approx(expected, rel=0.05, abs=1e-5)}


def test_evaluate_excludes_renamed_training_run(new_data_report):
    assert list(read_metrics(new_data_report)["model"]["per_run_mse"]) == ["<b>"]


def test_evaluate_matches_fields_by_name(new_data_report):
    results = read_metrics(new_data_report)
    assert results["model"]["mse"]["mean"] < results["baselines"]["persistence"]["mse"]["mean"]


def test_report_escapes_run_names(new_data_report):
    page = (new_data_report / "report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_report_is_self_contained(new_data_report):
    page = (new_data_report / "report.html").read_text("utf-8")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"cells": (7, 11)}, "has 7 × 11 cells, but the model has 11 × 7"),
        ({"fields": ("rho", "pressure", "material")}, "lacks the model's field density"),
        ({"spacing": (0.2, 0.2)}, "dx is 0.2, outside the trained"),
        ({"times": np.arange(9.0)}, "dt is 1, outside the trained"),
        ({"description": msgspec.structs.replace(DESCRIPTION, units={"pressure": "km"})}, "km"),
    ],
)
def test_evaluate_rejects_incompatible_data(
    residual_run, tmp_path, run_failing_command, overrides, cause
):
    source = write_runs(tmp_path / "runs", 1, 20, **overrides)
    (line,) = run_failing_command("evaluate", residual_run, source, "--out", tmp_path / "out")
    assert cause in line
    assert list(tmp_path.iterdir()) == [source]


def test_evaluate_scores_external_prediction_like_baseline(external_metrics):
    expected = external_metrics["baselines"]["persistence"]["mse"]
    assert external_metrics["predictions"]["repeated"]["mse"] == expected


def test_evaluate_counts_non_finite_external_prediction_as_failed(external_metrics, truth):
    assert external_metrics["predictions"]["arrays"]["failed_runs"] == [truth.name]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("{name}", "has 8 frames; expected 9, or 4"), ("other", "no prediction for {name}")],
)
def test_evaluate_rejects_incomplete_external_predictions(
    residual_run, truth, tmp_path, run_failing_command, name, cause
):
    predictions = tmp_path / "predictions"
    write_trajectory(create_pulse(frames=8), predictions / f"{name.format(name=truth.name)}.h5")
    options = ("--out", tmp_path / "out", "--predictions", predictions)
    (line,) = run_failing_command("evaluate", residual_run, *options)
    assert cause.format(name=truth.name) in line
