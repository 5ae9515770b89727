"""Cross-validation's splits and stages, and early stopping."""

import itertools
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from mstm_tf.analysis.folds import list_folds, needs_cross_validation, select_final_runs
from mstm_tf.data.dataset import Dataset
from mstm_tf.ingest import ingest
from mstm_tf.models.base import Budget
from mstm_tf.training.run_directory import RunDirectory, TrainingHistory
from mstm_tf.training.stages import list_stages
from mstm_tf.workflows.evaluation import exclude_inherited_runs
from mstm_tf.workflows.training import prepare_training
from tests.paired_runs import write_pairs
from tests.synthetic import write_runs
from tests.training.runner import create_fit_options, train_weights


@pytest.fixture(scope="module")
def dataset(paired_directory):
    return Dataset.find_in(paired_directory / "run/data")


def list_names(dataset, split):
    return [run.name for run in dataset.manifest.get_runs(split)]


@pytest.mark.parametrize("fold_count", [2, 4, 9])
def test_folds_leave_out_each_run_once(dataset, fold_count):
    groups = [list_names(fold, "valid") for fold in list_folds(dataset, fold_count)]
    assert all(groups)
    assert sorted(itertools.chain(*groups)) == sorted(run.name for run in dataset.manifest.runs)


def test_copies_of_run_share_fold(dataset):
    runs = dataset.manifest.runs
    copies = [replace(run, name=f"{run.name}_copy", split="train") for run in runs]
    doubled = Dataset(dataset.location, replace(dataset.manifest, runs=runs + copies))
    for fold in list_folds(doubled, 4):
        names = list_names(fold, "valid")
        assert len(names) == 2 * len({name.removesuffix("_copy") for name in names})


def test_folds_do_not_score_runs_of_initial_model(paired_directory, tmp_path):
    write_pairs(tmp_path, 15)
    options = {"coarse": str(tmp_path / "coarse"), "init": paired_directory / "run"}
    with prepare_training(
        create_fit_options(tmp_path / "fine", tmp_path / "run", **options)
    ) as run:
        actual = exclude_inherited_runs(run.card, run.dataset.manifest.runs)
    assert [entry.name for entry in actual] == ["run12", "run13", "run14"]


def test_init_accepts_too_few_runs_to_show_visibility(paired_directory, tmp_path):
    write_pairs(tmp_path, 4, 20)
    options = {"coarse": str(tmp_path / "coarse"), "init": paired_directory / "run"}
    with prepare_training(
        create_fit_options(tmp_path / "fine", tmp_path / "run", **options)
    ) as run:
        assert run.card.visible_parameters == ["speed"]


def test_last_fold_leaves_out_final_validation_runs(dataset):
    final_names = list_names(select_final_runs(dataset, 4), "valid")
    assert set() < set(final_names) <= set(list_names(list_folds(dataset, 4)[-1], "valid"))


def test_needs_cross_validation_depends_on_run_count(dataset, data):
    manifests = (dataset.manifest, Dataset.find_in(data).manifest)
    assert list(map(needs_cross_validation, manifests)) == [True, False]


def test_needs_cross_validation_respects_split_directories(tmp_path):
    write_runs(tmp_path / "raw/train", 10)
    write_runs(tmp_path / "raw/test", 2, 10)
    ingest(tmp_path / "raw", out=tmp_path / "data")
    assert not needs_cross_validation(Dataset.find_in(tmp_path / "data").manifest)


def test_stages_share_budget_in_minutes(dataset, tmp_path):
    stages = list_stages(RunDirectory(tmp_path, True), dataset, 4, Budget(minutes=5))
    assert [stage.budget_fraction for stage in stages] == [1 / 8] * 4 + [1 / 2]


def test_resumption_between_stages_gives_same_weights(paired_directory, tmp_path):
    options = {"coarse": str(paired_directory / "coarse"), "model": "corrector", "fold_count": 2}
    with prepare_training(create_fit_options(paired_directory / "fine", tmp_path, 12, **options)):
        shutil.copytree(paired_directory / "run/folds/1", tmp_path / "folds/1")
    train_weights(paired_directory / "fine", tmp_path, epochs=12)
    expected = np.load(paired_directory / "run/checkpoint.npz")
    actual = np.load(tmp_path / "checkpoint.npz")
    for name in ("steps", "weights/0", "average/0"):
        np.testing.assert_array_equal(actual[name], expected[name])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([3, 1, 2, 2, 2, 2], False),
        ([3, 1, 2, 2, 2, 2, 2], True),
        ([3, 1, 2, 2, 2, 2, 0.9], False),
        ([np.inf] * 8, False),
        ([*range(30, 0, -1), *[2] * 9], False),
    ],
)
def test_history_converges_after_stalled_validations(scores, expected):
    assert create_history(scores).has_converged == expected


def test_history_does_not_converge_within_few_steps():
    assert not create_history([1] + [2] * 30, interval=9).has_converged
    assert create_history([1] + [2] * 34, interval=9).has_converged


def test_new_budget_resumes_converged_history():
    history = create_history([1] + [2] * 5, budget="--epochs 9")
    history.set_budget("--epochs 9")
    assert history.has_converged
    history.set_budget("--epochs 18")
    assert not history.has_converged


def create_history(scores, interval=100, **fields):
    """Return a history with a validation every `interval` steps."""
    validations = [(interval * index, score) for index, score in enumerate(scores)]
    return TrainingHistory(validations=validations, **fields)
