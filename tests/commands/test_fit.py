import contextlib
import io
import json
import shutil

import filelock
import numpy as np
import pytest
from pytest import approx
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mstm_tf import load_model
from mstm_tf.cli import main
from mstm_tf.data.readers import read_file
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.fit import fit
from mstm_tf.hydro.problem import read_problem_text
from mstm_tf.models.card import Card
from mstm_tf.models.weights import read_weights
from mstm_tf.training.cluster import Cluster
from tests.paired_runs import RUN_COUNT, compute_true_peak, create_pair
from tests.synthetic import TINY_PAPER, create_pulse, read_file_contents, write_runs
from tests.training.runner import train_weights


def read_json(path):
    return json.loads(path.read_text("utf-8"))


@pytest.fixture(scope="module")
def porous_workspace(create_shared_directory):
    """A working directory after `simulate`, `fit`, and the `rollout` that `fit` suggests."""

    def run_commands(path):
        path.mkdir(exist_ok=True)
        text = read_problem_text("porous").replace("frames = 60", "frames = 8\nstored_cells = 10")
        (path / "small.toml").write_text(text, "utf-8")
        with contextlib.chdir(path), contextlib.redirect_stdout(io.StringIO()) as output:
            main(["simulate", "small.toml", "--out", "sims", "--runs", "4", "--cells", "20"])
            options = "--minutes 0.01 --unroll 2 --window 2 --lstm-layers 1 --mixed-precision"
            main(["fit", "sims", *options.split()])
            suggestion = output.getvalue().split("Next     python -m mstm_tf.")[1].splitlines()[0]
            main(suggestion.split())

    return create_shared_directory("porous", run_commands)


@pytest.fixture(scope="module")
def uneven_card(create_shared_directory):
    """The card of a model of two fields, one constant, whose runs differ in length."""

    def fit_uneven_runs(path):
        for index in range(4):
            run = create_pulse(speed=1 + index / 9, frames=7 + index, cells=(5, 9), design={})
            run["material"][:] = 4
            write_trajectory(run, path / f"raw/{index}.hdf5")
        fit(path / "raw", out=path / "run", fields=["material", "pressure"], epochs=1, **TINY_PAPER)

    return Card.read(create_shared_directory("uneven", fit_uneven_runs) / "run")


@pytest.fixture(scope="module")
def fine_tuned_run(create_shared_directory, paper_run):
    """A run on new data that starts from `paper_run`, at a negligible learning rate."""

    def train_from_paper_run(path):
        source = write_runs(path / "raw", 4, 30)
        train_weights(source, path / "run", init=paper_run, learning_rate=1e-7)

    return create_shared_directory("fine-tuned", train_from_paper_run) / "run"


def test_fit_writes_documented_card(residual_run):
    card = read_json(residual_run / "model.json")
    assert (card["format_version"], card["window"], card["design"]) == (4, 5, ["speed"])
    assert [len(card["splits"][name]) for name in ("train", "valid", "test")] == [8, 1, 1]
    assert card["conserves_mass"]
    assert len(card["minimum"]) == len(card["fields"]) == 3


def test_fit_beats_persistence_tenfold(residual_run):
    results = read_json(residual_run / "metrics.json")
    assert results["model"]["mse"]["mean"] < results["baselines"]["persistence"]["mse"]["mean"] / 10


def test_fit_logs_curves_and_images(residual_run):
    expected = {"training/loss", "validation/mse", "validation: truth, prediction, error/density"}
    assert expected <= set(EventAccumulator(str(residual_run / "logs")).Reload().Tags()["tensors"])


def test_fit_keeps_weights_of_best_validation(residual_run):
    steps, scores = np.load(residual_run / "checkpoint.npz")["validations"].T
    weights = np.load(residual_run / "weights.npz")
    assert (weights["steps"], weights["score"]) == (steps[scores.argmin()], scores.min())


def test_suggested_rollout_conserves_axisymmetric_mass(porous_workspace):
    run = read_file(porous_workspace / "rollout.hdf5")[0].load()
    mass = (run["density"] * run.cell_centers[1]).sum((1, 2))
    assert run.frames.shape == (8, 10, 10, 7)
    assert mass == approx(mass[0], rel=1e-5)


def test_fit_on_solver_runs_scores_design_and_solver_baselines(porous_workspace):
    results = read_json(porous_workspace / "runs/sims-residual/metrics.json")
    assert {"design_interpolation", "coarse_solver"} <= results["baselines"].keys()


def test_fit_predicts_recorded_gauge_without_pressure_field(tmp_path):
    for index in range(RUN_COUNT):
        run, _ = create_pair(f"run{index}", 0.5 + index / RUN_COUNT)
        write_trajectory(run, tmp_path / "fine" / f"{run.name}.hdf5")
    fit(tmp_path / "fine", fields=["density"], out=tmp_path / "run", epochs=1, folds=0)
    (row,) = load_model(tmp_path / "run").predict_quantities({"speed": 0.93}).itertuples()
    assert row.transmitted_pressure == approx(compute_true_peak(0.93), rel=0.02)
    assert row.transmitted_pressure_low < row.transmitted_pressure_high


def test_fit_selects_fields_in_given_order(uneven_card):
    assert uneven_card.fields == ["material", "pressure"]


def test_fit_accepts_constant_field_and_uneven_runs(uneven_card):
    assert (uneven_card.minimum[0], uneven_card.maximum[0]) == (4, 4)
    assert 0 < uneven_card.scores["mse"]["mean"] < 1


def test_init_keeps_normalization(fine_tuned_run, paper_run):
    assert Card.read(fine_tuned_run).maximum == Card.read(paper_run).maximum


def test_init_starts_from_stored_weights(fine_tuned_run, paper_run):
    for actual, expected in zip(read_weights(fine_tuned_run), read_weights(paper_run), strict=True):
        assert actual == approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--seed 1", "seed 0, not 1"),
        ("--model paper", "model residual, not paper"),
        ("", "other data"),
    ],
)
def test_fit_does_not_overwrite_other_run(
    residual_run, raw, tmp_path, run_failing_command, options, cause
):
    run = shutil.copytree(residual_run, tmp_path / "run")
    source = raw if options else write_runs(tmp_path / "raw", 4)
    expected = read_file_contents(run)
    assert cause in run_failing_command("fit", source, "--out", run, *options.split())[0]
    assert read_file_contents(run) == expected


def test_fit_rejects_locked_run_directory(data, tmp_path, run_failing_command):
    with filelock.FileLock(tmp_path / ".lock"):
        assert "another fit is running" in run_failing_command("fit", data, "--out", tmp_path)[0]


def test_fit_rejects_model_larger_than_memory(data, tmp_path, run_failing_command, monkeypatch):
    monkeypatch.setattr(Cluster, "get_available_memory", lambda self: 1e8)
    (line,) = run_failing_command("fit", data, "--out", tmp_path, "--model", "paper")
    assert "0.1 GB is free" in line
    assert not (tmp_path / "model.json").exists()
