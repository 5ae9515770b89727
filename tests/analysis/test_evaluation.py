import numpy as np
import pytest

from mstm_tf.analysis.evaluation import Fold, evaluate_model
from mstm_tf.data.builder import build_dataset
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.reporting.evaluation_report import format_evaluation_summary
from tests.synthetic import create_pulse, write_runs


@pytest.fixture(scope="module")
def evaluation(residual_run, tmp_path_factory):
    """The evaluation of one ordinary run, and one named `huge` whose rollout diverges."""
    directory = tmp_path_factory.mktemp("divergence")
    surrogate = Surrogate.load(residual_run)
    source = write_runs(directory / "runs", 1, 20)
    run = create_pulse()
    write_trajectory(run.with_frames(run.frames * np.float32(1e30)), source / "huge.hdf5")
    dataset = build_dataset([source], directory / "data", surrogate.card.read_options, min_runs=1)
    return evaluate_model([Fold(surrogate, dataset.manifest.runs, None)], dataset, "runs")


def test_evaluate_model_excludes_diverged_run_from_averages(evaluation):
    scores = evaluation.results["model"]
    assert (scores["failed_runs"], scores["scored_runs"]) == (["huge"], 1)
    assert scores["mse"]["mean"] < 1


def test_format_evaluation_summary_names_diverged_run(evaluation):
    assert "diverged: huge" in " ".join(format_evaluation_summary(evaluation))
