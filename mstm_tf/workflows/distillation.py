"""More training runs for a network that takes steps: a corrector's predictions of new designs.

A corrector learns from few runs what such a network cannot. Uncorrected coarse runs do not help.
"""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mstm_tf.analysis.coarse_runs import create_coarse_reader
from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.folds import merge_test_runs, select_final_runs
from mstm_tf.core.errors import InvalidDesignError
from mstm_tf.core.files import PARTIAL_PREFIX
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.sampling import sample_unit_cube
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.builder import build_dataset
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.framework import tf
from mstm_tf.models.base import Budget
from mstm_tf.models.card import Card
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.models.weights import read_weights
from mstm_tf.prediction.initial_conditions import create_from_design
from mstm_tf.prediction.model import Model
from mstm_tf.training.cluster import Cluster
from mstm_tf.training.config import ModelOptions, create_card
from mstm_tf.training.loop import Stage
from mstm_tf.training.run_directory import DISTILLATION_DIRECTORY, RunDirectory
from mstm_tf.training.stages import train_stages
from mstm_tf.training.trainer import Trainer
from mstm_tf.training.validation import Validator
from mstm_tf.workflows.coarse_data import prepare_coarse_runs
from mstm_tf.workflows.datasets import RUN_DATA_DIRECTORY

_TEACHER_BUDGET = Budget(epochs=4)
_DESIGN_SEED = 2**32
"""Above any `--seed`, so that the designs are not those of runs that a user scores on."""


def prepare_distilled_dataset(
    card: Card, dataset: Dataset, run_path: Path, checkpoint_seconds: float
) -> Dataset | None:
    """Return the final network's runs with the distilled ones; None if `card` asks for none.

    They are made once. The corrector sees only the runs that the final network does.

    Raises:
        TrainingInterrupted: A signal stopped the corrector's training.
    """
    training = card.provenance.training
    if not training.distilled_run_count:
        return None
    path = run_path / DISTILLATION_DIRECTORY
    if not (distilled := Dataset.find_in(path / RUN_DATA_DIRECTORY)):
        teacher = _train_teacher(card, dataset, path, checkpoint_seconds)
        with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=run_path) as name:
            directory = Path(name)
            fine = select_final_runs(dataset, training.fold_count)
            for index, entry in enumerate(fine.manifest.runs):
                run = fine.read_trajectory(entry, card.fields)
                _write_run(run, f"fine_{index}", directory / entry.split)
            _write_predictions(teacher, training.distilled_run_count, directory / "train")
            sources = [directory / "train", directory / "valid"]
            distilled = build_dataset(sources, path / RUN_DATA_DIRECTORY, ReadOptions())
    return merge_test_runs(distilled)


def _train_teacher(card: Card, dataset: Dataset, path: Path, checkpoint_seconds: float) -> Model:
    """Train a corrector in `path`, on one device, since the other workers wait for the chief."""
    training = card.provenance.training
    options = ModelOptions(
        model="corrector", fields=card.fields, seed=training.seed, fold_count=training.fold_count
    )
    teacher_card, pairs = prepare_coarse_runs(
        create_card(options, dataset, None), dataset, None, path
    )
    cluster = Cluster(tf.distribute.get_strategy())
    trainer = Trainer(teacher_card, dataset, cluster, coarse=pairs)
    validator = Validator(
        trainer.surrogate, cluster, create_coarse_reader(teacher_card, dataset, pairs)
    )
    runs = select_final_runs(dataset, training.fold_count)
    stage = Stage(RunDirectory(path, is_chief=True), runs, label="corrector")
    train_stages(trainer, validator, [stage], _TEACHER_BUDGET, checkpoint_seconds)
    return Model(path, Surrogate(teacher_card, read_weights(path)), {}, Estimator())


def _write_predictions(teacher: Model, count: int, directory: Path) -> None:
    """Write up to `count` runs that fill the trained ranges. Designs that fail are omitted."""
    card = teacher.card
    ranges = {
        name: bounds if name in card.design else (card.training_parameters[name][0],) * 2
        for name, bounds in teacher.ranges.items()
    }
    low, high = np.transpose(list(ranges.values()))
    conditions = []
    for point in sample_unit_cube(len(ranges), count, _DESIGN_SEED):
        design = dict(zip(ranges, (low + point * (high - low)).tolist()))
        with suppress(InvalidDesignError):
            teacher.experiment.build_geometry(design)
            conditions.append(create_from_design(card, teacher.experiment, design))

    runs = teacher.map_predictions(lambda _, run: run, conditions)
    for index, run in enumerate(tqdm(runs, "distill", len(conditions), unit="run", disable=None)):
        if run:
            _write_run(run, f"distilled_{index}", directory)


def _write_run(run: Trajectory, name: str, directory: Path) -> None:
    write_trajectory(replace(run, name=name, gauge_histories=None), directory / f"{name}.hdf5")
