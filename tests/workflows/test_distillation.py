"""A residual model of 12 runs of the built-in solver also trains on a corrector's predictions."""

import numpy as np
import pytest

from mstm_tf.core.errors import InputError
from mstm_tf.data.discovery import find_files
from mstm_tf.models.base import Budget
from mstm_tf.training.stages import list_stages
from mstm_tf.workflows.training import prepare_training
from tests.training.runner import create_fit_options


def prepare_run(source, out, **options):
    with prepare_training(create_fit_options(source, out, **options)) as run:
        return run


@pytest.fixture(scope="module")
def source(solver_corrector):
    return solver_corrector.parent / "fine"


@pytest.fixture(scope="module")
def run(source, tmp_path_factory):
    return prepare_run(source, tmp_path_factory.mktemp("distilled"))


def test_final_network_validates_on_fine_runs_only(run):
    actual = [entry.checksums for entry in run.distilled_dataset.manifest.get_runs("valid")]
    assert actual == [entry.checksums for entry in run.dataset.manifest.get_runs("valid")]


def test_distilled_runs_fill_trained_ranges(run):
    runs = run.distilled_dataset.manifest.get_runs("train")
    assert len(runs) == len(run.card.splits["train"]) + 64
    speeds = [entry.design["speed"] for entry in runs if entry.name.startswith("distilled")]
    np.testing.assert_allclose([min(speeds), max(speeds)], run.card.ranges["speed"], atol=0.01)


def test_distilled_runs_let_network_take_design(run):
    assert run.card.network_design == ["porosity", "angle", "speed", "dt"]


def test_folds_do_not_train_on_distilled_runs(run):
    *folds, final = list_stages(
        run.directory, run.dataset, 2, Budget(epochs=3), run.distilled_dataset
    )
    assert {fold.dataset.location for fold in folds} == {run.dataset.location}
    run_count = len(final.dataset.manifest.get_runs("train"))
    assert final.epoch_fraction * run_count == pytest.approx(len(run.card.splits["train"]))


def test_resumed_run_keeps_distilled_runs(run, source, monkeypatch):
    monkeypatch.delattr("mstm_tf.workflows.distillation._train_teacher")
    resumed = prepare_run(source, run.directory.path)
    assert resumed.distilled_dataset.manifest == run.distilled_dataset.manifest


def test_run_directories_hold_no_simulations_of_user(run, paired_directory, solver_corrector):
    for directory in (run.directory.path, paired_directory / "run", solver_corrector):
        with pytest.raises(InputError, match="holds no simulation files"):
            find_files([directory])


def test_distill_can_be_disabled(source, tmp_path):
    assert prepare_run(source, tmp_path, distilled_run_count=0).distilled_dataset is None


def test_distill_rejects_runs_of_other_code(data, tmp_path):
    with pytest.raises(InputError, match="--distill needs"):
        prepare_run(data, tmp_path, distilled_run_count=8)
